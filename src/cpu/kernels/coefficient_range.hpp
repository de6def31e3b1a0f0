// Keeps a channel's coefficients within f32 where its results are. A product such as scale * r can
// leave that range at either end, and then a power of two moves from the gain into the weight.
// Kernels include this file, so it has internal linkage.
#pragma once

#include <cfloat>

#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

// Whether f32 holds the value with all its digits.
static inline bool fits_f32(double value) {
    const double size = __builtin_fabs(value);
    return (size <= FLT_MAX) & ((size >= FLT_MIN) | (size == 0));
}

// The nearest `power` for which value * 2^power has an exponent within `room` of zero.
static inline int power_within(int power, double value, int room) {
    if (value == 0 || !__builtin_isfinite(value)) return power;
    const int exponent = __builtin_ilogb(value);
    return static_cast<int>(larger(smaller(power, room - exponent), -room - exponent));
}

// The weight is a factor of src here. If the mean leaves it too little room, every result but that
// of the mean itself overflows, so the gain may stop at the largest number.
static inline Coefficients<double> forward_in_f32(const Coefficients<double> &f) {
    if (fits_f32(f.gain) || !__builtin_isfinite(f.gain)) return f;
    int power = power_within(-power_within(0, f.gain, 125), f.weight, 126);
    if (power > 0 && __builtin_fabs(f.origin) >= 1)
        power = static_cast<int>(larger(power_within(power, f.origin, 125), 0));
    const double factor = __builtin_ldexp(1, power);
    const double gain = __builtin_fmax(__builtin_fmin(f.gain / factor, FLT_MAX), -FLT_MAX);
    return {f.origin * factor, gain, f.offset, 0, f.weight * factor};
}

// Where they cannot all fit, the later ones matter more.
static inline Coefficients<double> backward_in_f32(const Coefficients<double> &f) {
    if (fits_f32(f.gain) && fits_f32(f.offset) && fits_f32(f.slope) && fits_f32(f.weight)) return f;
    int power = power_within(power_within(0, f.offset, 100), f.slope, 100);
    power = power_within(-power_within(-power, f.gain, 125), f.weight, 126);
    const double factor = __builtin_ldexp(1, power);
    return {f.origin, f.gain / factor, f.offset * factor, f.slope * factor, f.weight * factor};
}

template <class Real>
[[gnu::always_inline]] static inline void set_coefficients(const CoefficientArrays &to, dim_t c,
                                                           const Coefficients<double> &f,
                                                           bool backward) {
    static_cast<Real *>(to.origin.data)[c] = static_cast<Real>(f.origin);
    static_cast<Real *>(to.gain.data)[c] = static_cast<Real>(f.gain);
    static_cast<Real *>(to.offset.data)[c] = static_cast<Real>(f.offset);
    if (backward) static_cast<Real *>(to.slope.data)[c] = static_cast<Real>(f.slope);
    static_cast<Real *>(to.weight.data)[c] = static_cast<Real>(f.weight);
}

}  // namespace bnorm::impl::cpu
