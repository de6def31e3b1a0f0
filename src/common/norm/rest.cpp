#include "common/norm/rest.hpp"

#include <algorithm>

#include "common/base/type_size.hpp"

namespace bnorm::impl {

Rest::Rest(const Recipe &recipe, bnorm_data_type_t real) : after(recipe.after) {
    std::copy_if(recipe.before.begin(), recipe.before.end(), std::back_inserter(before),
                 [&](const Step &step) { return size_of(step.formula.type) < size_of(real); });
    if (const std::optional<Step> store = take_last(before, step_store)) stored = store->operand;
}

void Rest::drop_blanks() {
    take_first(before, step_blank);
    take_last(after, step_blank);
}

std::optional<Step> take_first(Steps &steps, StepKind kind, int slot) {
    if (steps.empty()) return std::nullopt;
    const Step first = steps.front();
    if (first.formula.kind != kind || (slot != 0 && first.operand.slot != slot))
        return std::nullopt;
    steps.erase(steps.begin());
    return first;
}

std::optional<Step> take_last(Steps &steps, StepKind kind) {
    if (steps.empty() || steps.back().formula.kind != kind) return std::nullopt;
    const Step last = steps.back();
    steps.pop_back();
    return last;
}

Affine take_affine(const Problem &problem, Rest &rest) {
    const std::optional<Step> rounding = take_first(rest.after, step_narrow);
    if (!rounding) return {bnorm_data_type_undef, problem.scale, problem.shift};
    const auto operand = [&](StepKind kind, int id) {
        return take_first(rest.after, kind, slot_of(id)).value_or(Step{}).operand;
    };
    return {rounding->formula.type, operand(step_scale, BNORM_ARG_SCALE),
            operand(step_add, BNORM_ARG_SHIFT)};
}

}  // namespace bnorm::impl
