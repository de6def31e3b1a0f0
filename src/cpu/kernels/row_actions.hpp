// What the row kernels do with one pack.
//
// An action is made from a batch's values and from `of(array)`, which gives each lane the value of
// its row. It is then called with the places of the packs for which those lanes hold.
#pragma once

#include "cpu/kernels/row_interface.hpp"
#include "cpu/kernels/summands.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// Data that is read as one type, and whose result is written as another. Both have the same order.
template <class Data, class Result>
struct Converting : Data {};

template <class Format>
struct ResultOf : Format {};
template <class Data, class Result>
struct ResultOf<Converting<Data, Result>> : Result {};

// Where a row starts in each tensor.
template <class Format>
struct Cursor {
    using Element = typename Format::Element;
    using ResultElement = typename ResultOf<Format>::Element;

    BNORM_INLINE Cursor(const RowBatch &batch, dim_t row)
        : src(start_of(batch.src, row)),
          diff_dst(start_of(batch.diff_dst, row)),
          result(start_of<ResultElement>(batch.result, row)),
          extra(start_of(batch.extra, row)),
          following(start_of(batch.following, row)),
          scale(batch.scale),
          shift(batch.shift),
          next_src(batch.src.ahead),
          next_diff_dst(batch.diff_dst.ahead),
          next_result(batch.result.ahead),
          next_extra(batch.extra.ahead),
          next_following(batch.following.ahead) {}

    template <class Stored = Element>
    BNORM_INLINE static Stored *start_of(const Rows &tensor, dim_t row) {
        return static_cast<Stored *>(tensor.data) + row * tensor.stride;
    }

    const Element *src;
    const Element *diff_dst;
    ResultElement *result;
    const Element *extra;
    const Element *following;
    const float *scale;
    const float *shift;
    dim_t next_src;
    dim_t next_diff_dst;
    dim_t next_result;
    dim_t next_extra;
    dim_t next_following;
};

// One pack of each tensor, and of scale and shift.
template <class Format, class Count, bool is_padded>
struct Place {
    BNORM_INLINE Floats src() const { return Format::load(row.src + index, count); }
    BNORM_INLINE Floats diff_dst() const { return Format::load(row.diff_dst + index, count); }
    BNORM_INLINE Floats result() const { return ResultOf<Format>::load(row.result + index, count); }
    BNORM_INLINE Floats extra() const {
        prefetch_pack(row.extra, row.next_extra + index);
        return Format::load(row.extra + index, count);
    }
    BNORM_INLINE Floats scale() const { return by_position(row.scale); }
    BNORM_INLINE Floats shift() const { return by_position(row.shift); }

    // Only its src is moved.
    BNORM_INLINE Place in_following_batch() const {
        Place place = *this;
        place.row.src = row.following;
        place.row.next_src = row.next_following;
        return place;
    }

    // Zeroes the lanes that are no elements of a row.
    BNORM_INLINE Floats only_elements(const Floats &pack) const {
        if constexpr (is_padded) return keep<Format::order>(pack, elements);
        return pack;
    }

    BNORM_INLINE void store(const Floats &pack, bool streaming, bool prefetches = true) const {
        if (prefetches && !streaming) prefetch_pack(row.result, row.next_result + index);
        ResultOf<Format>::store(pack, row.result + index, count, streaming);
    }

    BNORM_INLINE void prefetch_src() const { prefetch_pack(row.src, row.next_src + index); }
    BNORM_INLINE void prefetch_diff_dst() const {
        prefetch_pack(row.diff_dst, row.next_diff_dst + index);
    }

    // Values that were arranged come in whole packs.
    BNORM_INLINE Floats by_position(const float *values) const {
        if constexpr (Format::order == Order::linear) return F32::load(values + position, count);
        return F32::load(values + position, Whole());
    }

    Cursor<Format> row;
    dim_t index;     // From the start of the row.
    dim_t position;  // In scale and shift.
    Count count;
    Bits elements;
};

// Each term is half of its share of the mean, so that no rounding can make the sum overflow.
struct Average {
    static constexpr bool has_first = false;
    static constexpr auto second = &RowValues::half_center;

    template <class Of>
    BNORM_INLINE Average(const RowBatch &batch, const RowValues & /*values*/, const Of & /*of*/)
        : weight(broadcast(0.5F / static_cast<float>(batch.length))) {}

    template <class At>
    BNORM_INLINE Term<float> operator()(const At &at) const {
        return {at.src(), weight};
    }

    Floats weight;
};

