// What a step does to each value. It is plain data.
#pragma once

#include "bnorm_types.h"
#include "common/norm/step_kinds.h"

namespace bnorm::impl {

// step_formulas.h says what each kind does with the constants.
struct Formula {
    StepKind kind = step_none;
    double alpha = 0;
    double beta = 0;
    double limit = 0;  // For a clip: beta, or the value below it in the type of the arithmetic.
    bnorm_data_type_t type = bnorm_data_type_undef;  // For step_narrow.
    StepKind activation = step_none;                 // For step_gate and step_slope.
};

static constexpr bool is_rectifier(StepKind kind) { return kind >= step_relu && kind <= step_clip; }
static constexpr bool is_activation(StepKind kind) { return kind < first_with_operand; }

static constexpr bool same_function(const Formula &a, const Formula &b) {
    return a.kind == b.kind && a.alpha == b.alpha && a.beta == b.beta;
}

// That of a gate or a slope.
static constexpr Formula activation_of(const Formula &f) {
    return {f.activation, f.alpha, f.beta, f.limit};
}

// For step_quantize, whose three constants these are.
static constexpr Quantization quantization_of(const Formula &f) {
    return {static_cast<float>(f.limit), static_cast<float>(f.alpha), static_cast<float>(f.beta)};
}

}  // namespace bnorm::impl
