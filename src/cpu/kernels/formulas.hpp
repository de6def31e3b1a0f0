// The arithmetic on each element, for packs in the vector kernels and doubles in the reference.
#pragma once

#include "cpu/kernels/interface.hpp"

// Even in a flattened kernel GCC 12 leaves some of these as calls, which pass packs through memory.
#define BNORM_FORMULA [[gnu::always_inline]] inline

namespace bnorm::impl::cpu {

// The operation on doubles. That on packs is found through its argument's namespace.
static constexpr double multiply_add(double a, double b, double c) { return a * b + c; }

// Subtracting the mean first keeps the digits that `src * a + b` loses when the mean is large.
// Halving is exact, shares the instruction, and keeps any difference of finite values finite.
template <class Value>
BNORM_FORMULA Value half_deviation(const Value &src, const Value &origin) {
    return multiply_add(src, 0.5F, origin);
}

template <class Value>
BNORM_FORMULA Value normalize(const Value &src, const Coefficients<Value> &c) {
    return multiply_add(half_deviation(src, c.origin), c.gain, c.offset);
}

// The gain comes last, so a gradient that is the same everywhere cancels exactly.
template <class Value>
BNORM_FORMULA Value src_gradient(const Value &g, const Value &src, const Coefficients<Value> &c) {
    return multiply_add(half_deviation(src, c.origin), c.slope,
                        multiply_add(g, c.weight, c.offset)) *
           c.gain;
}

template <class Value>
BNORM_FORMULA Value frozen_src_gradient(const Value &g, const Coefficients<Value> &c) {
    return g * c.weight * c.gain;
}

}  // namespace bnorm::impl::cpu
