// The arithmetic on each row, in f32. These are plain loops, vectorized by the compiler.
#include <cfloat>

#include "cpu/kernels/row_moments.hpp"
#include "cpu/kernels/tables.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

RowFindings from_moments(const RowOptions &options, RowValues &v, dim_t rows, bool moves_centers) {
    const float per_element = 1 / options.length;
    const float epsilon = options.epsilon;
    const int32_t may_move = moves_centers ? 1 : 0;
    int32_t findings = 0;
#pragma omp simd reduction(| : findings)
    for (dim_t i = 0; i < rows; ++i) findings |= finish_row(v, i, per_element, epsilon, may_move);
    return {(findings & center_is_far) != 0, (findings & row_is_out_of_range) != 0};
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
