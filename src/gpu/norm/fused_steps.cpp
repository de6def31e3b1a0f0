#include "gpu/norm/fused_steps.hpp"

namespace bnorm::impl::gpu {

Fusion::Fusion(const Reduction &reduction)
    : rest(reduction.problem.recipe, reduction.problem.real()),
      chain(reduction.channels, reduction.positions, reduction.problem.wide) {
    const Problem &problem = reduction.problem;
    rest.drop_blanks();
    affine = take_affine(problem, rest);
    if (problem.backward) {
        for (const StepKind kind : {step_gate, step_slope}) {
            if (const std::optional<Step> step = take_last(rest.before, kind))
                activation = activation_of(step->formula);
        }
        rest.stored = {};
    } else {
        if (problem.data.extra) take_first(rest.after, step_add);
        take_first(rest.after, step_mark);
        if (!rest.after.empty() && is_activation(rest.after[0].formula.kind))
            activation =
                take_first(rest.after, rest.after[0].formula.kind).value_or(Step{}).formula;
        quantization = take_last(rest.after, step_quantize);
    }

    if (reduction.is_across) return;
    if (problem.mask) chain.append(list_mask, {{{step_blank}, problem.mask}});
    chain.append(list_before, rest.before);
    chain.append(list_after, rest.after);
    if (rest.stored) chain.append(list_store, {{{step_store}, rest.stored}});
}

bool Fusion::is_light() const {
    const StepKind last = rest.after.empty() ? activation.kind : rest.after.back().formula.kind;
    return (chain.lists() & ~(1 << list_after)) == 0 && (last == step_none || is_rectifier(last));
}

}  // namespace bnorm::impl::gpu
