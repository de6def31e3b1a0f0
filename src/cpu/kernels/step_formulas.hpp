// The steps' formulas for one target, and a way to make their kind a constant.
#pragma once

#include "cpu/kernels/elementary.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

#define FORMULA           \
    template <class real> \
    BNORM_FORMULA
#define CONSTANT(value) static_cast<real>(value)
FORMULA real exact_quotient(real a, real b) { return a / b; }
#include "common/norm/step_formulas.h"

template <int kind>
struct Kind {
    static constexpr int value = kind;
};

// Calls `loop(Kind<kind>())`, if the kind is in the range.
template <int begin, int end, class Loop>
BNORM_FORMULA void with_constant(int kind, const Loop &loop) {
    if constexpr (begin < end) {
        if (kind == begin) return loop(Kind<begin>());
        with_constant<begin + 1, end>(kind, loop);
    }
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
