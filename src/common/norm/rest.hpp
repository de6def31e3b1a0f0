// The steps of a recipe that no kernel has absorbed yet.
//
// A fused kernel does the steps that are next to it in registers. An engine's table of such kernels
// takes those off the ends of the lists, and the rest runs step by step.
#pragma once

#include <optional>

#include "common/norm/problem.hpp"

namespace bnorm::impl {

struct Rest {
    // All the steps, but for roundings that change no value of type `real`.
    Rest(const Recipe &recipe, bnorm_data_type_t real);

    // Takes the blanks, for kernels that know of the mask or are kept off the masked elements.
    void drop_blanks();

    Steps before;
    // Where the values go that `before` gives. That comes last, because an output may be in place
    // of any operand.
    Operand stored;
    Steps after;
};

// Takes the first step if it is of this kind, and if a `slot` is given, has that operand.
std::optional<Step> take_first(Steps &steps, StepKind kind, int slot = 0);
std::optional<Step> take_last(Steps &steps, StepKind kind);

// A rounding of the normalized value, and the scale and the shift that follow the positions.
struct Affine {
    bnorm_data_type_t rounding;
    Operand scale;
    Operand shift;
};

// For kernels that can round. The other ones leave all three to the steps.
Affine take_affine(const Problem &problem, Rest &rest);

}  // namespace bnorm::impl
