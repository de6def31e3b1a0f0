#include "common/ops/folding.hpp"

#include "common/base/data_type.hpp"
#include "common/base/error.hpp"
#include "common/runtime/query.hpp"

namespace bnorm::impl {

Folding::Folding(Engine &engine, const Request &request)
    : Operation(engine, request.attr),
      weights_(non_null(request.weights_desc, "weights_desc")),
      flags_(request.flags),
      epsilon_(settle_epsilon(request.epsilon)) {
    require_flags(flags_,
                  bnorm_use_global_stats | bnorm_use_scale | bnorm_use_shift | bnorm_use_inv_std,
                  "a folding");
    require_layout(weights_, "weights_desc");
    require_fixed_sizes(weights_, "weights_desc");
    require_writable(weights_, "weights_desc");
    channel_axis_ = settle_axis(request.channel_axis, "channel_axis", weights_);
    const dim_t channels = settle_groups(request) * weights_.dims[channel_axis_];
    accept_attributes("a folding", {Extra::parameter_types, Extra::epsilon});
    require_support(is_float(weights_.type) && is_float(request.bias_data_type),
                    "weights_desc has type ", weights_.type, " and bias_data_type is ",
                    request.bias_data_type, "; each must be f32, bf16, f16 or f64");
    require_support(engine.kind() == bnorm_cpu,
                    "engine is a GPU engine; a folding needs a CPU engine");

    const ParameterTypes &types = attributes().parameter_types;
    bias_ = describe_vector(channels, request.bias_data_type);
    statistics_ = describe_vector(channels, parameter_type(types.stats, weights_));
    scale_shift_ = describe_vector(channels, parameter_type(types.scale_shift, weights_));
    list_arguments();
}

// Returns how many groups the channel axis does not count itself.
dim_t Folding::settle_groups(const Request &request) {
    const int axis = settle_axis(request.group_axis, "group_axis", weights_);
    const dim_t size = weights_.dims[axis];
    require(request.groups >= 1 && size % request.groups == 0 && request.groups <= larger(size, 1),
            "groups is ", request.groups, "; it must be a divisor of ", size, ", the size of axis ",
            axis);
    group_ = weights_;
    if (axis == channel_axis_ || request.groups == 1) return 1;

    const dim_t part = size / request.groups;
    const AxisLayout layout = weights_.axis(axis);
    require_support(part % layout.block == 0, "groups is ", request.groups,
                    "; a group may not cut through a block of ", layout.block);
    group_.dims[axis] = group_.padded_dims[axis] = part;
    group_stride_ = layout.offset(part);
    return request.groups;
}

void Folding::list_arguments() {
    const auto read = [&](int id, const MemoryDesc &md) -> ArgumentSpec & {
        return take(id, Access::input, Match::vector, md);
    };
    take(BNORM_ARG_WEIGHTS, Access::input, Match::tensor, weights_);
    read(BNORM_ARG_BIAS, bias_).optional = true;
    read(BNORM_ARG_MEAN, statistics_);
    read((flags_ & bnorm_use_inv_std) != 0 ? BNORM_ARG_INV_STD : BNORM_ARG_VARIANCE, statistics_);
    if ((flags_ & bnorm_use_scale) != 0) read(BNORM_ARG_SCALE, scale_shift_);
    if ((flags_ & bnorm_use_shift) != 0) read(BNORM_ARG_SHIFT, scale_shift_);
    take(BNORM_ARG_FOLDED_WEIGHTS, Access::output, Match::tensor, weights_);
    take(BNORM_ARG_FOLDED_BIAS, Access::output, Match::vector, bias_).in_place_of = BNORM_ARG_BIAS;
}

std::string Folding::describe() const {
    return concat("weights ", weights_, ",", channels(), " channels along axis ", channel_axis_,
                  " flags ", FlagLetters{flags_}, " eps ", epsilon_);
}

bool Folding::answer(bnorm_query_t what, void *result) const {
    return reply_with_options(what, result, epsilon_, flags_);
}

}  // namespace bnorm::impl
