// The arithmetic on each row, in f32. These are plain loops, vectorized by the compiler.
#include <cfloat>

#include "cpu/kernels/moments.hpp"
#include "cpu/kernels/tables.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

// Sums lose digits as their center strays from the mean, so a row is summed again if the two are
// too many standard deviations apart. The limit is looser for a center of zero, because the error
// that the mean is allowed grows with its size.
constexpr float far_from_zero = 2;
constexpr float far_from_center = 0.5F;

RowFindings from_moments(const RowOptions &options, RowValues &v, dim_t rows, bool moves_centers) {
    const float per_element = 1 / options.length;
    const float epsilon = options.epsilon;
    const int32_t may_move = moves_centers ? 1 : 0;
    int32_t findings = 0;
#pragma omp simd reduction(| : findings)
    for (dim_t i = 0; i < rows; ++i) {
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
        const bool is_far =
            (may_move & (excess != 0) & (excess * excess >= far * far * variance)) != 0;
        v.half_center[i] = (is_far ? center + excess : center) / 2;
        const bool in_range = (variance + epsilon >= static_cast<float>(smallest_safe_variance)) &
                              (v.second[i] + epsilon <= FLT_MAX);
        v.is_out_of_range[i] = in_range ? 0 : 1;
        findings |= (is_far ? 1 : 0) | (in_range ? 0 : 2);
    }
    return {(findings & 1) != 0, (findings & 2) != 0};
}

void from_statistics(const RowOptions &options, RowValues &v, dim_t rows) {
    const float epsilon = options.epsilon;
    if (!options.has_inv_std) {
#pragma omp simd
        for (dim_t i = 0; i < rows; ++i) v.inv_std[i] = inverse_sd(v.variance[i], epsilon, false);
    }
#pragma omp simd
    for (dim_t i = 0; i < rows; ++i) {
        v.coefficients.origin[i] = v.mean[i] / -2;
        v.coefficients.gain[i] = 2 * v.inv_std[i];
        v.coefficients.offset[i] = 0;
    }
#pragma omp simd
    for (dim_t i = 0; i < max_lanes; ++i)
        v.inv_std[rows + i] = v.coefficients.origin[rows + i] = v.coefficients.gain[rows + i] =
            v.coefficients.offset[rows + i] = 0;
}

RowFindings from_gradients(const RowOptions &options, RowValues &v, dim_t rows) {
    const float per_element = 1 / options.length;
    const float mean_weight = options.about_zero ? 0 : per_element;
    int32_t findings = 0;
#pragma omp simd reduction(| : findings)
    for (dim_t i = 0; i < rows; ++i) {
        const float offset = -v.first[i] * mean_weight;
        const float unit_gain = v.coefficients.gain[i];
        const float slope = -(v.second[i] * per_element * unit_gain) * unit_gain;
        v.coefficients.gain[i] = v.inv_std[i];
        v.coefficients.offset[i] = offset;
        v.coefficients.slope[i] = slope;
        const bool may_underflow =
            (v.inv_std[i] * v.inv_std[i] > 1 / static_cast<float>(smallest_safe_variance)) |
            are_faint(v.first[i], v.second[i], options.length);
        const bool is_finite = __builtin_fabsf(offset) + __builtin_fabsf(slope) <= FLT_MAX;
        v.is_out_of_range[i] = (is_finite & !may_underflow) ? 0 : 1;
        findings |= v.is_out_of_range[i];
    }
    return {false, findings != 0};
}

}  // namespace

const RowMath row_math{from_moments, from_statistics, from_gradients};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