struct Squares {
    static constexpr bool has_first = false;
    static constexpr auto second = &RowValues::second;

    template <class Values, class Of>
    BNORM_INLINE Squares(const RowBatch & /*batch*/, const Values & /*values*/, const Of & /*of*/) {
    }

    template <class At>
    BNORM_INLINE Term<float> operator()(const At &at) const {
        const Floats x = at.src();
        return {x, x};
    }
};

struct Deviations {
    static constexpr bool has_first = true;
    static constexpr auto second = &RowValues::second;

    template <class Values, class Of>
    BNORM_INLINE Deviations(const RowBatch & /*batch*/, const Values &values, const Of &of)
        : center(of(values.half_center) * broadcast(2.0F)) {}

    template <class At>
    BNORM_INLINE Term<float> operator()(const At &at) const {
        const Floats d = at.only_elements(at.src() - center);
        return {d, d};
    }

    Floats center;
};

// Writes src + extra + shift, and gives the deviations of that from zero, as it is stored.
struct Addition {
    static constexpr bool has_first = true;
    static constexpr auto second = &RowValues::second;

    template <class Of>
    BNORM_INLINE Addition(const RowBatch & /*batch*/, const RowValues & /*values*/,
                          const Of & /*of*/) {}

    template <class At>
    BNORM_INLINE Term<float> operator()(const At &at) const {
        Floats sum = at.src() + at.extra();
        if (at.row.shift) sum = sum + at.shift();
        at.store(sum, false);
        const Floats stored = at.result();
        return {stored, stored};
    }
};

// The backward pass fetches one input of the next batch here, and the other while it writes.
struct Gradients {
    static constexpr bool has_first = true;
    static constexpr auto second = &RowValues::second;

    template <class Of>
    BNORM_INLINE Gradients(const RowBatch & /*batch*/, const RowValues &values, const Of &of)
        : origin(of(values.coefficients.origin)) {}

    template <class At>
    BNORM_INLINE Term<float> operator()(const At &at) const {
        at.prefetch_src();
        return {at.diff_dst() * at.scale(), half_deviation(at.src(), origin)};
    }

    Floats origin;
};

struct ParameterGradients {
    template <class Of>
    BNORM_INLINE ParameterGradients(const RowValues &values, const Of &of)
        : origin(of(values.coefficients.origin)), gain(of(values.coefficients.gain)) {}

    template <class At>
    BNORM_INLINE Term<float> operator()(const At &at) const {
        return {at.diff_dst(), half_deviation(at.src(), origin) * gain};
    }

    Floats origin;
    Floats gain;
};

// Whether an option holds, as far as that is known when a kernel is compiled. For `not_yet`, the
// kernel tests it at run time.
enum class Known { no, yes, not_yet };

template <Known known>
BNORM_INLINE inline bool holds(bool at_run_time) {
    return known == Known::not_yet ? at_run_time : known == Known::yes;
}

// The value of dst, before any row scale.
template <Known shifts, Known rounds>
struct Affine {
    template <class Values, class Of>
    BNORM_INLINE Affine(const RowBatch &batch, const Values &values, const Of &of)
        : coefficients{of(values.coefficients.origin), of(values.coefficients.gain),
                       of(values.coefficients.offset), zeros<float>(), zeros<float>()},
          rounding(batch.rounding) {}

    template <class At>
    BNORM_INLINE Floats operator()(const At &at) const {
        Floats y = normalize(at.src(), coefficients);
        if (holds<rounds>(rounding != bnorm_data_type_undef))
            y = rounding == bnorm_bf16 ? rounded_to_bf16(y) : rounded_to_f16(y);
        if (holds<shifts>(at.row.shift != nullptr)) return multiply_add(y, at.scale(), at.shift());
        return y * at.scale();
    }

    Coefficients<Floats> coefficients;
    bnorm_data_type_t rounding;
};

using Shifted = Affine<Known::yes, Known::no>;
using Unshifted = Affine<Known::no, Known::no>;
using AnyAffine = Affine<Known::not_yet, Known::not_yet>;

BNORM_INLINE inline bool only_scales(const RowBatch &batch) {
    return batch.about_zero && !batch.shift && batch.rounding != bnorm_f16;
}

// That value with no center or shift, as in RMS normalization, takes fewer instructions.
template <bool rounds_to_bf16>
struct Scaled {
    template <class Values, class Of>
    BNORM_INLINE Scaled(const RowBatch & /*batch*/, const Values &values, const Of &of)
        : inv_std(of(values.inv_std)) {}

