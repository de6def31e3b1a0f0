// The kernels for rows that take packs of their own.
#pragma once

#include "cpu/kernels/row_sums.hpp"
#include "cpu/simd/bytes.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

// Each kernel takes the whole packs of all rows, and then their partial ones. That leaves its loops
// nothing to test.
template <class Format>
struct WideRows {
    template <class Action>
    BNORM_KERNEL static void sum(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        const dim_t whole = whole_packs_in(batch.length) * lanes;
        const auto action_for = [&](dim_t row)
                                    BNORM_INLINE { return Action(batch, values, Of{row}); };
        const auto keep = [&](dim_t row, const RowSums &sums) BNORM_INLINE {
            if (Action::has_first) hn::StoreU(sums.first, FloatTag(), batch.room[0] + row * width);
            hn::StoreU(sums.second, FloatTag(), batch.room[1] + row * width);
        };
        const auto kept = [&](dim_t row) BNORM_INLINE {
            return RowSums{hn::LoadU(FloatTag(), batch.room[0] + row * width),
                           hn::LoadU(FloatTag(), batch.room[1] + row * width)};
        };

        if (whole > band * lanes) {
            for (dim_t row = 0; row < batch.rows; ++row)
                keep(row, sum_bands(action_for(row), {batch, row}, whole));
        } else if (whole > 0) {
            for (dim_t row = 0; row < batch.rows; ++row)
                keep(row, sum_band(action_for(row), {batch, row}, 0, whole));
        }
        for (dim_t row = 0; whole < batch.length && row < batch.rows; ++row) {
            const RowSums rest = sum_rest(action_for(row), {batch, row}, whole, batch.length);
            keep(row, whole > 0 ? kept(row) + rest : rest);
        }
        if (Action::has_first) add_up_lanes(given.room[0], batch.rows, values.first);
        add_up_lanes(given.room[1], batch.rows, values.*Action::second);
    }

    BNORM_KERNEL static void sum_parameters(const RowBatch &given, const RowValues &values,
                                            double *shift, double *scale) {
        const RowBatch batch = given;
        for (dim_t first = 0; first < batch.rows; first += terms_per_flush) {
            const Range rows{first, smaller(first + terms_per_flush, batch.rows)};
            for_each_pack(batch.length, [&](dim_t i, auto count) BNORM_INLINE {
                const auto term = [&](dim_t row) BNORM_INLINE {
                    return ParameterGradients(values, Of{row})(place({batch, row}, i, count));
                };
                add_parameter_terms<Format::order>(rows, term, shift + i, scale + i);
            });
        }
    }

    template <class Action>
    BNORM_KERNEL static void apply(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        const dim_t whole = whole_packs_in(batch.length) * lanes;
        const auto rest = static_cast<int>(batch.length - whole);
        for (dim_t row = 0; whole > 0 && row < batch.rows; ++row) {
            const Action action(batch, values, Of{batch.first_value + row});
            const Cursor<Format> cursor(batch, row);
            dim_t i = 0;
            do action(place(cursor, i, Whole()));
            while ((i += lanes) < whole);
        }
        for (dim_t row = 0; rest > 0 && row < batch.rows; ++row)
            Action(batch, values, Of{batch.first_value + row})(place({batch, row}, whole, rest));
    }

    // Magnitudes have the order of their bits, with NaN above all.
    template <class Value>
    BNORM_KERNEL static void measure(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        for (dim_t row = 0; row < batch.rows; ++row) {
            const Value value(batch, values, Of{batch.first_value + row});
            const Cursor<Format> cursor(batch, row);
            auto largest = hn::Zero(IntTag());
            for_each_pack(batch.length, [&](dim_t i, auto count) BNORM_INLINE {
                const Floats y =
                    place(cursor, i, count).only_elements(value(place(cursor, i, count)));
                unrolled<vectors<float>>([&](int k) BNORM_INLINE {
                    largest = hn::Max(largest, hn::BitCast(IntTag(), hn::Abs(y[k])));
                });
            });
            values.coefficients.weight[batch.first_value + row] =
                hn::GetLane(hn::BitCast(FloatTag(), hn::MaxOfLanes(IntTag(), largest)));
        }
    }

    // Streamed stores must start on vectors. A partial pack is not streamed, and would then wait
    // for its line, so there must be few of them.
    static bool can_stream(const RowBatch &batch) {
        const Rows &result = batch.result;
        return is_on_vectors(result.data, result.stride * sizeof(typename Format::Element)) &&
               (batch.length % lanes == 0 || batch.length > 32 * lanes);
    }

    BNORM_KERNEL static void arrange_values(const float *values, dim_t length, float *arranged) {
        for_each_pack(length, [&](dim_t i, auto count) BNORM_INLINE {
            F32::store(arrange<Format::order>(F32::load(values + i, count)), arranged + i, Whole());
        });
    }

    static constexpr bool arranges = Format::order != Order::linear;

    // The sums of some whole packs of a row, of all of them if there are many, and of a partial
    // one.
    template <class Action>
    BNORM_INLINE static RowSums sum_band(const Action &action, const Cursor<Format> &row, dim_t i,
                                         dim_t end) {
        const Term<float> term = action(place(row, i, Whole()));
        LaneSums<float> sums{term.weight, term.weight * term.deviation};
        for (i += lanes; i < end; i += lanes) sums.add(action(place(row, i, Whole())));
        return {sum_of_vectors(sums.first), sum_of_vectors(sums.second)};
    }

    template <class Action>
    BNORM_INLINE static RowSums sum_bands(const Action &action, const Cursor<Format> &row,
                                          dim_t whole) {
        Vector first = hn::Zero(FloatTag());
        Vector second = first;
        Vector first_lost = first;
        Vector second_lost = first;
        for (dim_t i = 0; i < whole; i += band * lanes) {
            const RowSums sums = sum_band(action, row, i, smaller(i + band * lanes, whole));
            add_compensated(first, first_lost, sums.first);
            add_compensated(second, second_lost, sums.second);
        }
        return {first, second};
    }

    template <class Action>
    BNORM_INLINE static RowSums sum_rest(const Action &action, const Cursor<Format> &row,
                                         dim_t whole, dim_t length) {
        const Term<float> term = action(place(row, whole, static_cast<int>(length - whole)));
        return {sum_of_vectors(term.weight), sum_of_vectors(term.weight * term.deviation)};
    }

    struct Of {
        BNORM_INLINE Floats operator()(const float *by_row) const { return broadcast(by_row[row]); }
        dim_t row;
    };

    BNORM_INLINE static Place<Format, Whole, false> place(const Cursor<Format> &row, dim_t i,
                                                          Whole count) {
        return {row, i, i, count, 0};
    }

    BNORM_INLINE static Place<Format, int, true> place(const Cursor<Format> &row, dim_t i,
                                                       int count) {
        return {row, i, i, count, first_bits(count)};
    }
};

}  // namespace
}  // namespace bnorm::impl::cpu::BNORM_TARGET
