// The arithmetic on each element, for packs in the vector kernels and doubles in the reference.
#pragma once

#include "common/activation.hpp"

namespace bnorm::impl::cpu {

// The operations on doubles. Those on packs are found through their argument's namespace.
static constexpr double multiply_add(double a, double b, double c) { return a * b + c; }
static constexpr double replace_nonpositive(double y, double replacement) {
    return y <= 0 ? replacement : y;
}
static constexpr double zero_nonpositive(double y) { return replace_nonpositive(y, 0); }

// One channel's entries of Coefficients, with r = 1 / sqrt(variance + epsilon):
//
//            forward                            backward
//   origin   -mean / 2                          -mean / 2
//   gain     2 * scale * r                      scale * r
//   offset   shift, and what f32 cut off mean   -average(g)
//   slope                                       -2 * r * r * average(g * (src - mean))
template <class Value>
struct Factors {
    Value origin;
    Value gain;
    Value offset;
    Value slope;
};

// Subtracting the mean first keeps the digits that `src * a + b` loses when the mean is large.
// Halving is exact, shares the instruction, and keeps any difference of finite values finite.
template <class Value>
Value half_deviation(const Value &src, const Factors<Value> &f) {
    return multiply_add(src, 0.5F, f.origin);
}

template <class Value>
Value normalize(const Value &src, const Factors<Value> &f) {
    return multiply_add(half_deviation(src, f), f.gain, f.offset);
}

template <class Value>
Value activate(const Value &y, Activation activation) {
    if (activation.kind == Activation::Kind::relu) return zero_nonpositive(y);
    if (activation.kind == Activation::Kind::leaky_relu) {
        return replace_nonpositive(y, y * activation.slope);
    }
    return y;
}

// The gain comes last, so a gradient that is the same everywhere cancels exactly.
template <class Value>
Value src_gradient(const Value &g, const Value &src, const Factors<Value> &f) {
    return multiply_add(half_deviation(src, f), f.slope, g + f.offset) * f.gain;
}

template <class Value>
Value frozen_src_gradient(const Value &g, const Factors<Value> &f) {
    return g * f.gain;
}

}  // namespace bnorm::impl::cpu
