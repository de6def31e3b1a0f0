#include "common/ops/stepped_operation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/data_type.hpp"
#include "common/base/error.hpp"
#include "common/base/names.hpp"
#include "common/memory/derived_desc.hpp"

namespace bnorm::impl {
namespace {

StepKind kind_of(bnorm_alg_kind_t algorithm) {
    switch (algorithm) {
        case bnorm_eltwise_relu:
        case bnorm_eltwise_relu_use_dst_for_bwd: return step_leaky_relu;
        case bnorm_eltwise_clip:
        case bnorm_eltwise_clip_v2:
        case bnorm_eltwise_clip_v2_use_dst_for_bwd: return step_clip;
        case bnorm_eltwise_elu:
        case bnorm_eltwise_elu_use_dst_for_bwd: return step_elu;
        case bnorm_eltwise_tanh:
        case bnorm_eltwise_tanh_use_dst_for_bwd: return step_tanh;
        case bnorm_eltwise_logistic:
        case bnorm_eltwise_logistic_use_dst_for_bwd: return step_logistic;
        case bnorm_eltwise_exp:
        case bnorm_eltwise_exp_use_dst_for_bwd: return step_exp;
        case bnorm_eltwise_sqrt:
        case bnorm_eltwise_sqrt_use_dst_for_bwd: return step_sqrt;
        case bnorm_eltwise_swish: return step_swish;
        case bnorm_eltwise_gelu_tanh: return step_gelu_tanh;
        case bnorm_eltwise_gelu_erf: return step_gelu_erf;
        case bnorm_eltwise_mish: return step_mish;
        case bnorm_eltwise_hardswish: return step_hardswish;
        case bnorm_eltwise_hardsigmoid: return step_hardsigmoid;
        case bnorm_eltwise_soft_relu: return step_soft_relu;
        case bnorm_eltwise_log: return step_log;
        case bnorm_eltwise_pow: return step_pow;
        case bnorm_eltwise_square: return step_square;
        case bnorm_eltwise_abs: return step_abs;
        case bnorm_eltwise_linear: return step_linear;
        case bnorm_eltwise_round: return step_round;
        case bnorm_binary_add: return step_add;
        case bnorm_binary_sub: return step_subtract;
        case bnorm_binary_mul: return step_multiply;
        case bnorm_binary_div: return step_divide;
        case bnorm_binary_max: return step_max;
        case bnorm_binary_min: return step_min;
        case bnorm_binary_ge: return step_at_least;
        case bnorm_binary_gt: return step_above;
        case bnorm_binary_le: return step_at_most;
        case bnorm_binary_lt: return step_below;
        case bnorm_binary_eq: return step_equal;
        case bnorm_binary_ne: return step_unequal;
        case bnorm_binary_select: return step_select;
        default: return step_none;
    }
}

Formula formula_of(const PostOp &op, bool wide) {
    const StepKind kind = op.kind == bnorm_prelu ? step_prelu : kind_of(op.algorithm);
    const double alpha = wide ? op.alpha : static_cast<float>(op.alpha);
    const double beta = wide ? op.beta : static_cast<float>(op.beta);
    if (kind == step_leaky_relu) return {alpha == 0 ? step_relu : kind, alpha, 0, 0};
    if (kind != step_clip) return {kind, alpha, beta, 0};
    require(alpha <= beta, "attr has a clip from ", alpha, " to ", beta,
            "; alpha may not be above beta");
    const double below = wide ? std::nextafter(beta, -HUGE_VAL)
                              : std::nextafter(static_cast<float>(beta), -HUGE_VALF);
    return {kind, alpha, beta, op.algorithm == bnorm_eltwise_clip ? beta : below};
}

// As in oneDNN, a vector is plain and anything else follows dst.
MemoryDesc layout_for(const MemoryDesc &any, const MemoryDesc &dst) {
    if (std::count(any.dims, any.dims + any.ndims, 1) >= any.ndims - 1)
        return describe_by_strides(any.ndims, any.dims, any.type, nullptr);
    MemoryDesc like = dst;
    std::copy_n(any.dims, any.ndims, like.dims);
    like.offset = 0;
    return same_sizes(any, dst) ? dense_like(like, any.type)
                                : dense_like(unblocked_like(like), any.type);
}

AxisSet axes_of(int mask, int id, const MemoryDesc &data, const OpenBatch &batch) {
    require(mask >> data.ndims == 0, "attr has the mask ", mask, " for ", ArgumentName{id},
            "; it may only have bits for the ", data.ndims, " axes");
    const AxisSet axes(static_cast<unsigned>(mask));
    require_support((axes & batch.axes()).none(), "attr has the mask ", mask, " for ",
                    ArgumentName{id}, "; it may have no bit for the axes of runtime samples");
    return axes;
}

}  // namespace

MemoryDesc SteppedOperation::vector_over(AxisSet axes, bnorm_data_type_t type,
                                         const MemoryDesc &data) {
    bnorm_dims_t dims = {1};
    int rank = 0;
    for (int axis = 0; axis < data.ndims; ++axis) {
        if (axes[axis]) dims[rank++] = data.dims[axis];
    }
    return describe_by_strides(std::max(rank, 1), dims, type, nullptr);
}

void SteppedOperation::add_post_ops(Steps &steps, const MemoryDesc &dst, bool wide) {
    std::vector<PostOp> &ops = own_attributes().post_ops.entries;
    for (int i = 0; i < static_cast<int>(ops.size()); ++i) {
        PostOp &op = ops[i];
        require_support(op.kind != bnorm_sum, "attr has a sum post-op; only a reorder takes one");
        const int id = BNORM_ARG_ATTR_MULTIPLE_POST_OP(i);
        Step step{formula_of(op, wide), {}};
        if (op.kind == bnorm_binary)
            step.operand = take_operand(id | BNORM_ARG_SRC_1, op.src1, dst);
        if (op.kind == bnorm_prelu)
            step.operand = take_slopes(id | BNORM_ARG_WEIGHTS, op.mask, dst);
        if (step.formula.kind == step_select) {
            steps.push_back({{step_hold}, step.operand});
            step.operand = take_operand(id | BNORM_ARG_SRC_2, op.src2, dst);
        }
        steps.push_back(step);
    }
}

Operand SteppedOperation::take_operand(int id, MemoryDesc &md, const MemoryDesc &dst) {
    const std::string name = concat("the descriptor of ", ArgumentName{id});
    require_known_or_open(md, name.c_str());
    AxisSet axes;
    bool broadcasts = md.ndims == dst.ndims;
    for (int axis = 0; broadcasts && axis < dst.ndims; ++axis) {
        axes[axis] = md.dims[axis] != 1;
        broadcasts = !axes[axis] || md.dims[axis] == dst.dims[axis];
    }
    require(broadcasts, name, " is ", md,
            "; it must have the rank of dst, and each size must be 1 or that of dst, ",
            dst.sizes());
    if (md.kind == bnorm_format_kind_any) md = layout_for(md, dst);
    return {take(id, Access::input, Match::tensor, md), planned(stretch(md, dst)), axes};
}

Operand SteppedOperation::take_quantity(int id, int mask, bnorm_data_type_t type,
                                        const MemoryDesc &data) {
    const AxisSet axes = axes_of(mask, id, data, batch());
    const MemoryDesc &vector = keep(vector_over(axes, type, data));
    Operand operand(take(id, Access::input, Match::vector, vector),
                    planned(broadcast(vector, axes, data)), axes);
    operand.is_one_value = axes.none();
    return operand;
}

// As in oneDNN, the slopes have axis 1 innermost.
Operand SteppedOperation::take_slopes(int id, int mask, const MemoryDesc &dst) {
    const AxisSet axes = axes_of(mask, id, dst, batch());
    bnorm_dims_t dims{};
    bnorm_dims_t strides;
    for (int axis = 0; axis < dst.ndims; ++axis) dims[axis] = axes[axis] ? dst.dims[axis] : 1;
    if (std::count(dims, dims + dst.ndims, 1) >= dst.ndims - 1)
        return take_quantity(id, mask, bnorm_f32, dst);
    dim_t stride = larger(dims[1], 1);
    strides[1] = 1;
    for (int axis = dst.ndims - 1; axis >= 0; --axis) {
        if (axis != 1) strides[axis] = std::exchange(stride, stride * larger(dims[axis], 1));
    }
    return take_operand(
        id, layouts_.emplace_front(describe_by_strides(dst.ndims, dims, bnorm_f32, strides)), dst);
}

void SteppedOperation::add_scale(Steps &steps, StepKind kind, int argument,
                                 const MemoryDesc &data) {
    const auto found = attributes().scales.find(argument);
    if (found == attributes().scales.end()) return;
    steps.push_back({{kind},
                     take_quantity(BNORM_ARG_ATTR_SCALES | argument, found->second.mask,
                                   found->second.type, data)});
}

void SteppedOperation::add_zero_point(Steps &steps, StepKind kind, int argument,
                                      const MemoryDesc &data) {
    const auto found = attributes().zero_points.find(argument);
    if (found == attributes().zero_points.end()) return;
    require(is_integer(data.type), "attr has a zero point for ", ArgumentName{argument},
            ", whose type is ", data.type, "; only integers have one");
    steps.push_back({{kind},
                     take_quantity(BNORM_ARG_ATTR_ZERO_POINTS | argument, found->second.mask,
                                   found->second.type, data)});
}

std::string SteppedOperation::describe_steps() const {
    std::string text;
    for (const PostOp &op : attributes().post_ops.entries) {
        text += concat(" ", name_of(op), ":");
        text += op.kind == bnorm_binary  ? concat(op.src1)
                : op.kind == bnorm_prelu ? concat(op.mask)
                                         : concat(op.alpha, ":", op.beta);
    }
    for (const auto &[argument, scales] : attributes().scales)
        text += concat(" scales:", argument == BNORM_ARG_SRC ? "src:" : "dst:", scales.mask);
    for (const auto &[argument, points] : attributes().zero_points)
        text += concat(" zero_points:", argument == BNORM_ARG_SRC ? "src:" : "dst:", points.mask);
    return text;
}

}  // namespace bnorm::impl
