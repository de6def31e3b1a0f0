// The kinds of step, compiled both as C++ and as OpenCL C.
#ifndef BNORM_STEP_KINDS_H
#define BNORM_STEP_KINDS_H

#ifndef WIDE
namespace bnorm::impl {
#endif

enum StepKind {
    step_none,

    // Activations. The first three are rectifiers, whose gradient takes only a bit to remember.
    step_relu,
    step_leaky_relu,
    step_clip,
    step_elu,
    step_swish,
    step_gelu_tanh,
    step_gelu_erf,
    step_mish,
    step_hardswish,
    // From here on there is no gradient.
    step_tanh,
    step_logistic,
    step_hardsigmoid,
    step_soft_relu,
    step_exp,
    step_log,
    step_pow,
    step_sqrt,
    step_square,
    step_abs,
    step_linear,
    step_round,

    // These combine the value with an operand.
    step_add,
    step_subtract,
    step_multiply,
    step_divide,
    step_max,
    step_min,
    step_at_least,
    step_above,
    step_at_most,
    step_below,
    step_equal,
    step_unequal,
    step_prelu,
    step_accumulate,
    step_scale,
    step_hold,  // Leaves the value alone, and keeps the operand for a selection that follows.
    step_select,
    step_blank,  // Gives zero where the operand is zero.

    // These have no formula, because they need more than the value and an operand's.
    step_narrow,    // Rounds to a type.
    step_store,     // Writes the value to its operand.
    step_quantize,  // Divides by a scale that the channel's values give, and writes that scale.
    step_mark,      // Sets a bit of its operand if the value is above alpha and within the limit.
    step_gate,      // Multiplies a gradient by alpha where that bit is clear.
    step_slope,     // Takes a gradient through an activation, whose input is computed again.

    first_without_gradient = step_tanh,
    first_with_operand = step_add,
    first_without_formula = step_narrow,
};

// What turns the largest magnitude of a channel into its scale.
struct Quantization {
    float upper_bound;
    float largest;  // Of the result's type.
    float smallest_scale;
};

// The most operands that the steps of one primitive may have: twelve from post-ops and scales, and
// three before the statistics.
enum { max_step_operands = 15 };

#ifndef WIDE
}  // namespace bnorm::impl
#endif

#endif
