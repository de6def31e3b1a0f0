// What a step does to each value. It is plain data.
#pragma once

#include "common/norm/step_kinds.h"

namespace bnorm::impl {

// step_formulas.h says what each kind does with the constants.
struct Formula {
    StepKind kind;
    double alpha;
    double beta;
    double limit;  // For a clip: beta, or the value below it in the type of the arithmetic.
};

static constexpr bool is_rectifier(StepKind kind) { return kind >= step_relu && kind <= step_clip; }
static constexpr bool has_operand(StepKind kind) { return kind >= first_with_operand; }

static constexpr bool same_function(const Formula &a, const Formula &b) {
    return a.kind == b.kind && a.alpha == b.alpha && a.beta == b.beta;
}

}  // namespace bnorm::impl
