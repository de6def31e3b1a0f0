// How the row kernels add up the lanes of rows, and the terms of the parameters' gradients.
#pragma once

#include "cpu/kernels/row_actions.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

inline constexpr int width = vector_lanes<float>;

// Those of one row, before their lanes are added up.
struct RowSums {
    StoredVector<float> first;
    StoredVector<float> second;
};

HWY_INLINE RowSums operator+(const RowSums &a, const RowSums &b) {
    return {hn::Add(a.first, b.first), hn::Add(a.second, b.second)};
}

// The sums of neighbouring lanes, those of `low` first.
HWY_INLINE Vector add_neighbours(Vector low, Vector high) {
    return hn::Add(hn::ConcatEven(FloatTag(), high, low), hn::ConcatOdd(FloatTag(), high, low));
}

// Adds up the lanes of a vector for each row, as a tree of neighbours. Doing so for one row at a
// time would cost a short row more than its data.
BNORM_KERNEL inline void add_up_lanes(float *values, dim_t rows, float *totals) {
    const FloatTag tag;
    const auto pairs_at = [&](dim_t i) BNORM_INLINE {
        return add_neighbours(hn::LoadU(tag, values + i), hn::LoadU(tag, values + i + width));
    };
    dim_t left = width;
    for (; left >= 4; left /= 4) {
        float *to = left == 4 ? totals : values;
        for (dim_t i = 0; 4 * i < rows * left; i += width)
            hn::StoreU(add_neighbours(pairs_at(4 * i), pairs_at(4 * i + 2 * width)), tag, to + i);
    }
    for (dim_t i = 0; left == 2 && i < rows; i += width)
        hn::StoreU(pairs_at(2 * i), tag, totals + i);
}

// The same tree, for one row.
HWY_INLINE float add_up_lanes(Vector sums) {
#pragma GCC unroll 4
    for (int left = width; left > 1; left /= 2) sums = add_neighbours(sums, sums);
    return hn::GetLane(sums);
}

// Kahan's summation, for sums that have no digits to spare. An infinite sum has lost nothing.
HWY_INLINE void add_compensated(Vector &sum, Vector &lost, Vector value) {
    const Vector term = hn::Add(value, lost);
    const Vector total = hn::Add(sum, term);
    lost = hn::IfThenElseZero(hn::Lt(hn::Abs(total), hn::Inf(FloatTag())),
                              hn::Sub(term, hn::Sub(total, sum)));
    sum = total;
}

// So many terms of a parameter's gradient are added in f32 before they move to f64.
inline constexpr dim_t terms_per_flush = 32;

// If a lane's sum overflowed, it is replaced by a second sum whose terms were multiplied by this. A
// lane with an infinite or NaN term keeps that result.
inline constexpr float overflow_scale = 0x1p-40F;

template <Order order>
BNORM_KERNEL void flush_either(const Floats &sums, const Floats &scaled_sums, double *totals) {
    double plain[lanes] = {};
    double scaled[lanes] = {};
    add_to_totals<order>(sums, plain);
    add_to_totals<order>(scaled_sums, scaled);
#pragma omp simd
    for (int i = 0; i < lanes; ++i)
        totals[i] += plain[i] * 0 == 0 ? plain[i] : scaled[i] * (1 / double{overflow_scale});
}

// Adds `term(i)` for a range of i to the totals of each lane.
template <Order order, class TermOf>
HWY_INLINE void add_parameter_terms(Range range, const TermOf &term, double *shift, double *scale) {
    LaneSums<float> sums = LaneSums<float>::zero();
    for (dim_t i = range.begin; i < range.end; ++i) sums.add(term(i));
    if (hn::AllTrue(FloatTag(), hn::IsFinite(sum_of_vectors(sums.first + sums.second))))
        return sums.template flush<order>(shift, scale);

    LaneSums<float> scaled = LaneSums<float>::zero();
    for (dim_t i = range.begin; i < range.end; ++i) {
        const Term<float> own = term(i);
        scaled.add(Term<float>{own.weight * broadcast(overflow_scale), own.deviation});
    }
    flush_either<order>(Floats(sums.first), Floats(scaled.first), shift);
    flush_either<order>(Floats(sums.second), Floats(scaled.second), scale);
}

}  // namespace
}  // namespace bnorm::impl::cpu::BNORM_TARGET
