// The arithmetic on a channel's statistics. Kernels include this file, so it has internal linkage.
#pragma once

namespace bnorm::impl::cpu {

// Below this a variance is made of squares that f32 holds only as denormals, or not at all.
constexpr double smallest_safe_variance = 1e-30;

static inline float magnitude(float value) { return __builtin_fabsf(value); }
static inline double magnitude(double value) { return __builtin_fabs(value); }

// Whether a backward pass has gradients so small that f32 may have lost their products with the
// deviations. Its sums are over `count` elements. Gradients that are all zero are common, and lose
// nothing.
template <class Real>
static inline bool are_faint(Real first, Real second, Real count) {
    const Real size = magnitude(first) + magnitude(second);
    return (size > 0) & (size < static_cast<Real>(1e-20) * count);
}

// The sums of d and of d * d, where d is a value's distance above some center.
struct Moments {
    double first;
    double second;
};

// The same sums of `count` values, about a center that is `step` lower.
static constexpr Moments moved_by(double step, Moments sums, double count) {
    const double first = sums.first + count * step;
    return {first, sums.second + step * (sums.first + first)};
}

// Whether a stored variance has left the range of its type.
template <class Real>
static inline bool is_lost(Real variance, Real epsilon, Real smallest) {
    return (variance == __builtin_inff()) | ((variance >= 0) & (variance + epsilon < smallest));
}

// The factor of a batch's variance in the running statistics.
static constexpr double variance_correction(double count, bool unbiased) {
    return unbiased && count > 1 ? count / (count - 1) : 1;
}

static inline float square_root(float value) { return __builtin_sqrtf(value); }
static inline double square_root(double value) { return __builtin_sqrt(value); }

// A batch without any spread has nothing to scale, even if epsilon is 0.
template <class Real>
static inline Real inverse_sd(Real variance, Real epsilon, bool given) {
    const Real inverse = 1 / square_root(variance + epsilon);
    return variance + epsilon == 0 && !given ? 0 : inverse;
}

}  // namespace bnorm::impl::cpu
