// The kernels for rows that are so short that they share a vector.
#pragma once

#include "cpu/kernels/row_sums.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

// Walks the batch as one long row, whose scale and shift repeat in each pack.
template <class Format>
class NarrowRows {
public:
    template <class Action>
    BNORM_KERNEL static void sum(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        const NarrowRows rows(batch);
        // The first level of the tree is added here, and for rows of two it is the last.
        const dim_t stride = batch.src.stride / 2;
        float *const first = stride == 1 ? values.first : batch.room[0];
        float *const second = stride == 1 ? values.*Action::second : batch.room[1];
        const auto store_pairs = [](const Floats &pack, float *to) BNORM_INLINE {
            unrolled<vectors<float> / 2>([&](int k) BNORM_INLINE {
                const Vector pairs = is_linear ? add_neighbours(pack[2 * k], pack[2 * k + 1])
                                               : hn::Add(pack[2 * k], pack[2 * k + 1]);
                hn::StoreU(pairs, FloatTag(), to + k * width);
            });
        };
        for (dim_t i = 0; 2 * i < rows.elements_; i += lanes / 2) {
            const Term<float> term = Action(batch, values, rows.of(2 * i))(rows.place(2 * i));
            if (Action::has_first) store_pairs(term.weight, first + i);
            store_pairs(term.weight * term.deviation, second + i);
        }
        add_up_rows<Action>(given, stride, values);
    }

    BNORM_KERNEL static void sum_parameters(const RowBatch &given, const RowValues &values,
                                            double *shift, double *scale) {
        const RowBatch batch = given;
        const NarrowRows rows(batch);
        const dim_t packs = divide_up(rows.elements_, lanes);
        double totals[2][lanes] = {};
        const auto term = [&](dim_t pack) BNORM_INLINE {
            return ParameterGradients(values, rows.of(pack * lanes))(rows.place(pack * lanes));
        };
        for (dim_t first = 0; first < packs; first += terms_per_flush)
            add_parameter_terms<Format::order>({first, smaller(first + terms_per_flush, packs)},
                                               term, totals[0], totals[1]);
        for (int lane = 0; lane < lanes; ++lane) {
            shift[lane & (batch.src.stride - 1)] += totals[0][lane];
            scale[lane & (batch.src.stride - 1)] += totals[1][lane];
        }
    }

    template <class Action>
    BNORM_KERNEL static void apply(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        const NarrowRows rows(batch);
        for (dim_t i = 0; i < rows.elements_; i += lanes)
            Action(batch, values, rows.of(i))(rows.place(i));
    }

    static bool can_stream(const RowBatch &batch) { return is_on_vectors(batch.result.data); }

    static void arrange_values(const float *values, dim_t length, float *arranged) {
        const dim_t stride = 2 * floor_power_of_two(length - 1);
        float row[width] = {};
        for (dim_t i = 0; i < length; ++i) row[i] = values[i];
        for (dim_t i = 0; i < lanes; ++i) arranged[i] = row[i & (stride - 1)];
        F32::store(arrange<Format::order>(F32::load(arranged, Whole())), arranged, Whole());
    }

    static constexpr bool arranges = true;
    static constexpr bool is_wide = false;

private:
    // Otherwise two vectors hold the even and the odd elements of the same rows.
    static constexpr bool is_linear = Format::order == Order::linear;

    BNORM_INLINE explicit NarrowRows(const RowBatch &batch)
        : start_(batch, 0),
          elements_(batch.rows * batch.src.stride),
          shift_(__builtin_ctzll(batch.src.stride)),
          row_of_lane_(hn::BitCast(
              FloatTag(),
              hn::ShiftRightSame(hn::Iota(TagOf<int32_t>(), 0), is_linear ? shift_ : shift_ - 1))) {
        for (dim_t lane = 0; lane < lanes; lane += batch.src.stride)
            real_lanes_ |= first_bits(static_cast<int>(batch.length)) << lane;
    }

    struct Of {
        BNORM_INLINE Floats operator()(const float *by_row) const {
            const auto indices = hn::IndicesFromVec(
                FloatTag(), hn::BitCast(TagOf<int32_t>(), Vector(rows.row_of_lane_)));
            return make_pack<float>([&](int k) BNORM_INLINE {
                return hn::TableLookupLanes(
                    hn::LoadU(FloatTag(), by_row + ((index + (is_linear ? k : k / 2 * 2) * width) >>
                                                    rows.shift_)),
                    indices);
            });
        }

        const NarrowRows &rows;
        dim_t index;
    };

    BNORM_INLINE Of of(dim_t index) const { return {*this, index}; }

    BNORM_INLINE Place<Format, Whole, true> place(dim_t index) const {
        return {start_, index, 0, Whole(), real_lanes_};
    }

    Cursor<Format> start_;
    dim_t elements_;
    int shift_;
    StoredVector<float> row_of_lane_;  // As the bits of integers.
    Bits real_lanes_ = 0;
};

}  // namespace
}  // namespace bnorm::impl::cpu::BNORM_TARGET
