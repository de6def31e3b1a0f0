// Kernels for batches of rows. A wide row takes whole packs, and narrow rows share a vector.
#include "cpu/kernels/row_steps.hpp"
#include "cpu/kernels/tables.hpp"
#include "cpu/simd/bytes.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

constexpr int width = vector_lanes<float>;

// The sums of neighbouring lanes, those of `low` first.
HWY_INLINE Vector add_neighbours(Vector low, Vector high) {
    return hn::Add(hn::ConcatEven(FloatTag(), high, low), hn::ConcatOdd(FloatTag(), high, low));
}

// Adds up each stretch of `stride` values, a power of two, as a tree of neighbours. Adding up the
// lanes of one row at a time would cost a short row more than its data.
BNORM_KERNEL void add_stretches(float *values, dim_t stretches, dim_t stride, float *totals) {
    const FloatTag tag;
    const auto pairs_at = [&](dim_t i) BNORM_INLINE {
        return add_neighbours(hn::LoadU(tag, values + i), hn::LoadU(tag, values + i + width));
    };
    for (; stride >= 4; stride /= 4) {
        float *to = stride == 4 ? totals : values;
        for (dim_t i = 0; 4 * i < stretches * stride; i += width)
            hn::StoreU(add_neighbours(pairs_at(4 * i), pairs_at(4 * i + 2 * width)), tag, to + i);
    }
    for (dim_t i = 0; stride == 2 && i < stretches; i += width)
        hn::StoreU(pairs_at(2 * i), tag, totals + i);
}

template <class Step>
HWY_INLINE void add_up_rows(const RowBatch &batch, dim_t stride, RowValues &values) {
    if (Step::has_first) add_stretches(batch.room[0], batch.rows, stride, values.first);
    add_stretches(batch.room[1], batch.rows, stride, values.*Step::second);
}

// Kahan's summation, for sums that have no digits to spare.
HWY_INLINE void add_compensated(Vector &sum, Vector &lost, Vector value) {
    const Vector term = hn::Add(value, lost);
    const Vector total = hn::Add(sum, term);
    lost = hn::Sub(term, hn::Sub(total, sum));
    sum = total;
}

// So many terms of a parameter's gradient are added in f32 before they move to f64.
constexpr dim_t terms_per_flush = 32;

// If a lane's sum overflowed, it is replaced by a second sum whose terms were multiplied by this. A
// lane with an infinite or NaN term keeps that result.
constexpr float overflow_scale = 0x1p-40F;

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
    if (hn::AllTrue(FloatTag(), hn::IsFinite(fold(sums.first + sums.second))))
        return sums.template flush<order>(shift, scale);

    LaneSums<float> scaled = LaneSums<float>::zero();
    for (dim_t i = range.begin; i < range.end; ++i) {
        const Term<float> own = term(i);
        scaled.add(Term<float>{own.weight * broadcast(overflow_scale), own.deviation});
    }
    flush_either<order>(Floats(sums.first), Floats(scaled.first), shift);
    flush_either<order>(Floats(sums.second), Floats(scaled.second), scale);
}

