// The elementary functions that the steps' formulas call, under their names in OpenCL C.
//
// Those on floats have no branches, so the compiler vectorizes the loops that use them. Their
// errors are a few units in the last place, and results below 2e-38 become zero.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "cpu/kernels/formulas.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

#if defined(__FMA__) || defined(__aarch64__)
BNORM_FORMULA float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
BNORM_FORMULA double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
#else
BNORM_FORMULA float fma(float a, float b, float c) { return a * b + c; }
BNORM_FORMULA double fma(double a, double b, double c) { return a * b + c; }
#endif

BNORM_FORMULA double fabs(double x) { return __builtin_fabs(x); }
BNORM_FORMULA double sqrt(double x) { return __builtin_sqrt(x); }
BNORM_FORMULA double rint(double x) { return __builtin_rint(x); }
BNORM_FORMULA double pow(double x, double y) { return __builtin_pow(x, y); }
BNORM_FORMULA double exp(double x) { return __builtin_exp(x); }
BNORM_FORMULA double one_plus_exp(double x) { return 1 + exp(x); }
BNORM_FORMULA double expm1(double x) { return __builtin_expm1(x); }
BNORM_FORMULA double tanh(double x) { return __builtin_tanh(x); }
BNORM_FORMULA double log(double x) { return __builtin_log(x); }
BNORM_FORMULA double log1p(double x) { return __builtin_log1p(x); }
BNORM_FORMULA double erfc(double x) { return __builtin_erfc(x); }

BNORM_FORMULA float fabs(float x) { return __builtin_fabsf(x); }
BNORM_FORMULA float sqrt(float x) { return __builtin_sqrtf(x); }
BNORM_FORMULA float rint(float x) { return __builtin_rintf(x); }
// This one is a call for each value. A float's logarithm has too few digits to do without.
BNORM_FORMULA float pow(float x, float y) { return __builtin_powf(x, y); }

// The constant term comes first.
template <class... Higher>
BNORM_FORMULA float polynomial(float x, float first, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
        return first;
    } else {
        return fma(polynomial(x, higher...), x, first);
    }
}

constexpr float ln2 = 0.693147181F;

// At these ends, `half_power` is zero and infinite. They are variables because GCC makes a minimum
// with a constant into a comparison and a blend.
inline float exponent_range[] = {-87.5F, 89.5F};

// exp(x) is half_power * (2 + r * rest), and r is at most half of ln 2. The whole power of two
// would overflow before the result does.
struct Exponential {
    BNORM_FORMULA explicit Exponential(float x) {
        const auto [lowest, highest] = exponent_range;
        x = lowest > x ? lowest : x;
        x = highest < x ? highest : x;
        // This sum is rounded to a whole number, whose low bits are the field of the exponent.
        constexpr float rounder = 0x1.8p23F + 126;
        const float shifted = fma(x, 1.44269504F, rounder);
        const float n = shifted - rounder;
        half_power = __builtin_bit_cast(float, __builtin_bit_cast(uint32_t, shifted) << 23);
        // What the constant lacks of ln 2 moves r less than rounding has moved x.
        r = fma(n, -ln2, x);
        rest = polynomial(r, 2.0F, 0.999999962F, 0.333330864F, 0.0833344036F, 0.0167331607F,
                          0.00277650204F);
    }

    float half_power;
    float r;
    float rest;
};

BNORM_FORMULA float exp(float x) {
    const Exponential e(x);
    return e.half_power * fma(e.r, e.rest, 2.0F);
}

BNORM_FORMULA float one_plus_exp(float x) {
    const Exponential e(x);
    return fma(e.half_power, fma(e.r, e.rest, 2.0F), 1.0F);
}

// For x up to 0.
BNORM_FORMULA float expm1(float x) {
    const Exponential e(x);
    return fma(e.half_power, e.r * e.rest, fma(e.half_power, 2.0F, -1.0F));
}

BNORM_FORMULA float tanh(float x) {
    const float t = expm1(-2 * fabs(x));
    return __builtin_copysignf(t / (t + 2), x);
}

// x is 2^n * m with m near 1, and log(m) is 2 * atanh(s).
BNORM_FORMULA float log(float x) {
    const bool is_tiny = x < FLT_MIN;
    const auto bits = __builtin_bit_cast(uint32_t, is_tiny ? x * 0x1p24F : x);
    const int32_t exponent =
        static_cast<int32_t>(bits - __builtin_bit_cast(uint32_t, 0.70710678F)) >> 23;
    const float m = __builtin_bit_cast(float, bits - (static_cast<uint32_t>(exponent) << 23));
    const float n = static_cast<float>(exponent) - (is_tiny ? 24.0F : 0.0F);
    const float s = (m - 1) / (m + 1);
    const float series = polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
    const float result = fma(n, ln2, s * series);
    const float otherwise = x == 0 ? -INFINITY : x < 0 ? NAN : x;
    return ((x > 0) & (x < INFINITY)) ? result : otherwise;
}

// For x from 0 to 1. The quotient makes up for the rounding of the sum.
BNORM_FORMULA float log1p(float x) {
    const float sum = 1 + x;
    return sum == 1 ? x : log(sum) * (x / (sum - 1));
}

// The polynomial has the least relative error up to 10, past which the result is zero.
BNORM_FORMULA float erfc(float x) {
    const float t = 1 / fma(fabs(x), 0.375F, 1.0F);
    const float tail =
        exp(-x * x) * t *
        polynomial(t, 0.211614299F, 0.210635235F, 0.205419424F, 0.121077553F, 0.274761988F,
                   -0.23096763F, 0.433806016F, -0.288035881F, 0.0616890066F);
    return x < 0 ? 2 - tail : tail;
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
