// The forward pass of rows that are too few for a batch. Each goes from its sums to its result in
// registers, by the actions and in the order that a batch would take, and so with the same bits.
#pragma once

#include <type_traits>

#include "cpu/kernels/row_moments.hpp"
#include "cpu/kernels/wide_rows.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

// A pack of src, with the scale and the shift as the caller gave them. If they `are_plain`, there
// is a scale to which nothing is added, and both have the type of the data.
template <class Format, class Count, bool are_plain>
struct LonePlace {
    BNORM_INLINE Floats src() const { return Format::load(row.src + index, count); }
    BNORM_INLINE Floats shift() const { return given(row.shift); }
    BNORM_INLINE Floats scale() const {
        if (!are_plain && row.scale == nullptr) return broadcast(1.0F);
        const Floats values = given(row.scale);
        return !are_plain && form.adds_one ? values + broadcast(1.0F) : values;
    }

    BNORM_INLINE Floats given(const void *values) const {
        if (are_plain || hwy::IsSame<Format, F32>() || form.parameters_are_like_data)
            return Format::load(static_cast<const typename Format::Element *>(values) + index,
                                count);
        return arrange<Format::order>(F32::load(static_cast<const float *>(values) + index, count));
    }

    const LoneRowForm &form;
    const Cursor<Format> &row;
    dim_t index;
    Count count;
};

template <class Format>
struct LoneRows {
    [[gnu::hot]] BNORM_KERNEL static dim_t normalize(const LoneRowForm &given,
                                                     const LoneRowData &data) {
        const LoneRowForm form = given;
        RowBatch batch{};
        batch.length = form.length;
        batch.src = {data.src, form.src_stride, 0};
        batch.result = {data.result, form.result_stride, 0};
        batch.scale = static_cast<const float *>(data.scale);
        batch.shift = static_cast<const float *>(data.shift);
        batch.rounding = form.rounding;
        batch.about_zero = form.about_zero;
        for (dim_t row = 0; row < data.rows; ++row) {
            const Cursor<Format> cursor(batch, row);
            Values v;
            v.half_center[0] = v.first[0] = 0;
            if (form.about_zero) {
                sum<Squares>(batch, cursor, v);
            } else {
                sum<Deviations>(batch, cursor, v);
            }
            if (finish_row(v, 0, form.per_element, form.epsilon, form.may_center ? 1 : 0) != 0)
                return row;
            if (data.mean) data.mean[row] = v.mean[0];
            if (data.variance) data.variance[row] = v.variance[0];
            if (data.inv_std) data.inv_std[row] = v.inv_std[0];

            if (!only_scales(batch)) {
                apply<AnyAffine>(form, batch, cursor, v);
            } else if (form.rounding == bnorm_bf16) {
                apply<Scaled<true>>(form, batch, cursor, v);
            } else {
                apply<Scaled<false>>(form, batch, cursor, v);
            }
        }
        return data.rows;
    }

private:
    using Wide = WideRows<Format>;
    using Values = RowValuesFor<1>;

    template <class Action>
    BNORM_INLINE static void sum(const RowBatch &batch, const Cursor<Format> &cursor, Values &v) {
        const Action action(batch, v, typename Wide::Of{0});
        const dim_t whole = whole_packs_in(batch.length) * lanes;
        RowSums sums{hn::Zero(FloatTag()), hn::Zero(FloatTag())};
        if (whole > band * lanes) {
            sums = Wide::sum_bands(action, cursor, whole);
        } else if (whole > 0) {
            sums = Wide::sum_band(action, cursor, 0, whole);
        }
        if (whole < batch.length) {
            const RowSums rest = Wide::sum_rest(action, cursor, whole, batch.length);
            sums = whole > 0 ? sums + rest : rest;
        }
        if (Action::has_first) v.first[0] = add_up_lanes(sums.first);
        v.second[0] = add_up_lanes(sums.second);
    }

    template <class Value>
    BNORM_INLINE static void apply(const LoneRowForm &form, const RowBatch &batch,
                                   const Cursor<Format> &cursor, const Values &v) {
        const Value value(batch, v, typename Wide::Of{0});
        const auto write = [&](auto are_plain) BNORM_INLINE {
            for_each_pack(batch.length, [&](dim_t i, auto count) BNORM_INLINE {
                const LonePlace<Format, decltype(count), are_plain> at{form, cursor, i, count};
                Format::store(value(at), cursor.result + i, count, false);
            });
        };
        if (batch.scale && !form.adds_one && form.parameters_are_like_data)
            return write(std::true_type());
        write(std::false_type());
    }
};

}  // namespace
}  // namespace bnorm::impl::cpu::BNORM_TARGET
