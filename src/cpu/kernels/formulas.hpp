// The arithmetic on each element, for packs in the vector kernels and doubles in the reference.
#pragma once

#include "common/activation.hpp"

// Even in a flattened kernel GCC 12 leaves some of these as calls, which pass packs through memory.
#define BNORM_FORMULA [[gnu::always_inline]] inline

namespace bnorm::impl::cpu {

// The operations on doubles. Those on packs are found through their argument's namespace.
static constexpr double multiply_add(double a, double b, double c) { return a * b + c; }
static constexpr double replace_up_to(double y, double low, double replacement) {
    return y <= low ? replacement : y;
}
static constexpr double zero_nonpositive(double y) { return replace_up_to(y, 0, 0); }
static constexpr double cap(double y, double high) { return y > high ? high : y; }

// One channel's entries of Coefficients, with r = 1 / sqrt(variance + epsilon):
//
//            forward                             backward
//   origin   -mean / 2                           -mean / 2
//   gain     2 * scale * r                       scale * r
//   offset   shift, and what Real cut off mean   -average(g)
//   slope                                        -2 * r * r * average(g * (src - mean))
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
BNORM_FORMULA Value half_deviation(const Value &src, const Value &origin) {
    return multiply_add(src, 0.5F, origin);
}

template <class Value>
BNORM_FORMULA Value normalize(const Value &src, const Factors<Value> &f) {
    return multiply_add(half_deviation(src, f.origin), f.gain, f.offset);
}

// An activation, with its constants in the type of the arithmetic.
template <class Value>
struct Epilogue {
    Activation::Kind kind;
    Value slope;
    Value low;
    Value high;
    Value limit;
};

template <class Value>
BNORM_FORMULA Value activate(const Value &y, const Epilogue<Value> &e) {
    if (e.kind == Activation::Kind::relu) return zero_nonpositive(y);
    if (e.kind == Activation::Kind::leaky_relu) return replace_up_to(y, e.low, y * e.slope);
    if (e.kind == Activation::Kind::clip) return cap(replace_up_to(y, e.low, e.low), e.high);
    return y;
}

// The gain comes last, so a gradient that is the same everywhere cancels exactly.
template <class Value>
BNORM_FORMULA Value src_gradient(const Value &g, const Value &src, const Factors<Value> &f) {
    return multiply_add(half_deviation(src, f.origin), f.slope, g + f.offset) * f.gain;
}

template <class Value>
BNORM_FORMULA Value frozen_src_gradient(const Value &g, const Factors<Value> &f) {
    return g * f.gain;
}

}  // namespace bnorm::impl::cpu