// Each kernel takes the whole packs of all rows, and then their partial ones. That leaves its loops
// nothing to test.
template <class Format>
struct WideRows {
    template <class Step>
    BNORM_KERNEL static void sum(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        const dim_t whole = whole_packs_in(batch.length) * lanes;
        const auto band_from = [&](dim_t row, dim_t i, dim_t end) BNORM_INLINE {
            const Step step(batch, values, Of{row});
            const Cursor<Format> cursor(batch, row);
            const Term<float> term = step(place(cursor, i, Whole()));
            LaneSums<float> sums{term.weight, term.weight * term.deviation};
            for (i += lanes; i < end; i += lanes) sums.add(step(place(cursor, i, Whole())));
            return sums;
        };
        const auto keep_sums = [&](dim_t row, Vector first, Vector second) BNORM_INLINE {
            if (Step::has_first) hn::StoreU(first, FloatTag(), batch.room[0] + row * width);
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
                    add_compensated(first, first_lost, fold(sums.first));
                    add_compensated(second, second_lost, fold(sums.second));
                }
                keep_sums(row, first, second);
            }
        } else if (whole > 0) {
            for (dim_t row = 0; row < batch.rows; ++row) {
                const LaneSums<float> sums = band_from(row, 0, whole);
                keep_sums(row, fold(sums.first), fold(sums.second));
            }
        }
        const auto rest = static_cast<int>(batch.length - whole);
        for (dim_t row = 0; rest > 0 && row < batch.rows; ++row) {
            const Term<float> term = Step(batch, values, Of{row})(place({batch, row}, whole, rest));
            const auto with_whole = [&](const float *room, const Floats &own) BNORM_INLINE {
                return whole > 0 ? hn::Add(hn::LoadU(FloatTag(), room + row * width), fold(own))
                                 : fold(own);
            };
            keep_sums(row, with_whole(batch.room[0], term.weight),
                      with_whole(batch.room[1], term.weight * term.deviation));
        }
        add_up_rows<Step>(given, width, values);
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

    template <class Step>
    BNORM_KERNEL static void apply(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        const dim_t whole = whole_packs_in(batch.length) * lanes;
        const auto rest = static_cast<int>(batch.length - whole);
        for (dim_t row = 0; whole > 0 && row < batch.rows; ++row) {
            const Step step(batch, values, Of{batch.first_value + row});
            const Cursor<Format> cursor(batch, row);
            dim_t i = 0;
            do step(place(cursor, i, Whole()));
            while ((i += lanes) < whole);
        }
        for (dim_t row = 0; rest > 0 && row < batch.rows; ++row)
            Step(batch, values, Of{batch.first_value + row})(place({batch, row}, whole, rest));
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
            values.variance[batch.first_value + row] =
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
    static constexpr bool is_wide = true;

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

// Walks the batch as one long row, whose scale and shift repeat in each pack.
template <class Format>
class NarrowRows {
public:
    template <class Step>
    BNORM_KERNEL static void sum(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        const NarrowRows rows(batch);
        // The first level of the tree is added here, and for rows of two it is the last.
        const dim_t stride = batch.src.stride / 2;
        float *const first = stride == 1 ? values.first : batch.room[0];
        float *const second = stride == 1 ? values.*Step::second : batch.room[1];
        const auto store_pairs = [](const Floats &pack, float *to) BNORM_INLINE {
            unrolled<vectors<float> / 2>([&](int k) BNORM_INLINE {
                const Vector pairs = is_linear ? add_neighbours(pack[2 * k], pack[2 * k + 1])
                                               : hn::Add(pack[2 * k], pack[2 * k + 1]);
                hn::StoreU(pairs, FloatTag(), to + k * width);
            });
        };
        for (dim_t i = 0; 2 * i < rows.elements_; i += lanes / 2) {
            const Term<float> term = Step(batch, values, rows.of(2 * i))(rows.place(2 * i));
            if (Step::has_first) store_pairs(term.weight, first + i);
            store_pairs(term.weight * term.deviation, second + i);
        }
        add_up_rows<Step>(given, stride, values);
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

    template <class Step>
    BNORM_KERNEL static void apply(const RowBatch &given, RowValues &values) {
        const RowBatch batch = given;
        const NarrowRows rows(batch);
        for (dim_t i = 0; i < rows.elements_; i += lanes)
            Step(batch, values, rows.of(i))(rows.place(i));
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

template <class Family>
bool streams(const RowBatch &batch) {
    return batch.reach == Reach::memory && Family::can_stream(batch);
}

// Runs a step that tests the reach at run time, and keeps it from streaming a result that is not
// aligned.
template <class Family, class Step>
void apply_as_aligned(const RowBatch &batch, RowValues &values) {
    RowBatch own = batch;
    if (!streams<Family>(batch)) own.reach = Reach::far;
    Family::template apply<Step>(own, values);
}

bool only_scales(const RowBatch &batch) {
    return batch.about_zero && !batch.shift && batch.rounding != bnorm_f16;
}

template <class Family, class Value>
void forward_with(const RowBatch &batch, RowValues &values) {
    if (streams<Family>(batch))
        return Family::template apply<ForwardRow<Value, Known::yes>>(batch, values);
    // Narrower vectors need so many loads that there is none to spare for what is cached already.
    if constexpr (Family::is_wide && vector_bytes < 64) {
        if (batch.reach == Reach::near)
            return Family::template apply<ForwardRow<Value, Known::no, false>>(batch, values);
    }
    Family::template apply<ForwardRow<Value, Known::no>>(batch, values);
}

template <class Family>
void forward(const RowBatch &batch, RowValues &values) {
    if (batch.rounding == bnorm_data_type_undef) {
        if (only_scales(batch)) return forward_with<Family, Scaled<false>>(batch, values);
        if (batch.shift) return forward_with<Family, Shifted>(batch, values);
        return forward_with<Family, Unshifted>(batch, values);
    }
    // Most language models round to bf16, so that case has a kernel of its own.
    if constexpr (Family::is_wide) {
        if (only_scales(batch)) return forward_with<Family, Scaled<true>>(batch, values);
    }
    apply_as_aligned<Family, AnyForwardRow>(batch, values);
}

template <class Family, class Value, class Sum>
void forward_and_sum_with(const RowBatch &batch, RowValues &values) {
    if (streams<Family>(batch))
        return Family::template sum<ForwardAndSum<Value, Sum, true>>(batch, values);
    Family::template sum<ForwardAndSum<Value, Sum, false>>(batch, values);
}

template <class Family>
void forward_and_sum(const RowBatch &batch, RowValues &values) {
    if (batch.about_zero)
        return forward_and_sum_with<Family, Scaled<false>, Squares>(batch, values);
    if (batch.shift) return forward_and_sum_with<Family, Shifted, Deviations>(batch, values);
    forward_and_sum_with<Family, Unshifted, Deviations>(batch, values);
}

template <class Family>
void backward(const RowBatch &batch, RowValues &values) {
    if constexpr (Family::is_wide) {
        if (batch.addend.data)
            return apply_as_aligned<Family, BackwardRow<Known::not_yet, true>>(batch, values);
    }
    if (streams<Family>(batch))
        return Family::template apply<BackwardRow<Known::yes, false>>(batch, values);
    Family::template apply<BackwardRow<Known::no, false>>(batch, values);
}

template <class Family>
constexpr RowKernel adder() {
    if constexpr (Family::is_wide) {
        return Family::template sum<Addition>;
    } else {
        return nullptr;
    }
}

// Narrower types are bound by their conversions, and 512-bit cores prefetch a whole batch ahead.
template <class Family>
constexpr RowKernel overlapper() {
    if constexpr (hwy::IsSame<Family, WideRows<F32>>() && vector_bytes < 64) {
        return forward_and_sum<Family>;
    } else {
        return nullptr;
    }
}

template <class Family>
constexpr RowKernels kernels{Family::template sum<Average>,
                             Family::template sum<Deviations>,
                             Family::template sum<Squares>,
                             Family::template sum<Gradients>,
                             Family::sum_parameters,
                             forward<Family>,
                             backward<Family>,
                             nullptr,
                             adder<Family>(),
                             overlapper<Family>(),
                             Family::arranges ? Family::arrange_values : nullptr};

#if defined(BNORM_ONLY_BF16_RESULTS)

template <template <class> class Family>
constexpr ByType<RowKernels> for_each_type{{}, kernels<Family<Bf16>>, {}, {}, {}};
constexpr ByType<RowKernels> to_f32{};
const ByType<RowKernels> *to_bytes(bnorm_data_type_t /*type*/) { return nullptr; }

#else

template <template <class> class Family>
constexpr ByType<RowKernels> for_each_type{
    kernels<Family<F32>>, kernels<Family<Bf16>>, kernels<Family<F16>>, {}, {}};

// The sums are those of the type's usual kernels. `Linear` is the same type.
template <class Format, class Linear>
constexpr RowKernels widening() {
    using Family = WideRows<Converting<Linear, F32>>;
    RowKernels own = kernels<WideRows<Format>>;
    own.forward = apply_as_aligned<Family, AnyForwardRow>;
    own.add = adder<Family>();
    own.backward = nullptr;
    own.arrange = nullptr;
    return own;
}

constexpr ByType<RowKernels> to_f32{
    kernels<WideRows<F32>>, widening<Bf16, LinearBf16>(), widening<F16, LinearF16>(), {}, {}};

template <class Family>
void measure(const RowBatch &batch, RowValues &values) {
    if (only_scales(batch))
        return Family::template measure<WeightedAboutZero<false>>(batch, values);
    Family::template measure<Weighted<false>>(batch, values);
}

template <class Family>
void quantize(const RowBatch &batch, RowValues &values) {
    if (only_scales(batch))
        return Family::template apply<QuantizedRow<WeightedAboutZero<true>>>(batch, values);
    Family::template apply<QuantizedRow<Weighted<true>>>(batch, values);
}

template <class Format, class Conversion>
constexpr RowKernels quantizing() {
    using Result = PairedBytes<Conversion, Format::order>;
    RowKernels own = kernels<WideRows<Format>>;
    own.forward = quantize<WideRows<Converting<Format, Result>>>;
    own.measure = measure<WideRows<Format>>;
    own.forward_and_sum = nullptr;
    own.backward = nullptr;
    return own;
}

template <class Conversion>
constexpr ByType<RowKernels> quantizers{quantizing<F32, Conversion>(),
                                        quantizing<Bf16, Conversion>(),
                                        quantizing<F16, Conversion>(),
                                        {},
                                        {}};

const ByType<RowKernels> *to_bytes(bnorm_data_type_t type) {
    switch (type) {
        case bnorm_s8: return &quantizers<S8Conversion>;
        case bnorm_f8_e4m3: return &quantizers<E4m3Conversion>;
        case bnorm_f8_e5m2: return &quantizers<E5m2Conversion>;
        default: return nullptr;
    }
}

#endif

}  // namespace

const RowTables row_kernels{
    for_each_type<WideRows>, for_each_type<NarrowRows>, to_f32, to_bytes, width, row_math};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
