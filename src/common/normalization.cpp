#include "common/normalization.hpp"

#include <algorithm>
#include <cmath>

#include "bnorm.h"
#include "common/data_type.hpp"
#include "common/derived_desc.hpp"
#include "common/error.hpp"
#include "common/query.hpp"

namespace bnorm::impl {
namespace {

struct NamedTensor {
    const MemoryDesc &md;
    const char *name;
};

MemoryDesc or_layout_of(const MemoryDesc &md, const MemoryDesc &src) {
    return md.kind == bnorm_format_kind_any ? dense_like(src, md.type) : md;
}

void check_pass(bool backward, bnorm_prop_kind_t pass) {
    if (backward) {
        require(pass == bnorm_backward || pass == bnorm_backward_data, "prop_kind is ", pass,
                "; it must be backward or backward_data");
    } else {
        require(pass == bnorm_forward_training || pass == bnorm_forward_inference, "prop_kind is ",
                pass, "; it must be forward_training or forward_inference");
    }
}

Activation leaky_relu(double slope) {
    return {slope == 0 ? Activation::Kind::relu : Activation::Kind::leaky_relu, slope, 0, INFINITY,
            INFINITY};
}

Activation clip(const PostOp &op, bool after_relu, bool wide) {
    require(op.alpha <= op.beta, "attr has a clip from ", op.alpha, " to ", op.beta,
            "; alpha may not be above beta");
    const double low = after_relu ? std::clamp(0.0F, op.alpha, op.beta) : op.alpha;
    const double below =
        wide ? std::nextafter(double{op.beta}, -HUGE_VAL) : std::nextafter(op.beta, -HUGE_VALF);
    return {Activation::Kind::clip, 0, low, op.beta,
            op.algorithm == bnorm_eltwise_clip ? op.beta : below};
}

}  // namespace

// Everything that is wrong is reported before anything that is only unsupported.
Normalization::Normalization(Engine &engine, const Request &request, Problem::Kind kind,
                             unsigned known_flags)
    : Operation(engine, request.attr), pass_(request.prop_kind) {
    problem_.engine = &engine;
    problem_.kind = kind;
    problem_.backward = request.backward;
    problem_.flags = request.flags;
    check_pass(request.backward, pass_);
    require_flags(request.flags, known_flags, name());
    problem_.epsilon = settle_epsilon(request.epsilon);
    settle_tensors(request);
    settle_axes();
}

const char *Normalization::name() const {
    return problem_.kind == Problem::Kind::batch ? "batch normalization" : "layer normalization";
}

void Normalization::settle_tensors(const Request &request) {
    const auto named = [](const MemoryDesc *md, const char *name) {
        return NamedTensor{non_null(md, name), name};
    };
    const NamedTensor src = named(request.src_desc, "src_desc");
    const NamedTensor result =
        named(request.result_desc, request.backward ? "diff_src_desc" : "dst_desc");
    const NamedTensor diff_dst =
        request.backward ? named(request.diff_dst_desc, "diff_dst_desc") : src;

    require_layout(src.md, src.name);
    require(src.md.ndims >= 2 || attributes().reduced_axes, "src_desc is ", src.md,
            "; it must have rank 2 or more");
    for (const NamedTensor &tensor : {src, result, diff_dst}) {
        require_fixed_sizes(tensor.md, tensor.name);
    }
    for (const NamedTensor &tensor : {result, diff_dst}) {
        require_same_sizes(tensor.md, tensor.name, src.md);
    }

    src_ = src.md;
    result_ = or_layout_of(result.md, src_);
    require_writable(result_, result.name);
    if (request.backward) diff_dst_ = or_layout_of(diff_dst.md, src_);
    problem_.data = {{}, &src_, request.backward ? &diff_dst_ : nullptr, &result_, nullptr};
    for (const NamedTensor &tensor : {src, result, diff_dst})
        require_usable_type(tensor.md, tensor.name);
}

void Normalization::require_usable_type(const MemoryDesc &md, const char *name) const {
    const bool is_batch = problem_.kind == Problem::Kind::batch;
    const bool takes_s8 = is_batch && !problem_.backward && problem_.stats_are_given();
    require_support(is_float(md.type) || (md.type == bnorm_s8 && takes_s8), name, " has type ",
                    md.type, "; ", this->name(), " takes f32, bf16, f16 and f64",
                    is_batch ? ", and s8 forward with given statistics" : "");
}

void Normalization::settle_axes() {
    const AxisSet all((1U << src_.ndims) - 1);
    AxisSet reduced;
    if (const std::optional<AxisList> &list = attributes().reduced_axes) {
        for (int i = 0; i < list->count; ++i) {
            const int axis = settle_axis(list->axes[i], "a reduced axis of attr", src_);
            require(!reduced[axis], "attr has the reduced axis ", axis,
                    " twice; each may appear once");
            reduced.set(axis);
        }
    } else if (problem_.kind == Problem::Kind::batch) {
        reduced = AxisSet(all).reset(1);
    } else {
        reduced.set(src_.ndims - 1);
    }
    problem_.data.kept = all & ~reduced;
    problem_.channels = Numbering(src_, problem_.data.kept);
    problem_.positions = Numbering(src_, reduced);
}

AxisSet Normalization::reduced_axes() const {
    return AxisSet((1U << src_.ndims) - 1) & ~problem_.data.kept;
}

MemoryDesc Normalization::vector_over(AxisSet axes, bnorm_data_type_t type) const {
    bnorm_dims_t dims = {1};
    int rank = 0;
    for (int axis = 0; axis < src_.ndims; ++axis) {
        if (axes[axis]) dims[rank++] = src_.dims[axis];
    }
    return describe_by_strides(std::max(rank, 1), dims, type, nullptr);
}

const MemoryDesc *Normalization::placement(const MemoryDesc &vector, AxisSet axes,
                                           const Numbering &numbering, MemoryDesc &storage) const {
    if (numbering.count() == 0 || (numbering.rank() <= 1 && vector.is_contiguous())) return nullptr;
    bnorm_dims_t dims;
    for (int axis = 0; axis < src_.ndims; ++axis) dims[axis] = axes[axis] ? src_.dims[axis] : 1;
    storage = reshape(vector, src_.ndims, dims);
    return numbering.is_linear_in(storage) ? nullptr : &storage;
}

void Normalization::settle_arithmetic(bnorm_data_type_t other_type) {
    for (const bnorm_data_type_t type : {src_.type, result_.type, diff_dst_.type, statistics_.type,
                                         weights_.type, diff_weights_.type, other_type}) {
        problem_.wide = problem_.wide || type == bnorm_f64;
    }
}

void Normalization::settle_activation(bool starts_with_relu) {
    const std::vector<PostOp> &post_ops = attributes().post_ops.entries;
    if (starts_with_relu) problem_.activation = leaky_relu(0);
    if (post_ops.empty()) return;

    const PostOp &op = post_ops.front();
    require_support(post_ops.size() == 1, "attr has ", post_ops.size(), " post-ops; ", name(),
                    " takes one");
    if (op.algorithm == bnorm_eltwise_clip || op.algorithm == bnorm_eltwise_clip_v2) {
        problem_.activation = clip(op, starts_with_relu, problem_.wide);
        return;
    }
    require_support(op.algorithm == bnorm_eltwise_relu, "attr has the post-op ",
                    op.kind == bnorm_sum ? "sum" : bnorm_alg_kind2str(op.algorithm), "; ", name(),
                    " takes eltwise_relu, eltwise_clip and eltwise_clip_v2");
    // After a ReLU, a slope has no negative value left to act on.
    if (!starts_with_relu) problem_.activation = leaky_relu(op.alpha);
}

void Normalization::take_statistics() {
    if (!reads_statistics() && !is_training()) return;
    const Access access = reads_statistics() ? Access::input : Access::output;
    const Match match = statistics_.is_contiguous() ? Match::vector : Match::tensor;
    const bool inverse = has(bnorm_use_inv_std);
    if (!has(bnorm_rms_norm)) take(BNORM_ARG_MEAN, access, match, statistics_);
    if (inverse) take(BNORM_ARG_INV_STD, access, match, statistics_);
    if (!inverse || access == Access::output) {
        take(BNORM_ARG_VARIANCE, access, match, statistics_).optional = inverse;
    }
}

void Normalization::take_scale_and_shift() {
    if (has(bnorm_use_scale) && problem_.phase != bnorm_phase_reduce) {
        take(BNORM_ARG_SCALE, Access::input, Match::vector, weights_);
    }
    if (!problem_.backward) {
        if (has(bnorm_use_shift)) take(BNORM_ARG_SHIFT, Access::input, Match::vector, weights_);
        return;
    }
    for (const auto &[flag, id] : {std::pair{bnorm_use_scale, BNORM_ARG_DIFF_SCALE},
                                   std::pair{bnorm_use_shift, BNORM_ARG_DIFF_SHIFT}}) {
        if (has(flag)) take(id, Access::output, Match::vector, diff_weights_).optional = true;
    }
}

void Normalization::take_data() {
    take(BNORM_ARG_SRC, Access::input, Match::tensor, src_);
    if (problem_.backward) take(BNORM_ARG_DIFF_DST, Access::input, Match::tensor, diff_dst_);
    if (problem_.data.result == nullptr) return;
    take(problem_.backward ? BNORM_ARG_DIFF_SRC : BNORM_ARG_DST, Access::output, Match::tensor,
         result_)
        .optional = problem_.backward;
}

void Normalization::check(const Arguments &args) const {
    const double weight = batch_weight_in(args);
    require(weight >= 0 && weight <= 1, ArgumentName{BNORM_ARG_BATCH_WEIGHT}, " is ", weight,
            "; it must be from 0 to 1");
    if (!problem_.backward || problem_.phase == bnorm_phase_reduce || problem_.is_empty()) return;
    require(args[BNORM_ARG_DIFF_SRC] || args[BNORM_ARG_DIFF_SRC_1] || args[BNORM_ARG_DIFF_SCALE] ||
                args[BNORM_ARG_DIFF_SHIFT],
            ArgumentName{BNORM_ARG_DIFF_SRC},
            " is missing; the primitive needs it or another gradient");
}

std::string Normalization::describe() const {
    std::string text = concat(pass_, ",src ", src_);
    if (problem_.backward) text += concat("; diff_dst ", diff_dst_);
    text += concat(problem_.backward ? "; diff_src " : "; dst ", result_, ",flags ",
                   FlagLetters{problem_.flags});
    for (const PostOp &op : attributes().post_ops.entries) {
        text += concat(" ", bnorm_alg_kind2str(op.algorithm), ":", op.alpha, ":", op.beta);
    }
    if (attributes().reduced_axes) {
        text += " axes";
        for (int axis = 0; axis < src_.ndims; ++axis) {
            if (!problem_.data.kept[axis]) text += concat(" ", axis);
        }
    }
    if (problem_.phase != bnorm_phase_all)
        text += problem_.phase == bnorm_phase_reduce ? " reduce" : " apply";
    if (problem_.one_step) text += " one_step";
    return concat(text, " eps ", problem_.epsilon);
}

bool Normalization::answer(bnorm_query_t what, void *result) const {
    if (what != bnorm_query_prop_kind)
        return reply_with_options(what, result, problem_.epsilon, problem_.flags);
    reply(result, pass_);
    return true;
}

const MemoryDesc *Normalization::descriptor(bnorm_query_t what, int index) const {
    const auto only_if = [](bool present, const MemoryDesc *md) { return present ? md : nullptr; };
    const bool is_stat = index == 1 || index == 2;
    // As in oneDNN, either of scale and shift makes the questions about both answer, and so it is
    // with mean and variance.
    const bool has_weights = has(bnorm_use_scale) || has(bnorm_use_shift);
    const MemoryDesc *weights = only_if(has_weights, &weights_);
    const MemoryDesc *diff_weights = only_if(has_weights && problem_.backward, &diff_weights_);
    const MemoryDesc *statistics =
        only_if(argument(BNORM_ARG_VARIANCE) || argument(BNORM_ARG_INV_STD), &statistics_);
    switch (what) {
        case bnorm_query_src_md:
            return is_stat ? only_if(reads_statistics(), statistics) : only_if(index == 0, &src_);
        case bnorm_query_dst_md:
            return is_stat ? only_if(!reads_statistics(), statistics)
                           : only_if(index == 0, argument(BNORM_ARG_DST));
        case bnorm_query_diff_src_md: return only_if(index == 0, argument(BNORM_ARG_DIFF_SRC));
        case bnorm_query_diff_dst_md: return only_if(index == 0, argument(BNORM_ARG_DIFF_DST));
        case bnorm_query_weights_md: return only_if(index == 0 || index == 1, weights);
        case bnorm_query_diff_weights_md: return only_if(index == 0 || index == 1, diff_weights);
        case bnorm_query_exec_arg_md:
            if (index == BNORM_ARG_SCALE || (index == BNORM_ARG_SHIFT && !problem_.backward)) {
                return weights;
            }
            if (index == BNORM_ARG_DIFF_SCALE || index == BNORM_ARG_DIFF_SHIFT) return diff_weights;
            return index == BNORM_ARG_MEAN ? statistics : argument(index);
        case bnorm_query_workspace_md: return only_if(index == 0, argument(BNORM_ARG_WORKSPACE));
        default: return nullptr;
    }
}

}  // namespace bnorm::impl
