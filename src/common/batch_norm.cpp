#include "common/batch_norm.hpp"

#include "common/error.hpp"
#include "common/moments_merge.hpp"

namespace bnorm::impl {
namespace {

constexpr unsigned running_options =
    bnorm_unbiased_running_variance | bnorm_keep_running_stats_finite;
constexpr unsigned known_flags = bnorm_use_global_stats | bnorm_use_scale | bnorm_use_shift |
                                 bnorm_fuse_norm_relu | bnorm_fuse_norm_add_relu |
                                 bnorm_fuse_norm_add | bnorm_use_inv_std |
                                 bnorm_update_running_stats | running_options;

bool same_gradient(const Activation &a, const Activation &b) {
    return a.kind == b.kind && a.slope == b.slope && a.low == b.low && a.high == b.high;
}

}  // namespace

BatchNorm::BatchNorm(Engine &engine, const Request &request, const PrimitiveDesc *hint_fwd_pd)
    : Normalization(engine, request, Problem::Kind::batch, known_flags) {
    problem_.phase = attributes().phase;
    refuse_contradictions();
    accept_attributes(name(), {Extra::post_ops, Extra::reduced_axes, Extra::parameter_types,
                               Extra::epsilon, Extra::phase});
    settle_parameters();
    settle_activation(fuses_relu());
    if (problem_.backward) settle_backward_mask(hint_fwd_pd);
    if (problem_.phase == bnorm_phase_reduce) {
        problem_.data.result = nullptr;
    } else if (is_training()) {
        settle_forward_mask();
    }
    list_parameters();
}

// The backward pass accepts the flags of its training pass, though it has no use for some.
void BatchNorm::refuse_contradictions() const {
    const bool updates = has(bnorm_update_running_stats);
    require(updates || (problem_.flags & running_options) == 0, "flags is ", problem_.flags,
            "; unbiased_running_variance and keep_running_stats_finite need update_running_stats");
    require(!updates || pass_ != bnorm_forward_inference, "prop_kind is ", pass_,
            "; update_running_stats needs forward_training");
    require(!updates || !problem_.stats_are_given(), "flags is ", problem_.flags,
            "; with use_global_stats there are no batch statistics for update_running_stats");
    require(problem_.phase == bnorm_phase_all || !problem_.stats_are_given(), "flags is ",
            problem_.flags,
            "; with use_global_stats there is nothing for the phases of attr to exchange");
    if (problem_.backward && adds_residual()) {
        require_writable(diff_dst_, "diff_dst_desc, which also describes DIFF_SRC_1,");
    }
}

void BatchNorm::settle_parameters() {
    const ParameterTypes &types = attributes().parameter_types;
    const AxisSet kept = problem_.data.kept;
    statistics_ = running_ = weights_ = vector_over(kept, parameter_type(types.scale_shift, src_));
    diff_weights_ = weights_;
    statistics_.type = parameter_type(types.stats, src_);
    running_.type = parameter_type(types.running_stats, src_);
    problem_.by_channel = placement(weights_, kept, problem_.channels, by_channel_);
    settle_arithmetic(running_.type);
}

// As in oneDNN, a plain ReLU post-op records nothing.
void BatchNorm::settle_forward_mask() {
    const bool plain_post_op =
        problem_.activation.kind == Activation::Kind::relu && !fuses_relu() && !adds_residual();
    if (!activates() || plain_post_op) return;
    const Engine::Mask mask = engine().mask_for(src_, problem_.data.kept);
    mask_ = mask.layout;
    workspace_ = describe_vector(mask.bytes, bnorm_u8);
    problem_.data.mask = &mask_;
}

void BatchNorm::settle_backward_mask(const PrimitiveDesc *hint) {
    const auto *forward = hint ? dynamic_cast<const BatchNorm *>(&hint->operation()) : nullptr;
    const bool has_mask = forward != nullptr && forward->problem_.data.mask != nullptr;
    // A flag's ReLU may be left to the caller. To leave out a post-op is surely a slip.
    if (!activates() && !(has_mask && !forward->fuses_relu())) return;
    require_support(has_mask, "hint_fwd_pd is ", hint ? "a pass without a workspace" : "null",
                    "; an activation needs the training pass that wrote its mask, and a plain ReLU "
                    "writes one as the flag fuse_norm_relu, not as a post-op");
    require_support(same_sizes(forward->src_, src_), "hint_fwd_pd is for dims ",
                    forward->src_.sizes(), "; it must be for those of src_desc, ", src_.sizes());
    require(same_gradient(forward->problem_.activation, problem_.activation),
            "hint_fwd_pd has another activation; flags and attr must have the same one");
    mask_ = forward->mask_;
    workspace_ = forward->workspace_;
    problem_.data.mask = &mask_;
}

void BatchNorm::list_parameters() {
    const bool backward = problem_.backward;
    const bool only_reduces = problem_.phase == bnorm_phase_reduce;
    take_data();
    if (problem_.phase != bnorm_phase_all) {
        summary_ = describe_summary(problem_.channels.count());
        take(backward ? BNORM_ARG_GRADIENT_SUMS : BNORM_ARG_MOMENTS,
             only_reduces ? Access::output : Access::input, Match::vector, summary_);
    }
    if (only_reduces && !backward) return;

    take_statistics();
    take_scale_and_shift();
    if (adds_residual() && !backward) take(BNORM_ARG_SRC_1, Access::input, Match::tensor, result_);
    if (adds_residual() && backward && !only_reduces) {
        take(BNORM_ARG_DIFF_SRC_1, Access::output, Match::tensor, diff_dst_).optional = true;
    }
    if (problem_.data.mask) {
        take(BNORM_ARG_WORKSPACE, backward ? Access::input : Access::output, Match::bytes,
             workspace_);
    }
    if (updates_running_stats()) {
        batch_weight_ = describe_vector(1, parameter_type(bnorm_data_type_undef, src_));
        take(BNORM_ARG_RUNNING_MEAN, Access::output, Match::vector, running_);
        take(BNORM_ARG_RUNNING_VARIANCE, Access::output, Match::vector, running_);
        take(BNORM_ARG_BATCH_WEIGHT, Access::input, Match::scalar, batch_weight_);
    }
}

}  // namespace bnorm::impl
