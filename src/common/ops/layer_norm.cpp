#include "common/ops/layer_norm.hpp"

#include "common/base/data_type.hpp"
#include "common/base/error.hpp"

namespace bnorm::impl {
namespace {

constexpr unsigned layer_norm_flags =
    bnorm_use_global_stats | bnorm_use_scale | bnorm_use_shift | bnorm_rms_norm | bnorm_use_inv_std;

AxisSet last_axis(int rank) { return AxisSet().set(rank - 1); }

}  // namespace

LayerNorm::LayerNorm(Engine &engine, const Request &request, const MemoryDesc *stat_desc,
                     bnorm_data_type_t scale_shift_type, bnorm_data_type_t diff_scale_shift_type)
    : Normalization(engine, request,
                    {"layer normalization", layer_norm_flags, last_axis, Bytes::all}) {
    settle_statistics(stat_desc);
    accept_attributes(
        name_, {Extra::post_ops, Extra::scales, Extra::reduced_axes, Extra::epsilon,
                Extra::variance_mode, Extra::residual, Extra::normalized_type, Extra::row_scales});
    require_open_axes_among(problem_.space.kept, "the leading axes that are not reduced");
    problem_.parameter_axes = problem_.space.reduced;
    weights_ = weights_of(scale_shift_type, "scale_shift_data_type");
    diff_weights_ = weights_of(diff_scale_shift_type, "diff_scale_shift_data_type");
    settle_arithmetic();

    if (attributes().variance_mode == bnorm_variance_one_step)
        problem_.recipe.statistics = Statistics::raw_moments;
    if (has(bnorm_rms_norm)) problem_.recipe.statistics = Statistics::mean_square;
    settle_steps();
    // As in oneDNN.
    problem_.empty_statistics_are_zero = writes_statistics();

    take_data();
    take_statistics();
    take_scale_and_shift();
    take_fusions();
    check_hint(request.hint_fwd_pd);
}

void LayerNorm::settle_statistics(const MemoryDesc *stat_desc) {
    const bool is_given = stat_desc != nullptr && stat_desc->ndims > 0;
    statistics_ = statistics_in_order_of(
        problem_.backward ? result_ : src_,
        is_given ? stat_desc->type : parameter_type(bnorm_data_type_undef, src_));
    if (!is_given) return;
    require(same_sizes(*stat_desc, statistics_), "stat_desc is ", *stat_desc,
            "; it must have the dims of src_desc without the reduced axes, ", statistics_.sizes());
    require_known_or_open(*stat_desc, "stat_desc");
    require_support(is_float(stat_desc->type), "stat_desc has type ", stat_desc->type,
                    "; it must be f32, bf16, f16 or f64");
    if (stat_desc->kind == bnorm_format_kind_any) return;
    if (writes_statistics()) require_writable(*stat_desc, "stat_desc");
    require_support(!stat_desc->is_padded(), "stat_desc is ", *stat_desc,
                    "; its blocks may not be padded");
    statistics_ = *stat_desc;
}

// Plain, if the data is blocked along a reduced axis.
MemoryDesc LayerNorm::statistics_in_order_of(const MemoryDesc &data, bnorm_data_type_t type) const {
    MemoryDesc plain = vector_over(problem_.space.kept, type);
    MemoryDesc ordered = plain;
    for (int axis = 0, kept = 0; axis < data.ndims; ++axis) {
        if (problem_.space.kept[axis]) {
            ordered.strides[kept++] = data.strides[axis];
        } else if (data.axis(axis).block > 1) {
            return plain;
        }
    }
    return dense_like(ordered, type);
}

MemoryDesc LayerNorm::weights_of(bnorm_data_type_t type, const char *name) const {
    type = parameter_type(type, src_);
    require_support(is_float(type), name, " is ", type, "; it must be f32, bf16, f16 or f64");
    return vector_over(problem_.parameter_axes, type);
}

}  // namespace bnorm::impl
