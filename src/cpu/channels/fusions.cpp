#include "cpu/channels/fusions.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/channels/binding.hpp"
#include "cpu/platform/host_storage.hpp"

namespace bnorm::impl::cpu {

const Operand *home_of_sum(const Problem &problem) {
    const Recipe &recipe = problem.recipe;
    if (!problem.addend || recipe.statistics_are_given) return nullptr;
    const MemoryDesc &src = *problem.data.src.layout;
    const Operand &home = problem.sum ? problem.sum : problem.data.result;
    const bnorm_data_type_t type =
        recipe.sum_rounding == bnorm_data_type_undef ? real_of(problem) : recipe.sum_rounding;
    // The home may be in place of an operand that is as large, and is still to be read.
    const bool keeps_operands = std::all_of(
        recipe.steps.begin(), recipe.steps.end(),
        [](const Step &step) { return !step.operand || step.operand.layout->repeats_elements(); });
    const bool fits =
        type == src.type && type == home.layout->type && same_layout(*home.layout, src);
    return fits && keeps_operands ? &home : nullptr;
}

void Fusions::combine(StepKind kind, const Operand &operand, Span span, const Window &window,
                      double alpha) const {
    if (operand.in(args_)) chain_.combine({{kind, alpha, 0, 0}, operand}, span, window);
}

void Fusions::round(Span span, bnorm_data_type_t type) const {
    if (type == bnorm_data_type_undef || type == real_) return;
    stages_.store_of(type)(span.values, buffers_.held.data(), span.count, false);
    stages_.load_of(type)(buffers_.held.data(), span.values, span.count);
}

// A second try in f64 must find the same sum as the first.
void Fusions::add(Span src, const Window &window) const {
    for (Operand operand : {problem_.addend, problem_.bias}) {
        if (!operand) continue;
        // Without this, an operand of a single value would also be added to the zeros around the
        // window.
        operand.axes.set();
        combine(step_add, operand, src, window);
        round(src, real_of(problem_));
    }
}

void Fusions::write(const Operand &output, Span span, const Window &window) const {
    const StoreStage store = stages_.store_of(output.layout->type);
    void *tensor = host_data(output.in(args_));
    void *room = buffers_.held.data();
    if (span.count == length(window.channels.range) * length(window.positions.range))
        return window.write(*output.layout, tensor, store, span.values, room);
    store(span.values, room, span.count, false);
    window.copy(*output.layout, tensor, room, Window::Direction::into_tensor);
}

void Fusions::round_and_scale(Span normalized, const Window &window) const {
    round(normalized, problem_.recipe.normalized_rounding);
    combine(step_scale, problem_.scale, normalized, window,
            problem_.recipe.adds_one_to_scale ? 1 : -0.0);
    combine(step_add, problem_.shift, normalized, window);
}

void Fusions::add_gradient_of_sum(Span result, const Window &window) const {
    combine(step_add, problem_.diff_sum, result, window);
}

void Fusions::divide_by_scales(Span result, const Window &window) const {
    combine(step_divide, problem_.result_scales, result, window);
}

void Fusions::zero_masked(Span span, const Window &window) const {
    std::memset(blanks().data, 0, span.count * size_of(real_));
    blank_masked(span, window);
}

void Fusions::blank_masked(Span span, const Window &window) const {
    combine(step_select, problem_.mask, span, window);
}

}  // namespace bnorm::impl::cpu
