// Which row kernels each type is built with, and which of them takes a batch.
#include "cpu/kernels/appliers.hpp"
#include "cpu/kernels/lone_rows.hpp"
#include "cpu/kernels/tables.hpp"
#include "cpu/kernels/transposed_rows.hpp"
#include "cpu/kernels/wide_rows.hpp"
#include "cpu/simd/bytes.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

template <class Family, class Value>
void forward_with(const RowBatch &batch, RowValues &values) {
    if (streams<Family>(batch))
        return Family::template apply<ForwardRow<Value, Known::yes>>(batch, values);
    // Narrower vectors need so many loads that there is none to spare for what is cached already.
    if constexpr (vector_bytes < 64) {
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
    if (only_scales(batch)) return forward_with<Family, Scaled<true>>(batch, values);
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
    if (batch.extra.data)
        return apply_as_aligned<Family, BackwardRow<Known::not_yet, true>>(batch, values);
    if (streams<Family>(batch))
        return Family::template apply<BackwardRow<Known::yes, false>>(batch, values);
    Family::template apply<BackwardRow<Known::no, false>>(batch, values);
}

template <class Family>
constexpr RowKernel overlapper() {
    if constexpr (hwy::IsSame<Family, WideRows<F32>>() && overlaps_blocks<F32>) {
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
                             Family::template sum<Addition>,
                             overlapper<Family>(),
                             Family::arranges ? Family::arrange_values : nullptr,
                             nullptr};

template <class Format>
constexpr RowKernels plain() {
    RowKernels own = kernels<WideRows<Format>>;
    own.lone = LoneRows<Format>::normalize;
    return own;
}

#if defined(BNORM_ONLY_BF16_RESULTS)

constexpr ByType<RowKernels> wide{{}, plain<Bf16>(), {}, {}, {}};
constexpr RowKernels transposed{};
constexpr ByType<RowKernels> to_f32{};
const ByType<RowKernels> *to_bytes(bnorm_data_type_t /*type*/) { return nullptr; }

#else

constexpr ByType<RowKernels> wide{plain<F32>(), plain<Bf16>(), plain<F16>(), {}, {}};

constexpr RowKernels transposed{TransposedRows::sum<Average>,
                                TransposedRows::sum<Deviations>,
                                TransposedRows::sum<Squares>,
                                TransposedRows::sum<Gradients>,
                                TransposedRows::sum_parameters,
                                TransposedRows::apply<ForwardRow<AnyAffine, Known::no>>,
                                TransposedRows::apply<BackwardRow<Known::no, false>>,
                                nullptr,
                                nullptr,
                                nullptr,
                                nullptr,
                                nullptr};

// The sums are those of the type's usual kernels. `Linear` is the same type.
template <class Format, class Linear>
constexpr RowKernels widening() {
    using Family = WideRows<Converting<Linear, F32>>;
    RowKernels own = kernels<WideRows<Format>>;
    own.forward = apply_as_aligned<Family, AnyForwardRow>;
    own.add = Family::template sum<Addition>;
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

const RowTables row_kernels{wide,     transposed, to_f32,  activating_row_kernels,
                            to_bytes, width,      row_math};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