    template <class At>
    BNORM_INLINE Floats operator()(const At &at) const {
        const Floats y = at.src() * inv_std;
        return (rounds_to_bf16 ? rounded_to_bf16(y) : y) * at.scale();
    }

    Floats inv_std;
};

// The value of dst times the inverse of the row's scale. The kernel that measures the row leaves
// that factor out.
template <bool weighs>
struct Weighted {
    template <class Of>
    BNORM_INLINE Weighted(const RowBatch &batch, const RowValues &values, const Of &of)
        : affine(batch, values, of), weight(of(values.coefficients.weight)) {}

    template <class At>
    BNORM_INLINE Floats operator()(const At &at) const {
        return weighs ? affine(at) * weight : affine(at);
    }

    AnyAffine affine;
    Floats weight;
};

// Quantizing is bound by instructions, and with no center or shift this takes about half as many.
// It rounds only to bf16.
template <bool weighs>
struct WeightedAboutZero {
    template <class Of>
    BNORM_INLINE WeightedAboutZero(const RowBatch &batch, const RowValues &values, const Of &of)
        : rounds(batch.rounding == bnorm_bf16),
          weight(of(values.coefficients.weight)),
          factor(weighs && !rounds ? of(values.inv_std) * weight : of(values.inv_std)) {}

    template <class At>
    BNORM_INLINE Floats operator()(const At &at) const {
        Floats y = at.src() * factor;
        if (rounds) y = weighs ? rounded_to_bf16(y) * weight : rounded_to_bf16(y);
        return y * at.scale();
    }

    bool rounds;
    Floats weight;
    Floats factor;
};

template <class Value, Known streams, bool prefetches = true>
struct ForwardRow {
    template <class Of>
    BNORM_INLINE ForwardRow(const RowBatch &batch, const RowValues &values, const Of &of)
        : value(batch, values, of), streaming(holds<streams>(batch.reach == Reach::memory)) {}

    template <class At>
    BNORM_INLINE void operator()(const At &at) const {
        if (prefetches) at.prefetch_src();
        at.store(value(at), streaming, prefetches);
    }

    Value value;
    bool streaming;
};

using AnyForwardRow = ForwardRow<AnyAffine, Known::not_yet>;

// Writes a pack of this batch, and sums one of the following batch. In separate loops, the reads
// from a distant cache and the writes to it would never overlap.
template <class Value, class Sum, bool streams>
struct ForwardAndSum {
    static constexpr bool has_first = Sum::has_first;
    static constexpr auto second = Sum::second;

    template <class Of>
    BNORM_INLINE ForwardAndSum(const RowBatch &batch, const RowValues &values, const Of &of)
        : value(batch, values, of), sum(batch, values, of) {}

    // The store comes first, to free its registers.
    template <class At>
    BNORM_INLINE Term<float> operator()(const At &at) const {
        at.store(value(at), streams);
        const At following = at.in_following_batch();
        following.prefetch_src();
        return sum(following);
    }

    Value value;
    Sum sum;
};

template <class Value>
struct QuantizedRow : Value {
    using Value::Value;

    template <class At>
    BNORM_INLINE void operator()(const At &at) const {
        at.prefetch_src();
        at.store(Value::operator()(at), false);
    }
};

template <Known streams, bool adds>
struct BackwardRow {
    template <class Of>
    BNORM_INLINE BackwardRow(const RowBatch &batch, const RowValues &values, const Of &of)
        : coefficients{of(values.coefficients.origin), of(values.coefficients.gain),
                       of(values.coefficients.offset), of(values.coefficients.slope),
                       zeros<float>()},
          streaming(holds<streams>(batch.reach == Reach::memory)) {}

    template <class At>
    BNORM_INLINE void operator()(const At &at) const {
        at.prefetch_diff_dst();
        Coefficients<Floats> own = coefficients;
        own.weight = at.scale();
        Floats diff_src = src_gradient(at.diff_dst(), at.src(), own);
        if constexpr (adds) diff_src = diff_src + at.extra();
        at.store(diff_src, streaming);
    }

    Coefficients<Floats> coefficients;
    bool streaming;
};

template <class Family>
bool streams(const RowBatch &batch) {
    return batch.reach == Reach::memory && Family::can_stream(batch);
}

// Runs an action that tests the reach at run time, and keeps it from streaming a result that is not
// aligned.
template <class Family, class Action>
void apply_as_aligned(const RowBatch &batch, RowValues &values) {
    RowBatch own = batch;
    if (!streams<Family>(batch)) own.reach = Reach::far;
    Family::template apply<Action>(own, values);
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
