#include "common/ops/batch_norm.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/ops/moments_merge.hpp"

namespace bnorm::impl {
namespace {

constexpr unsigned batch_norm_flags = bnorm_use_global_stats | bnorm_use_scale | bnorm_use_shift |
                                      bnorm_fuse_norm_relu | bnorm_fuse_norm_add_relu |
                                      bnorm_fuse_norm_add | bnorm_use_inv_std | running_flags;

AxisSet all_but_second(int rank) { return AxisSet((1U << rank) - 1).reset(1); }

}  // namespace

BatchNorm::BatchNorm(Engine &engine, const Request &request)
    : Normalization(engine, request,
                    {"batch normalization", batch_norm_flags, all_but_second,
                     Bytes::s8_with_given_statistics}) {
    problem_.phase = attributes().phase;
    settle_running_statistics();
    refuse_contradictions();
    accept_attributes(name_, {Extra::post_ops, Extra::reduced_axes, Extra::parameter_types,
                              Extra::epsilon, Extra::phase, Extra::mask});
    require_open_axes_among(has(bnorm_use_global_stats) ? problem_.space.reduced & AxisSet(1) : 0,
                            "the samples, on axis 0 and with use_global_stats,");
    settle_parameters();
    settle_recipe();
    if (problem_.backward) settle_backward_workspace(request.hint_fwd_pd);
    if (is_training() && problem_.phase != bnorm_phase_reduce) settle_forward_workspace();
    list_arguments();
    take_fusions();
    check_hint(request.hint_fwd_pd);
}

void BatchNorm::refuse_contradictions() const {
    require(problem_.phase == bnorm_phase_all || !has(bnorm_use_global_stats), "flags is ", flags_,
            "; with use_global_stats there is nothing for the phases of attr to exchange");
    if (problem_.backward && adds_src_1()) {
        require_writable(diff_dst_, "diff_dst_desc, which also describes DIFF_SRC_1,");
    }
}

void BatchNorm::settle_parameters() {
    const ParameterTypes &types = attributes().parameter_types;
    const AxisSet kept = problem_.space.kept;
    statistics_ = running_ = weights_ = vector_over(kept, parameter_type(types.scale_shift, src_));
    diff_weights_ = weights_;
    problem_.parameter_axes = kept;
    statistics_.type = parameter_type(types.stats, src_);
    running_.type = parameter_type(types.running_stats, src_);
    settle_arithmetic();
}

// A flag's ReLU and a rectifier after it make one step, so that one workspace serves both.
void BatchNorm::settle_recipe() {
    settle_steps();
    if (!fuses_relu()) return;
    Steps &steps = post_ops_;
    const Formula relu{step_relu};
    const StepKind first = activation().kind;
    if (first == step_clip) {
        Formula &clip = steps[0].formula;
        clip.alpha = std::clamp(0.0, clip.alpha, clip.beta);
    } else if (is_rectifier(first)) {
        steps[0].formula = relu;
    } else {
        steps.insert(steps.begin(), {relu});
    }
}

// As in oneDNN, a plain ReLU post-op records nothing.
void BatchNorm::settle_forward_workspace() {
    const StepKind kind = activation().kind;
    const bool only_rectifies = is_rectifier(kind) && post_ops_.size() == 1;
    if (!fuses_relu() && !(only_rectifies && (kind != step_relu || adds_src_1()))) return;
    require_support(!batch(), "prop_kind is ", pass_,
                    "; with a runtime size, an activation that writes a workspace needs "
                    "forward_inference");
    const Engine::Workspace own = engine().workspace_for(src_, problem_.space.kept);
    bits_ = own.layout;
    workspace_ = describe_vector(own.bytes, bnorm_u8);
}

void BatchNorm::settle_backward_workspace(const PrimitiveDesc *hint) {
    const auto *forward = hint ? dynamic_cast<const BatchNorm *>(&hint->operation()) : nullptr;
    const bool hint_has_workspace = forward != nullptr && forward->has_workspace();
    const Steps &steps = post_ops_;
    if (steps.empty() || (!hint_has_workspace && !fuses_relu() && !adds_src_1())) return;
    require_support(is_rectifier(steps.back().formula.kind), "flags is ", flags_,
                    "; after a residual or a ReLU, the backward pass takes "
                    "only a ReLU or a clip as its post-op");
    require_support(hint_has_workspace, "hint_fwd_pd is ",
                    hint ? "a pass without a workspace" : "null",
                    "; a flag's ReLU, or an activation after a residual, needs the training pass "
                    "that wrote its mask");
    require_support(same_sizes(forward->src_, src_), "hint_fwd_pd is for dims ",
                    forward->src_.sizes(), "; it must be for those of src_desc, ", src_.sizes());
    bits_ = forward->bits_;
    workspace_ = forward->workspace_;
}

void BatchNorm::list_arguments() {
    const bool backward = problem_.backward;
    const bool only_reduces = problem_.phase == bnorm_phase_reduce;
    const AxisSet kept = problem_.space.kept;
    take_data();
    if (problem_.phase != bnorm_phase_all) {
        const int id = backward ? BNORM_ARG_GRADIENT_SUMS : BNORM_ARG_MOMENTS;
        summary_ = describe_summary(problem_.space.channels.count());
        take(id, only_reduces ? Access::output : Access::input, Match::vector, summary_);
        problem_.summary = {id, spread(vector_over(kept, bnorm_f64), kept), kept};
    }
    if (only_reduces && !backward) return;

    if (has_workspace()) {
        take(BNORM_ARG_WORKSPACE, backward ? Access::input : Access::output, Match::bytes,
             workspace_)
            .optional = !backward && !fuses_relu();
        problem_.data.workspace = {BNORM_ARG_WORKSPACE, bits_, problem_.data.src.axes};
    }
    take_statistics();
    take_scale_and_shift();
    if (adds_src_1() && !only_reduces) {
        problem_.data.extra =
            backward ? take_tensor(BNORM_ARG_DIFF_SRC_1, Access::output, diff_dst_, true)
                     : take_tensor(BNORM_ARG_SRC_1, Access::input, result_);
    }
    take_running_statistics();
}

}  // namespace bnorm::impl
