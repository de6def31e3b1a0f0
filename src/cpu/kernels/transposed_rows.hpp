// The kernels for rows that are too short to fill packs. They take a transposed copy in f32, in
// which each row has a lane of its own.
#pragma once

#include "cpu/kernels/row_sums.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

class TransposedRows {
public:
    template <class Action>
    BNORM_KERNEL static void sum(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        for (dim_t row = 0; row < batch.rows; row += lanes) {
            const Action action(batch, values, Of{row});
            const Term<float> term = action(Across(batch, row, 0));
            LaneSums<float> sums{term.weight, term.weight * term.deviation};
            for (dim_t i = 1; i < batch.length; ++i) sums.add(action(Across(batch, row, i)));
            if (Action::has_first) F32::store(sums.first, values.first + row, Whole());
            F32::store(sums.second, values.*Action::second + row, Whole());
        }
    }

    BNORM_KERNEL static void sum_parameters(const RowBatch &given, const RowValues &values,
                                            double *shift, double *scale) {
        const RowBatch batch = given;
        static_assert(max_batch_rows <= terms_per_flush * lanes);
        for (dim_t i = 0; i < batch.length; ++i) {
            const auto term = [&](dim_t pack) BNORM_INLINE {
                const dim_t row = pack * lanes;
                Term<float> own = ParameterGradients(values, Of{row})(Across(batch, row, i));
                // A step may have made anything of the zeros after the last row.
                if (row + lanes > batch.rows)
                    own.weight = keep<Order::linear>(
                        own.weight, first_bits(static_cast<int>(batch.rows - row)));
                return own;
            };
            double totals[2][lanes] = {};
            add_parameter_terms<Order::linear>({0, divide_up(batch.rows, lanes)}, term, totals[0],
                                               totals[1]);
            for (int lane = 0; lane < lanes; ++lane) {
                shift[i] += totals[0][lane];
                scale[i] += totals[1][lane];
            }
        }
    }

    template <class Action>
    BNORM_KERNEL static void apply(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        for (dim_t row = 0; row < batch.rows; row += lanes) {
            const Action action(batch, values, Of{row});
            for (dim_t i = 0; i < batch.length; ++i) action(Across(batch, row, i));
        }
    }

private:
    struct Of {
        BNORM_INLINE Floats operator()(const float *by_row) const {
            return F32::load(by_row + row, Whole());
        }
        dim_t row;
    };

    // One position of a pack of rows.
    struct Across : Place<F32, Whole, false> {
        BNORM_INLINE Across(const RowBatch &batch, dim_t first_row, dim_t i)
            : Place{{batch, 0}, i * transposed_stride(batch.rows) + first_row, i, Whole(), 0} {}

        BNORM_INLINE Floats scale() const { return broadcast(row.scale[position]); }
        BNORM_INLINE Floats shift() const { return broadcast(row.shift[position]); }
    };
};

}  // namespace
}  // namespace bnorm::impl::cpu::BNORM_TARGET
