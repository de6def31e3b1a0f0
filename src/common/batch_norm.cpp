#include "common/batch_norm.hpp"

#include "bnorm.h"
#include "common/error.hpp"
#include "common/query.hpp"

namespace bnorm::impl {
namespace {

using Access = Parameter::Access;
using Match = Parameter::Match;

struct NamedTensor {
    const MemoryDesc &md;
    const char *name;
};

void require_float(const NamedTensor &tensor) {
    const bnorm_data_type_t type = tensor.md.type;
    require_support(type == bnorm_f32 || type == bnorm_bf16 || type == bnorm_f16, tensor.name,
                    " has type ", type, "; batch normalization takes f32, bf16 and f16");
}

MemoryDesc or_layout_of(const MemoryDesc &md, const MemoryDesc &src) {
    return md.kind == bnorm_format_kind_any ? dense_like(src, md.type) : md;
}

}  // namespace

// Everything that is wrong is reported before anything that is only unsupported.
BatchNorm::BatchNorm(Engine &engine, const Request &request)
    : Operation(engine, request.attr),
      pass_(request.prop_kind),
      flags_(request.flags),
      epsilon_(request.epsilon) {
    check_options(request);
    settle_tensors(request);
    settle_activation();
    if (fuses_relu() && pass_ != bnorm_forward_inference) settle_mask(request.hint_fwd_pd);
    if (is_backward()) {
        list_backward_parameters();
    } else {
        list_forward_parameters();
    }
}

void BatchNorm::check_options(const Request &request) const {
    if (request.backward) {
        require(is_backward(), "prop_kind is ", pass_, "; it must be backward or backward_data");
    } else {
        require(pass_ == bnorm_forward_training || pass_ == bnorm_forward_inference,
                "prop_kind is ", pass_, "; it must be forward_training or forward_inference");
    }
    constexpr unsigned known_flags = bnorm_use_global_stats | bnorm_use_scale | bnorm_use_shift |
                                     bnorm_fuse_norm_relu | bnorm_fuse_norm_add_relu;
    require((flags_ & ~known_flags) == 0, "flags is ", flags_, "; batch normalization has no flag ",
            flags_ & ~known_flags);
    require(epsilon_ >= 0, "epsilon is ", epsilon_, "; it must be zero or positive");
}

void BatchNorm::settle_tensors(const Request &request) {
    const auto named = [](const MemoryDesc *md, const char *name) {
        return NamedTensor{non_null(md, name), name};
    };
    const NamedTensor src = named(request.src_desc, "src_desc");
    const NamedTensor result =
        named(request.result_desc, is_backward() ? "diff_src_desc" : "dst_desc");
    const NamedTensor diff_dst =
        is_backward() ? named(request.diff_dst_desc, "diff_dst_desc") : src;

    require_layout(src.md, src.name);
    require(src.md.ndims >= 2, "src_desc is ", src.md, "; it must have rank 2 or more");
    for (const NamedTensor &tensor : {src, result, diff_dst}) {
        require_fixed_sizes(tensor.md, tensor.name);
    }
    for (const NamedTensor &tensor : {result, diff_dst}) {
        require_same_sizes(tensor.md, tensor.name, src.md);
    }

    src_ = src.md;
    result_ = or_layout_of(result.md, src_);
    require_writable(result_, result.name);
    if (is_backward()) {
        diff_dst_ = or_layout_of(diff_dst.md, src_);
        if (adds_residual()) {
            require_writable(diff_dst_, "diff_dst_desc, which also describes DIFF_SRC_1,");
        }
    }
    per_channel_ = describe_vector(channels(), bnorm_f32);
    for (const NamedTensor &tensor : {src, result, diff_dst}) require_float(tensor);
}

void BatchNorm::settle_activation() {
    require_support(!attributes().quantized,
                    "attr has scales or zero points; batch normalization takes none");
    const std::vector<PostOp> &post_ops = attributes().post_ops.entries;
    if (!post_ops.empty()) {
        const PostOp &op = post_ops.front();
        require_support(!is_backward(), "attr has a post-op; the backward pass takes none");
        require_support(post_ops.size() == 1, "attr has ", post_ops.size(),
                        " post-ops; batch normalization takes one");
        require_support(op.algorithm == bnorm_eltwise_relu, "attr has the post-op ",
                        op.kind == bnorm_sum ? "sum" : bnorm_alg_kind2str(op.algorithm),
                        "; batch normalization takes eltwise_relu");
        require_support(op.alpha == 0 || pass_ == bnorm_forward_inference,
                        "attr has a ReLU with alpha ", op.alpha, "; training needs alpha 0");
        activation_ = {op.alpha == 0 ? Activation::Kind::relu : Activation::Kind::leaky_relu,
                       op.alpha};
    }
    // After the flag's ReLU, a post-op has no negative value left to act on.
    if (fuses_relu()) activation_ = {Activation::Kind::relu, 0};
}

void BatchNorm::settle_mask(const PrimitiveDesc *hint) {
    if (is_backward()) {
        const auto *forward = hint ? dynamic_cast<const BatchNorm *>(&hint->operation()) : nullptr;
        require_support(forward != nullptr && forward->has_mask(), "hint_fwd_pd is ",
                        hint ? "a pass without a workspace" : "null",
                        "; a fused ReLU needs the training pass that wrote its mask");
        require_support(same_sizes(forward->src_, src_), "hint_fwd_pd is for dims ",
                        forward->src_.sizes(), "; it must be for those of src_desc, ",
                        src_.sizes());
        mask_ = forward->mask_;
        workspace_ = forward->workspace_;
    } else {
        const Engine::Mask mask = engine().mask_for(src_);
        mask_ = mask.layout;
        workspace_ = describe_vector(mask.bytes, bnorm_u8);
    }
}

void BatchNorm::list_forward_parameters() {
    take(BNORM_ARG_SRC, Access::input, Match::tensor, src_);
    take(BNORM_ARG_DST, Access::output, Match::tensor, result_);
    if (stats_are_given() || pass_ == bnorm_forward_training) {
        const Access access = stats_are_given() ? Access::input : Access::output;
        take(BNORM_ARG_MEAN, access, Match::vector, per_channel_);
        take(BNORM_ARG_VARIANCE, access, Match::vector, per_channel_);
    }
    if (has(bnorm_use_scale)) take(BNORM_ARG_SCALE, Access::input, Match::vector, per_channel_);
    if (has(bnorm_use_shift)) take(BNORM_ARG_SHIFT, Access::input, Match::vector, per_channel_);
    if (adds_residual()) take(BNORM_ARG_SRC_1, Access::input, Match::tensor, result_);
    if (has_mask()) take(BNORM_ARG_WORKSPACE, Access::output, Match::bytes, workspace_);
}

void BatchNorm::list_backward_parameters() {
    take(BNORM_ARG_SRC, Access::input, Match::tensor, src_);
    take(BNORM_ARG_DIFF_DST, Access::input, Match::tensor, diff_dst_);
    take(BNORM_ARG_DIFF_SRC, Access::output, Match::tensor, result_);
    take(BNORM_ARG_MEAN, Access::input, Match::vector, per_channel_);
    take(BNORM_ARG_VARIANCE, Access::input, Match::vector, per_channel_);
    const Access gradient = pass_ == bnorm_backward ? Access::output : Access::optional_output;
    if (has(bnorm_use_scale)) {
        take(BNORM_ARG_SCALE, Access::input, Match::vector, per_channel_);
        take(BNORM_ARG_DIFF_SCALE, gradient, Match::vector, per_channel_);
    }
    if (has(bnorm_use_shift)) take(BNORM_ARG_DIFF_SHIFT, gradient, Match::vector, per_channel_);
    if (adds_residual()) take(BNORM_ARG_DIFF_SRC_1, Access::output, Match::tensor, diff_dst_);
    if (has_mask()) take(BNORM_ARG_WORKSPACE, Access::input, Match::bytes, workspace_);
}

std::string BatchNorm::describe() const {
    std::string text = concat(pass_, ",src ", src_);
    if (is_backward()) text += concat("; diff_dst ", diff_dst_);
    text += concat(is_backward() ? "; diff_src " : "; dst ", result_, ",flags ");
    // benchdnn's letters, in the order of the flags' bits.
    for (unsigned bit = 0; bit < 5; ++bit) {
        if ((flags_ >> bit & 1U) != 0) text += "GCHRA"[bit];
    }
    if (flags_ == 0) text += "none";
    if (!attributes().post_ops.entries.empty()) text += concat(" relu:", activation_.slope);
    return concat(text, " eps ", epsilon_);
}

bool BatchNorm::answer(bnorm_query_t what, void *result) const {
    switch (what) {
        case bnorm_query_prop_kind: reply(result, pass_); return true;
        case bnorm_query_epsilon_f32: reply(result, static_cast<float>(epsilon_)); return true;
        case bnorm_query_flags: reply(result, flags_); return true;
        default: return false;
    }
}

const MemoryDesc *BatchNorm::descriptor(bnorm_query_t what, int index) const {
    const auto only_if = [](bool present, const MemoryDesc *md) { return present ? md : nullptr; };
    const bool reads_stats = is_backward() || stats_are_given();
    const bool is_stat = index == 1 || index == 2;
    // As in oneDNN, either of scale and shift makes the questions about both answer.
    const MemoryDesc *weights =
        only_if(has(bnorm_use_scale) || has(bnorm_use_shift), &per_channel_);
    const MemoryDesc *diff_weights = only_if(is_backward(), weights);
    switch (what) {
        case bnorm_query_src_md:
            return is_stat ? only_if(reads_stats, &per_channel_) : only_if(index == 0, &src_);
        case bnorm_query_dst_md:
            return is_stat ? only_if(!reads_stats, argument(BNORM_ARG_MEAN))
                           : only_if(index == 0, argument(BNORM_ARG_DST));
        case bnorm_query_diff_src_md: return only_if(index == 0, argument(BNORM_ARG_DIFF_SRC));
        case bnorm_query_diff_dst_md: return only_if(index == 0, argument(BNORM_ARG_DIFF_DST));
        case bnorm_query_weights_md: return only_if(index == 0 || index == 1, weights);
        case bnorm_query_diff_weights_md: return only_if(index == 0 || index == 1, diff_weights);
        case bnorm_query_exec_arg_md:
            if (index == BNORM_ARG_SCALE || (index == BNORM_ARG_SHIFT && !is_backward())) {
                return weights;
            }
            if (index == BNORM_ARG_DIFF_SCALE || index == BNORM_ARG_DIFF_SHIFT) return diff_weights;
            return argument(index);
        case bnorm_query_workspace_md: return only_if(index == 0, argument(BNORM_ARG_WORKSPACE));
        default: return nullptr;
    }
}

}  // namespace bnorm::impl
