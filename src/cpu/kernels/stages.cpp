// The stages: loading and storing each type, and the bits that rectifiers record.
#include "cpu/kernels/tables.hpp"
#include "cpu/simd/bytes.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

// The values of a reorder are no result of arithmetic, so a NaN among them may be signaling.
template <class Format>
struct Quieting : Format {
    template <class Count>
    BNORM_ON_PACK static void store(const Pack<float> &pack, typename Format::Element *to,
                                    Count count, bool streaming) {
        const Vector quiet_bit = hn::BitCast(FloatTag(), hn::Set(WordTag(), 0x400000));
        const Pack<float> quiet = make_pack<float>([&](int k) {
            return hn::IfThenElse(hn::Eq(pack[k], pack[k]), pack[k], hn::Or(pack[k], quiet_bit));
        });
        Format::store(quiet, to, count, streaming);
    }
};

template <class Format>
BNORM_KERNEL void load(const void *from, void *values, dim_t count) {
    using Real = typename Format::Real;
    const auto *elements = static_cast<const typename Format::Element *>(from);
    for_each_pack(count, [&](dim_t i, auto present) BNORM_INLINE {
        prefetch_pack(elements, i + prefetch_distance);
        Native<Real>::store(Format::load(elements + i, present), static_cast<Real *>(values) + i,
                            present);
    });
}

template <class Format>
BNORM_KERNEL void store(const void *values, void *to, dim_t count, bool streaming) {
    using Real = typename Format::Real;
    auto *elements = static_cast<typename Format::Element *>(to);
    streaming = streaming && is_on_vectors(to);
    for_each_pack(count, [&](dim_t i, auto present) BNORM_INLINE {
        prefetch_pack(static_cast<const Real *>(values), i + prefetch_distance);
        if (!streaming) prefetch_pack(elements, i + prefetch_distance);
        Format::store(Native<Real>::load(static_cast<const Real *>(values) + i, present),
                      elements + i, present, streaming);
    });
}

// In f64, the narrower types go through f32, this many at a time.
constexpr dim_t narrow_batch = 256;

template <class Format>
void load_as_f64(const void *from, void *values, dim_t count) {
    for_each_piece({0, count}, narrow_batch, [&](Range batch) {
        float narrow[narrow_batch];
        load<Format>(static_cast<const typename Format::Element *>(from) + batch.begin, narrow,
                     length(batch));
        double *wide = static_cast<double *>(values) + batch.begin;
#pragma omp simd
        for (dim_t i = 0; i < length(batch); ++i) wide[i] = narrow[i];
    });
}

// Rounds so that a second rounding, to a narrower type, gives the nearest value.
inline float to_odd(double value) {
    const auto nearest = static_cast<float>(value);
    const uint32_t toward_zero = __builtin_bit_cast(uint32_t, nearest) -
                                 (__builtin_fabs(nearest) > __builtin_fabs(value) ? 1 : 0);
    return __builtin_bit_cast(float, toward_zero | (nearest != value ? 1U : 0U));
}

[[gnu::noinline]] void narrow_to_f32(const double *wide, float *narrow, dim_t count, bool is_last) {
    if (is_last) {  // NOLINT(bugprone-branch-clone): it does not look inside the loops.
#pragma omp simd
        for (dim_t i = 0; i < count; ++i) narrow[i] = static_cast<float>(wide[i]);
    } else {
#pragma omp simd
        for (dim_t i = 0; i < count; ++i) narrow[i] = to_odd(wide[i]);
    }
}

template <class Format>
void store_from_f64(const void *values, void *to, dim_t count, bool streaming) {
    for_each_piece({0, count}, narrow_batch, [&](Range batch) {
        float narrow[narrow_batch];
        narrow_to_f32(static_cast<const double *>(values) + batch.begin, narrow, length(batch),
                      hwy::IsSame<Format, F32>());
        store<Format>(narrow, static_cast<typename Format::Element *>(to) + batch.begin,
                      length(batch), streaming);
    });
}

