// The formula of each step, compiled both as C++ and as OpenCL C. NaN passes through all but the
// comparisons, and no formula overflows unless its result does.
//
// The includer defines FORMULA, which starts a function of `real`s; CONSTANT(); exact_quotient();
// one_plus_exp(); and the functions of OpenCL C that these call.

FORMULA bool is_nan(real y) { return y != y; }  // NOLINT(misc-redundant-expression)
FORMULA real at_least(real y, real low) { return low > y ? low : y; }
FORMULA real at_most(real y, real high) { return high < y ? high : y; }
FORMULA real within(real y, real low, real high) { return at_most(at_least(y, low), high); }

// A closed gate gives zero even for an infinite y.
FORMULA real gated(real y, real gate) { return gate == 0 ? 0 : y * gate; }

// y * logistic(-minus_u).
FORMULA real times_logistic(real y, real minus_u) {
    const real denominator = one_plus_exp(minus_u);
    return denominator == INFINITY ? 0 : y / denominator;
}

// The derivative of y * logistic(u), where `growth` is y times that of u.
FORMULA real times_logistic_slope(real u, real growth) {
    const real odds = exp(-u);
    const real logistic = 1 / (1 + odds);
    const real its_slope = odds * logistic * logistic;  // NaN where the odds are infinite.
    return logistic + (its_slope > 0 ? growth * its_slope : 0);
}

// Twice the argument of tanh in GELU, whose cubic term counts `cubic` times.
FORMULA real gelu_argument(real y, real cubic) {
    return y * fma(y * y, cubic * CONSTANT(0.07135481627260025), CONSTANT(1.5957691216057308));
}

FORMULA real normal_distribution(real y) { return erfc(y * CONSTANT(-0.7071067811865476)) / 2; }

// With this e, tanh(log(1 + exp(y))) is n / (n + 2) for n = e * (e + 2). From 21 on it is 1.
FORMULA real mish_exponential(real y) { return exp(at_most(y, CONSTANT(21.0))); }

FORMULA real hard_gate(real y, real alpha, real beta) {
    return within(fma(alpha, y, beta), CONSTANT(0.0), CONSTANT(1.0));
}

// A power that overflows may come back into range with its factor.
FORMULA real scaled_power(real y, real alpha, real beta) {
    const real power = pow(y, beta);
    if (fabs(power) != INFINITY) return alpha * power;
    const real root = pow(fabs(y), beta / 2);
    return alpha * root * (power < 0 ? -root : root);
}

FORMULA real activated(int kind, real y, real alpha, real beta) {
    switch (kind) {
        case step_relu: return y <= 0 ? 0 : y;
        case step_leaky_relu: return y <= 0 ? y * alpha : y;
        case step_clip: return at_most(y <= alpha ? alpha : y, beta);
        case step_elu: return y > 0 ? y : alpha * expm1(y);
        case step_swish: return times_logistic(y, -alpha * y);
        case step_gelu_tanh: return times_logistic(y, gelu_argument(-y, CONSTANT(1.0)));
        case step_gelu_erf: return gated(y, normal_distribution(y));
        case step_mish: {
            const real e = mish_exponential(y);
            const real n = e * (e + 2);
            return gated(y, n / (n + 2));
        }
        case step_hardswish: return gated(y, hard_gate(y, alpha, beta));
        case step_tanh: return tanh(y);
        case step_logistic: return times_logistic(CONSTANT(1.0), -y);
        case step_hardsigmoid: return hard_gate(y, alpha, beta);
        case step_soft_relu: return (alpha * y > 0 ? y : 0) + log1p(exp(-fabs(alpha * y))) / alpha;
        case step_exp: return exp(y);
        case step_log: return log(y);
        case step_pow: return is_nan(y) ? y : scaled_power(y, alpha, beta);
        case step_sqrt: return sqrt(y);
        case step_square: return y * y;
        case step_abs: return fabs(y);
        case step_linear: return fma(alpha, y, beta);
        case step_round: return rint(y);
        default: return y;
    }
}

FORMULA real slope_of_smooth(int kind, real y, real alpha, real beta) {
    switch (kind) {
        case step_elu: return y > 0 ? 1 : alpha * exp(y);
        case step_swish: return times_logistic_slope(alpha * y, alpha * y);
        case step_gelu_tanh:
            return times_logistic_slope(gelu_argument(y, CONSTANT(1.0)),
                                        gelu_argument(y, CONSTANT(3.0)));
        case step_gelu_erf:
            return normal_distribution(y) +
                   gated(y, exp(y * y / -2) * CONSTANT(0.3989422804014327));
        case step_mish: {
            const real e = mish_exponential(y);
            const real n = e * (e + 2);
            const real inverse = 1 / (n + 2);
            const real gate_slope = 4 * e * (e + 1) * inverse * inverse;
            return n * inverse + gated(at_most(y, CONSTANT(21.0)), gate_slope);
        }
        default: {
            const real gate = hard_gate(y, alpha, beta);
            return gate == 0 || gate == 1 ? gate : fma(alpha, y, gate);
        }
    }
}

// For a rectifier. The gradient of a blocked value is zero, even if it was not finite.
FORMULA bool is_blocked(int kind, real y, real alpha, real limit) {
    return kind == step_clip ? (y <= alpha) | (y > limit) : y <= 0;
}
FORMULA real blocked_gradient(int kind, real g, real alpha) {
    return kind == step_leaky_relu ? g * alpha : 0;
}

// The gradient of an activation's input y, from that of its output.
FORMULA real gradient_through(int kind, real g, real y, real alpha, real beta, real limit) {
    if (kind > step_clip) return g * slope_of_smooth(kind, y, alpha, beta);
    return is_blocked(kind, y, alpha, limit) ? blocked_gradient(kind, g, alpha) : g;
}

// For step_hold, the result is what to hold.
FORMULA real combined(int kind, real y, real operand, real held, real alpha, real beta) {
    switch (kind) {
        case step_add: return y + operand;
        case step_subtract: return y - operand;
        case step_multiply: return y * operand;
        case step_divide: return exact_quotient(y, operand);
        case step_max: return is_nan(operand) ? operand : at_least(y, operand);
        case step_min: return is_nan(operand) ? operand : at_most(y, operand);
        case step_at_least: return y >= operand ? CONSTANT(1.0) : 0;
        case step_above: return y > operand ? CONSTANT(1.0) : 0;
        case step_at_most: return y <= operand ? CONSTANT(1.0) : 0;
        case step_below: return y < operand ? CONSTANT(1.0) : 0;
        case step_equal: return y == operand ? CONSTANT(1.0) : 0;
        case step_unequal: return y != operand ? CONSTANT(1.0) : 0;
        case step_prelu: return activated(step_leaky_relu, y, operand, beta);
        case step_accumulate: return fma(alpha, operand - beta, y);
        case step_scale: return y * (alpha + operand);
        case step_select: return operand != 0 ? y : held;
        case step_blank: return operand != 0 ? y : 0;
        default: return operand;
    }
}

// A channel's scale, from its largest magnitude.
FORMULA real scale_for(real size, struct Quantization q) {
    return at_least(exact_quotient(at_most(size, (real)q.upper_bound), (real)q.largest),
                    (real)q.smallest_scale);
}
