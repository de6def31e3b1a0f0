#include "common/ops/group_norm.hpp"

#include "common/base/error.hpp"
#include "common/runtime/query.hpp"

namespace bnorm::impl {
namespace {

constexpr unsigned group_norm_flags =
    bnorm_use_global_stats | bnorm_use_scale | bnorm_use_shift | bnorm_use_inv_std | running_flags;

AxisSet all_but_first_two(int rank) { return AxisSet((1U << rank) - 1).reset(0).reset(1); }

}  // namespace

GroupNorm::GroupNorm(Engine &engine, const Request &request, dim_t groups)
    : Normalization(engine, request,
                    {"group normalization", group_norm_flags, all_but_first_two, Bytes::all}),
      groups_(groups) {
    settle_running_statistics();
    accept_attributes(name_,
                      {Extra::post_ops, Extra::scales, Extra::reduced_axes, Extra::parameter_types,
                       Extra::epsilon, Extra::residual, Extra::mask});
    settle_groups();
    settle_parameters();
    settle_steps();
    // As in oneDNN.
    problem_.empty_statistics_are_zero = is_training() && !has(bnorm_use_global_stats);

    take_data();
    take_statistics();
    take_scale_and_shift();
    take_running_statistics();
    take_fusions();
    check_hint(request.hint_fwd_pd);
}

void GroupNorm::settle_groups() {
    IndexSpace &space = problem_.space;
    require(space.kept.count() == 2, "attr has reduced axes that leave ", space.kept.count(),
            " others; they must leave two, for the samples and the channels");
    while (!space.kept[sample_axis_]) ++sample_axis_;
    require_open_axes_among(AxisSet().set(sample_axis_), "the samples, on axis 0,");
    require_support(!batch() || !has(bnorm_update_running_stats), "flags is ", flags_,
                    "; update_running_stats needs a fixed number of samples");
    problem_.parameter_axes = AxisSet(space.kept).reset(sample_axis_);
    const dim_t channels = vector_over(problem_.parameter_axes, bnorm_f32).dims[0];
    require(groups_ >= 1 && groups_ <= channels && channels % groups_ == 0, "groups is ", groups_,
            "; it must be a divisor of ", channels, ", the channels of src_desc");
    if (!batch() && space.channels.rank() == 2 && space.channels.axis(0) == sample_axis_) {
        numbered_like_ = describe_by_strides(src_.ndims, src_.dims, src_.type, nullptr);
        space = IndexSpace(numbered_like_, space.reduced);
        space.numbered_like = &numbered_like_;
    }
    space.groups = {channels / groups_, channels};
}

void GroupNorm::settle_parameters() {
    const ParameterTypes &types = attributes().parameter_types;
    const dim_t dims[] = {src_.dims[sample_axis_], groups_};
    weights_ = diff_weights_ =
        vector_over(problem_.parameter_axes, parameter_type(types.scale_shift, src_));
    statistics_ = describe_by_strides(2, dims, parameter_type(types.stats, src_), nullptr);
    running_ = describe_vector(groups_, parameter_type(types.running_stats, src_));
    settle_arithmetic();
}

std::string GroupNorm::describe() const {
    return concat(Normalization::describe(), " groups ", groups_);
}

bool GroupNorm::answer(bnorm_query_t what, void *result) const {
    if (what != bnorm_query_group_size_s64) return Normalization::answer(what, result);
    reply(result, groups_);
    return true;
}

}  // namespace bnorm::impl
