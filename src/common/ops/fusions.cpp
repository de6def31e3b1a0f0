// Writes the two lists of a normalization's recipe. Beside the post-ops, they have what oneDNN
// lacks: a residual before the statistics, the roundings of language models, a scale for each row,
// and a mask.
#include <cfloat>
#include <cmath>
#include <utility>

#include "common/base/data_type.hpp"
#include "common/base/error.hpp"
#include "common/memory/derived_desc.hpp"
#include "common/ops/normalization.hpp"

namespace bnorm::impl {
namespace {

static_assert(max_step_operands == attribute_slots + 3);

Step narrowing_to(bnorm_data_type_t type) { return {{step_narrow, 0, 0, 0, type}}; }

}  // namespace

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

    if (is_narrow(attr.normalized_type)) take_normalized_type();
    if (attr.added.residual.ndims > 0) take_residual();
    take_activation();
    if (attr.has_row_scales) take_row_scales();
    if (attr.mask.ndims > 0) take_mask();
}

// Whether rounding to it changes anything.
bool Normalization::is_narrow(bnorm_data_type_t type) const {
    return type != bnorm_data_type_undef && size_of(type) < size_of(problem_.real());
}

void Normalization::take_normalized_type() {
    const bnorm_data_type_t type = attributes().normalized_type;
    require_support(!recomputes(), "attr has the normalized type ", type,
                    " and a post-op; the backward pass takes only one of the two");
    if (problem_.backward) return;
    Steps &after = problem_.recipe.after;
    after.push_back(narrowing_to(type));
    if (problem_.scale) {
        after.push_back({{step_scale, problem_.recipe.adds_one_to_scale ? 1 : -0.0},
                         std::exchange(problem_.scale, {})});
    }
    if (problem_.shift) after.push_back({{step_add}, std::exchange(problem_.shift, {})});
}

// With SRC_1 and the workspace of batch normalization, and the post-ops that follow.
void Normalization::take_activation() {
    const PerTensor<Operand> &data = problem_.data;
    const Formula f = activation();
    if (problem_.backward) {
        Steps &before = problem_.recipe.before;
        const double leak = f.kind == step_leaky_relu ? f.alpha : 0;
        if (data.workspace) before.push_back({{step_gate, leak, 0, 0, {}, f.kind}, data.workspace});
        if (recomputes()) before.push_back({{step_slope, f.alpha, f.beta, f.limit, {}, f.kind}});
        if (data.extra) before.push_back({{step_store}, data.extra});
        return;
    }
    Steps &after = problem_.recipe.after;
    const bool clips = f.kind == step_clip;
    if (data.extra) after.push_back({{step_add}, data.extra});
    if (data.workspace)
        after.push_back(
            {{step_mark, clips ? f.alpha : 0, 0, clips ? f.limit : HUGE_VAL}, data.workspace});
    after.insert(after.end(), post_ops_.begin(), post_ops_.end());
}

void Normalization::take_residual() {
    auto &[residual, bias, sum] = own_attributes().added;
    const auto require_float = [](const MemoryDesc &md, const char *name) {
        require_support(md.ndims == 0 || is_float(md.type), name, " has type ", md.type,
                        "; with a residual it must be f32, bf16, f16 or f64");
    };
    if (sum.ndims > 0) {
        require_known_or_open(sum, "sum_desc");
        require_same_sizes(sum, "sum_desc", src_);
        if (sum.kind == bnorm_format_kind_any) sum = dense_like(src_, sum.type);
        require_float(sum, "sum_desc");
    }
    if (problem_.backward) {
        if (sum.ndims == 0) return;
        return problem_.recipe.after.push_back(
            {{step_add}, take_tensor(BNORM_ARG_DIFF_SUM, Access::input, sum, true)});
    }

    Steps &before = problem_.recipe.before;
    const auto add = [&](int id, MemoryDesc &md) {
        before.push_back({{step_add}, take_operand(id, md, src_)});
        // A second try in f64 must find the same sum as the first.
        if (!problem_.wide) before.push_back(narrowing_to(bnorm_f32));
    };
    add(BNORM_ARG_RESIDUAL, residual);
    if (bias.ndims > 0) add(BNORM_ARG_BIAS, bias);
    const bnorm_data_type_t type = sum.ndims > 0 ? sum.type : src_.type;
    if (!has(bnorm_use_unrounded_sum) && is_narrow(type)) before.push_back(narrowing_to(type));
    if (sum.ndims > 0) {
        require_writable(sum, "sum_desc");
        before.push_back({{step_store}, take_tensor(BNORM_ARG_SUM, Access::output, sum)});
    }
    require_float(src_, "src_desc");
    require_float(residual, "residual_desc");
    require_float(bias, "bias_desc");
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

    // The smallest scales are vLLM's. They keep a row of zeros from dividing by zero.
    const auto largest = static_cast<float>(largest_of(type));
    const float smallest = type == bnorm_s8 ? FLT_EPSILON : 1 / (largest * 512);
    problem_.recipe.after.push_back(
        {{step_quantize, largest, smallest, attributes().upper_bound},
         {BNORM_ARG_ROW_SCALES, as_statistic(scales), problem_.space.kept}});
}

void Normalization::take_mask() {
    MemoryDesc &mask = own_attributes().mask;
    require(mask.type == bnorm_u8, "mask_desc has type ", mask.type, "; it must be u8");
    problem_.mask = take_operand(BNORM_ARG_MASK, mask, src_);
    require_support((problem_.mask.axes & problem_.parameter_axes).none(), "mask_desc is ", mask,
                    "; it must have size 1 along the channels");
    require_support(attributes().added.residual.ndims == 0,
                    "attr has a mask and a residual; the two are not offered together");
    Recipe &recipe = problem_.recipe;
    const Step blank{{step_blank}, problem_.mask};
    if (problem_.backward) recipe.before.insert(recipe.before.begin(), blank);
    if (problem_.data.result) recipe.after.push_back(blank);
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
