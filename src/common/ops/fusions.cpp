// The parts of a normalization's front end that oneDNN lacks: a residual before the statistics, the
// roundings of language models, a scale for each row, and a mask.
#include <cfloat>

#include "common/base/data_type.hpp"
#include "common/base/error.hpp"
#include "common/memory/derived_desc.hpp"
#include "common/ops/normalization.hpp"

namespace bnorm::impl {

void Normalization::take_fusions() {
    const Attributes &attr = attributes();
    Recipe &recipe = problem_.recipe;
    require(!has(bnorm_use_unrounded_sum) || attr.added.residual.ndims > 0, "flags is ", flags_,
            "; use_unrounded_sum needs a residual in attr");
    require(!has(bnorm_add_one_to_scale) || has(bnorm_use_scale), "flags is ", flags_,
            "; add_one_to_scale needs use_scale");
    recipe.adds_one_to_scale = has(bnorm_add_one_to_scale);
    require_support(!recipe.adds_one_to_scale || problem_.parameters_follow_positions(),
                    "flags is ", flags_, "; only layer normalization has add_one_to_scale");

    const bnorm_data_type_t rounding = rounding_to(attr.normalized_type);
    require_support(rounding == bnorm_data_type_undef || !problem_.recomputes(),
                    "attr has the normalized type ", rounding,
                    " and a post-op; the backward pass takes only one of the two");
    if (!problem_.backward) recipe.normalized_rounding = rounding;

    if (attr.added.residual.ndims > 0) take_residual();
    if (attr.has_row_scales) take_row_scales();
    if (attr.mask.ndims > 0) take_mask();
}

bnorm_data_type_t Normalization::rounding_to(bnorm_data_type_t type) const {
    return size_of(type) < size_of(problem_.wide ? bnorm_f64 : bnorm_f32) ? type
                                                                          : bnorm_data_type_undef;
}

void Normalization::take_residual() {
    auto &[residual, bias, sum] = own_attributes().added;
    const auto require_float = [](const MemoryDesc &md, const char *name) {
        require_support(md.ndims == 0 || is_float(md.type), name, " has type ", md.type,
                        "; with a residual it must be f32, bf16, f16 or f64");
    };
    if (sum.ndims > 0) {
        require_fixed_sizes(sum, "sum_desc");
        require_same_sizes(sum, "sum_desc", src_);
        if (sum.kind == bnorm_format_kind_any) sum = dense_like(src_, sum.type);
        require_float(sum, "sum_desc");
    }
    if (problem_.backward) {
        if (sum.ndims > 0)
            problem_.diff_sum = take_tensor(BNORM_ARG_DIFF_SUM, Access::input, sum, true);
        return;
    }

    problem_.addend = take_operand(BNORM_ARG_RESIDUAL, residual, src_);
    if (bias.ndims > 0) problem_.bias = take_operand(BNORM_ARG_BIAS, bias, src_);
    if (sum.ndims > 0) {
        require_writable(sum, "sum_desc");
        problem_.sum = take_tensor(BNORM_ARG_SUM, Access::output, sum);
    }
    require_float(src_, "src_desc");
    require_float(residual, "residual_desc");
    require_float(bias, "bias_desc");
    if (!has(bnorm_use_unrounded_sum))
        problem_.recipe.sum_rounding = rounding_to(sum.ndims > 0 ? sum.type : src_.type);
}

void Normalization::take_row_scales() {
    const bnorm_data_type_t type = result_.type;
    require(attributes().scales.count(BNORM_ARG_DST) == 0,
            "attr has row scales and a scale for dst; it may have only one of the two");
    require_support(!problem_.backward, "attr has row scales; the backward pass takes none");
    require_support(size_of(type) == 1 && type != bnorm_u8, "dst_desc has type ", type,
                    "; row scales need s8, f8_e4m3 or f8_e5m2");
    require_support(!has(bnorm_use_global_stats), "flags is ", flags_,
                    "; row scales are not offered with use_global_stats");

    MemoryDesc like_statistics = statistics_;
    like_statistics.type = bnorm_f32;
    const MemoryDesc &scales = keep(like_statistics);
    require_writable(scales, "stat_desc, which also describes ROW_SCALES,");
    take(BNORM_ARG_ROW_SCALES, Access::output,
         scales.is_contiguous() ? Match::vector : Match::tensor, scales);
    problem_.result_scales = {BNORM_ARG_ROW_SCALES, as_statistic(scales), problem_.space.kept};

    // The smallest scales are vLLM's. They keep a row of zeros from dividing by zero.
    const auto largest = static_cast<float>(largest_of(type));
    problem_.recipe.quantization = {attributes().upper_bound, largest,
                                    type == bnorm_s8 ? FLT_EPSILON : 1 / (largest * 512)};
}

void Normalization::take_mask() {
    MemoryDesc &mask = own_attributes().mask;
    require(mask.type == bnorm_u8, "mask_desc has type ", mask.type, "; it must be u8");
    problem_.mask = take_operand(BNORM_ARG_MASK, mask, src_);
    require_support((problem_.mask.axes & problem_.parameter_axes).none(), "mask_desc is ", mask,
                    "; it must have size 1 along the channels");
    require_support(attributes().added.residual.ndims == 0,
                    "attr has a mask and a residual; the two are not offered together");
}

std::string Normalization::describe_fusions() const {
    const Attributes &attr = attributes();
    std::string text;
    const auto add = [&](const char *name, const MemoryDesc &md) {
        if (md.ndims > 0) text += concat(" ", name, ":", md);
    };
    add("residual", attr.added.residual);
    add("bias", attr.added.bias);
    add("sum", attr.added.sum);
    add("mask", attr.mask);
    if (attr.normalized_type != bnorm_data_type_undef)
        text += concat(" normalized:", attr.normalized_type);
    if (attr.has_row_scales) text += concat(" row_scales:", attr.upper_bound);
    return text;
}

}  // namespace bnorm::impl