struct Conversions {
    LoadStage load;
    StoreStage store;
};

template <class Real, class Format>
constexpr Conversions conversions() {
    if constexpr (hwy::IsSame<Real, typename Format::Real>()) {
        return {load<Format>, store<Format>};
    } else if constexpr (hwy::IsSame<Real, double>()) {
        return {load_as_f64<Format>, store_from_f64<Format>};
    } else {
        return {};
    }
}

template <class Real>
void load_s32(const void *from, void *values, dim_t count) {
#pragma omp simd
    for (dim_t i = 0; i < count; ++i)
        static_cast<Real *>(values)[i] = static_cast<Real>(static_cast<const int32_t *>(from)[i]);
}

template <class Real>
void store_s32(const void *values, void *to, dim_t count, bool /*streaming*/) {
#pragma omp simd
    for (dim_t i = 0; i < count; ++i) {
        const double value = __builtin_rint(static_cast<const Real *>(values)[i]);
        const double above_lowest = value > INT32_MIN ? value : INT32_MIN;
        const double in_range = above_lowest < INT32_MAX ? above_lowest : INT32_MAX;
        static_cast<int32_t *>(to)[i] = static_cast<int32_t>(value == value ? in_range : 0);
    }
}

template <class Real>
Conversions conversions_of(bnorm_data_type_t type) {
    switch (type) {
        case bnorm_f64: return conversions<Real, F64>();
        case bnorm_f32: return conversions<Real, F32>();
        case bnorm_bf16: return conversions<Real, Quieting<LinearBf16>>();
        case bnorm_f16: return conversions<Real, LinearF16>();
        case bnorm_f8_e5m2: return conversions<Real, Quieting<PairedBytes<E5m2Conversion>>>();
        case bnorm_f8_e4m3: return conversions<Real, Quieting<PairedBytes<E4m3Conversion>>>();
        case bnorm_s8: return conversions<Real, S8>();
        case bnorm_u8: return conversions<Real, U8>();
        case bnorm_s32: return {load_s32<Real>, store_s32<Real>};
        default: return {};
    }
}

template <class Real>
// NOLINTNEXTLINE(readability-non-const-parameter): it has the signature of gate().
BNORM_KERNEL void mark(void *inputs, dim_t count, const Formula &formula, uint8_t *workspace) {
    const Pack<Real> low = broadcast(static_cast<Real>(formula.alpha));
    const Pack<Real> limit = broadcast(static_cast<Real>(formula.limit));
    for_each_pack(count, [&](dim_t i, auto present) BNORM_INLINE {
        const Pack<Real> y = Native<Real>::load(static_cast<Real *>(inputs) + i, present);
        store_bits(~(at_most(y, low) | above(y, limit)), workspace + (i >> 3), present);
    });
}

template <class Real>
// NOLINTNEXTLINE(readability-non-const-parameter): it has the signature of mark().
BNORM_KERNEL void gate(void *gradients, dim_t count, const Formula &formula, uint8_t *workspace) {
    const bool leaks = formula.alpha != 0;
    const Pack<Real> slope = broadcast(static_cast<Real>(formula.alpha));
    for_each_pack(count, [&](dim_t i, auto present) BNORM_INLINE {
        Real *at = static_cast<Real *>(gradients) + i;
        const Pack<Real> g = Native<Real>::load(at, present);
        const Bits passed = load_bits(workspace + (i >> 3), present);
        Native<Real>::store(keep_or(g, passed, leaks ? g * slope : zeros<Real>()), at, present);
    });
}

template <class Real>
LoadStage load_of(bnorm_data_type_t type) {
    return conversions_of<Real>(type).load;
}

template <class Real>
StoreStage store_of(bnorm_data_type_t type) {
    return conversions_of<Real>(type).store;
}

template <class Real>
constexpr StageKernels stages_in{load_of<Real>, store_of<Real>, mark<Real>, gate<Real>};

}  // namespace

const ByReal<StageKernels> stages{stages_in<float>, stages_in<double>};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
