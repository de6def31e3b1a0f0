// What the sums of a row give, in f32.
#pragma once

#include <cfloat>

#include "cpu/kernels/moments.hpp"
#include "cpu/kernels/row_interface.hpp"

namespace bnorm::impl::cpu {

enum : int32_t { center_is_far = 1, row_is_out_of_range = 2 };

// Finishes row `i`, and returns what it found. `per_element` is one over the row's length, and
// `may_move` is 1 if a center that is far may move to the mean.
template <class Values>
[[gnu::always_inline]] static inline int32_t finish_row(Values &v, dim_t i, float per_element,
                                                        float epsilon, int32_t may_move) {
    // Sums lose digits as their center strays from the mean, so a row is summed again if the two
    // are too many standard deviations apart. The limit is looser for a center of zero, because the
    // error that the mean is allowed grows with its size.
    constexpr float far_from_zero = 2;
    constexpr float far_from_center = 0.5F;

    const float center = 2 * v.half_center[i];
    const float excess = v.first[i] * per_element;
    const float spread = v.second[i] * per_element - excess * excess;
    const float variance = spread < 0 ? 0 : spread;
    const float r = inverse_sd(variance, epsilon, true);
    v.mean[i] = center + excess;
    v.variance[i] = variance;
    v.inv_std[i] = r;
    v.coefficients.origin[i] = center / -2;
    v.coefficients.gain[i] = 2 * r;
    v.coefficients.offset[i] = -excess * r;

    const float far = center == 0 ? far_from_zero : far_from_center;
    const bool is_far = (may_move & (excess != 0) & (excess * excess >= far * far * variance)) != 0;
    v.half_center[i] = (is_far ? center + excess : center) / 2;
    const bool in_range = (variance + epsilon >= static_cast<float>(smallest_safe_variance)) &
                          (v.second[i] + epsilon <= FLT_MAX);
    v.is_out_of_range[i] = in_range ? 0 : 1;
    return (is_far ? center_is_far : 0) | (in_range ? 0 : row_is_out_of_range);
}

}  // namespace bnorm::impl::cpu
