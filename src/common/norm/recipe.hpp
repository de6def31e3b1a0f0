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
    Operand operand;  // If its kind has one.
};

using Steps = std::vector<Step>;
static_assert(int{max_step_operands} == attribute_slots);

// Any addend and bias go into src first. Each value is then normalized, scaled and shifted. Any
// extra is added, the steps follow, and the last thing is to divide by a channel's own scale.
// The backward pass has the recipe of the forward one, with at most an activation for its steps.
struct Recipe {
    // The first step, unless that has an operand. A workspace is about this one.
    Formula activation() const {
        return steps.empty() || steps[0].operand ? Formula{} : steps[0].formula;
    }

    Statistics statistics = Statistics::moments;
    bool statistics_are_given = false;  // They are inputs, and constants to the backward pass.
    double epsilon = 0;
    bool running_variance_is_unbiased = false;
    bool running_statistics_stay_finite = false;
    // The types to which the sum and the normalized value are rounded. Each is undef unless it is
    // narrower than the arithmetic.
    bnorm_data_type_t sum_rounding = bnorm_data_type_undef;
    bnorm_data_type_t normalized_rounding = bnorm_data_type_undef;
    bool adds_one_to_scale = false;
    Steps steps;
    Quantization quantization{};
};

}  // namespace bnorm::impl
