// What a normalization computes, whatever its axes and layouts are.
#pragma once

#include <vector>

#include "common/norm/formula.hpp"
#include "common/norm/operand.hpp"

namespace bnorm::impl {

enum class Statistics {
    moments,      // The mean, and the mean square of the deviations from it.
    raw_moments,  // The same, from sums of x and x * x, which lose digits far from zero.
    mean_square,  // The mean is taken to be zero.
};

// Something that is done to each value.
struct Step {
    Formula formula;
    Operand operand{};  // If its kind has one.
};

using Steps = std::vector<Step>;

// A normalization is the steps `before`, the statistics, and the steps `after`. In the forward pass
// the first list turns src into what is normalized, and the second turns the normalized value into
// dst. In the backward pass they work on diff_dst and on diff_src.
struct Recipe {
    // The first step of a kind in either list, or null.
    const Step *find(StepKind kind) const {
        for (const Steps *steps : {&before, &after}) {
            for (const Step &step : *steps) {
                if (step.formula.kind == kind) return &step;
            }
        }
        return nullptr;
    }
    Operand operand_of(StepKind kind) const { return find(kind) ? find(kind)->operand : Operand(); }

    Steps before;  // Only the last may be a store.
    Statistics statistics = Statistics::moments;
    Steps after;

    bool statistics_are_given = false;  // They are inputs, and constants to the backward pass.
    double epsilon = 0;
    bool running_variance_is_unbiased = false;
    bool running_statistics_stay_finite = false;
    bool adds_one_to_scale = false;
};

}  // namespace bnorm::impl
