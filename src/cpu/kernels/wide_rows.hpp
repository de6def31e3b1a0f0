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
        const auto band_from = [&](dim_t row, dim_t i, dim_t end) BNORM_INLINE {
            const Action action(batch, values, Of{row});
            const Cursor<Format> cursor(batch, row);
            const Term<float> term = action(place(cursor, i, Whole()));
            LaneSums<float> sums{term.weight, term.weight * term.deviation};
            for (i += lanes; i < end; i += lanes) sums.add(action(place(cursor, i, Whole())));
            return sums;
        };
        const auto keep_sums = [&](dim_t row, Vector first, Vector second) BNORM_INLINE {
            if (Action::has_first) hn::StoreU(first, FloatTag(), batch.room[0] + row * width);
            hn::StoreU(second, FloatTag(), batch.room[1] + row * width);
        };

        if (whole > band * lanes) {
            for (dim_t row = 0; row < batch.rows; ++row) {
                Vector first = hn::Zero(FloatTag());
                Vector second = first;
                Vector first_lost = first;
                Vector second_lost = first;
                for (dim_t i = 0; i < whole; i += band * lanes) {
                    const LaneSums<float> sums =
                        band_from(row, i, smaller(i + band * lanes, whole));
                    add_compensated(first, first_lost, sum_of_vectors(sums.first));
                    add_compensated(second, second_lost, sum_of_vectors(sums.second));
                }
                keep_sums(row, first, second);
            }
        } else if (whole > 0) {
            for (dim_t row = 0; row < batch.rows; ++row) {
                const LaneSums<float> sums = band_from(row, 0, whole);
                keep_sums(row, sum_of_vectors(sums.first), sum_of_vectors(sums.second));
            }
        }
        const auto rest = static_cast<int>(batch.length - whole);
        for (dim_t row = 0; rest > 0 && row < batch.rows; ++row) {
            const Term<float> term =
                Action(batch, values, Of{row})(place({batch, row}, whole, rest));
            const auto with_whole = [&](const float *room, const Floats &own) BNORM_INLINE {
                return whole > 0
                           ? hn::Add(hn::LoadU(FloatTag(), room + row * width), sum_of_vectors(own))
                           : sum_of_vectors(own);
            };
            keep_sums(row, with_whole(batch.room[0], term.weight),
                      with_whole(batch.room[1], term.weight * term.deviation));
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

private:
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
