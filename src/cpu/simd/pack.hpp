// The unit that kernels compute in: a few vectors that behave as one value.
//
// A pack has 16 lanes, or 32 on 512-bit vectors. That holds a whole 16c block, fills a vector
// with 16-bit data, and makes whole bytes of workspace on every instruction set.
#pragma once

#include <hwy/highway.h>

#include <cstdint>

#include "common/base/math.hpp"

// A kernel is one function, with all of its steps inlined. GCC's `flatten` does not reach through
// functions that are `always_inline`, so steps and the lambdas that take them say so themselves.
// But emulated vectors are loops, which take minutes to compile that way, so there each step is a
// function.
#if HWY_TARGET == HWY_EMU128
#define BNORM_KERNEL [[gnu::noinline]]
#define BNORM_ON_PACK [[gnu::noinline, gnu::flatten]]
#define BNORM_INLINE
#else
#define BNORM_KERNEL [[gnu::noinline, gnu::flatten]]
#define BNORM_ON_PACK [[gnu::always_inline]]
#define BNORM_INLINE __attribute__((always_inline))
#endif

namespace bnorm::impl::cpu::BNORM_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Vector = hn::Vec<FloatTag>;
template <class Element>
using TagOf = hn::Repartition<Element, FloatTag>;

#if defined(__ARM_FEATURE_SVE)
// An SVE vector can only be a struct member at a known length, so each length is its own build.
constexpr int vector_bytes = __ARM_FEATURE_SVE_BITS / 8;
#define BNORM_FIXED_LENGTH __attribute__((arm_sve_vector_bits(__ARM_FEATURE_SVE_BITS)))
#else
constexpr int vector_bytes = static_cast<int>(hn::MaxLanes(TagOf<uint8_t>()));
#define BNORM_FIXED_LENGTH
#endif

template <class Real>
struct Storable {
    using Type = Vector BNORM_FIXED_LENGTH;
};
template <>
struct Storable<double> {
    using Type = hn::Vec<TagOf<double>> BNORM_FIXED_LENGTH;
};
template <class Real>
using StoredVector = typename Storable<Real>::Type;

template <class Element>
constexpr int vector_lanes = vector_bytes / sizeof(Element);
constexpr int lanes = vector_bytes == 64 ? 32 : 16;
template <class Real>
constexpr int vectors = lanes / vector_lanes<Real>;
static_assert(vectors<float> % 2 == 0, "16-bit data converts two vectors at a time");

// Calls `step(k)` for k from 0 up to N, unrolled so that packs stay in registers.
template <int N, class Step>
HWY_INLINE void unrolled(const Step &step) {
    if constexpr (N > 0) {
        unrolled<N - 1>(step);
        step(N - 1);
    }
}

template <class Real>
struct Pack {
    StoredVector<Real> parts[vectors<Real>];

    // GCC 12 copies a trivial struct through the stack, 16 bytes at a time. Copying vector by
    // vector keeps it in registers, which makes the sums ten times as fast.
    Pack() = default;
    Pack(const Pack &other) { *this = other; }
    Pack &operator=(const Pack &other) {  // NOLINT(bugprone-unhandled-self-assignment)
        unrolled<vectors<Real>>([&](int k) { parts[k] = other.parts[k]; });
        return *this;
    }

    hn::Vec<TagOf<Real>> operator[](int k) const { return parts[k]; }
};

using Floats = Pack<float>;

template <class Real, class Part>
HWY_INLINE Pack<Real> make_pack(const Part &part) {
    Pack<Real> pack;
    unrolled<vectors<Real>>([&](int k) BNORM_INLINE { pack.parts[k] = part(k); });
    return pack;
}

template <class Real>
HWY_INLINE Pack<Real> broadcast(Real value) {
    return make_pack<Real>([&](int) { return hn::Set(TagOf<Real>(), value); });
}

template <class Real>
HWY_INLINE Pack<Real> zeros() {
    return broadcast(Real{0});
}

template <class Real>
HWY_INLINE Pack<Real> operator+(const Pack<Real> &a, const Pack<Real> &b) {
    return make_pack<Real>([&](int k) { return hn::Add(a[k], b[k]); });
}

template <class Real>
HWY_INLINE Pack<Real> operator-(const Pack<Real> &a, const Pack<Real> &b) {
    return make_pack<Real>([&](int k) { return hn::Sub(a[k], b[k]); });
}

template <class Real>
HWY_INLINE Pack<Real> operator*(const Pack<Real> &a, const Pack<Real> &b) {
    return make_pack<Real>([&](int k) { return hn::Mul(a[k], b[k]); });
}

// a * b + c
template <class Real>
HWY_INLINE Pack<Real> multiply_add(const Pack<Real> &a, const Pack<Real> &b, const Pack<Real> &c) {
    return make_pack<Real>([&](int k) { return hn::MulAdd(a[k], b[k], c[k]); });
}

template <class Real>
HWY_INLINE Pack<Real> multiply_add(const Pack<Real> &a, float b, const Pack<Real> &c) {
    return multiply_add(a, broadcast<Real>(b), c);
}

// y <= 0 ? 0 : y
template <class Real>
HWY_INLINE Pack<Real> zero_nonpositive(const Pack<Real> &y) {
    const auto zero = hn::Zero(TagOf<Real>());
    return make_pack<Real>([&](int k) {
        // x86's maximum is its second operand if either is NaN.
        if (HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128) return hn::Max(zero, y[k]);
        return hn::IfThenZeroElse(hn::Le(y[k], zero), y[k]);
    });
}

// The lanes of a pack, added up to one vector.
template <class Real, int count = vectors<Real>>
HWY_INLINE hn::Vec<TagOf<Real>> sum_of_vectors(const Pack<Real> &pack, int first = 0) {
    if constexpr (count == 1) {
        return pack[first];
    } else {
        return hn::Add(sum_of_vectors<Real, count / 2>(pack, first),
                       sum_of_vectors<Real, count / 2>(pack, first + count / 2));
    }
}

// Each of `a` and `b` is a pattern of `bytes`, repeated with other partial sums. The result has
// half as many repeats of the two patterns side by side. Most steps stay within 128-bit blocks,
// where shuffles are cheapest.
template <class Real, int bytes>
HWY_INLINE hn::Vec<TagOf<Real>> add_pairs(hn::Vec<TagOf<Real>> a, hn::Vec<TagOf<Real>> b) {
    const TagOf<Real> tag;
    if constexpr (2 * bytes == vector_bytes) {
        return hn::Add(hn::ConcatLowerLower(tag, b, a), hn::ConcatUpperUpper(tag, b, a));
    } else if constexpr (bytes == 16) {
        return hn::Add(hn::OddEvenBlocks(b, a), hn::SwapAdjacentBlocks(hn::OddEvenBlocks(a, b)));
    } else {
        const TagOf<hwy::FloatFromSize<bytes>> patterns;
        const auto low =
            hn::InterleaveLower(patterns, hn::BitCast(patterns, a), hn::BitCast(patterns, b));
        const auto high =
            hn::InterleaveUpper(patterns, hn::BitCast(patterns, a), hn::BitCast(patterns, b));
        return hn::Add(hn::BitCast(tag, low), hn::BitCast(tag, high));
    }
}

// Lane i is the total of `rows[i]`, which is added up in the same order whatever i is.
template <class Real, int count = vector_lanes<Real>>
HWY_INLINE hn::Vec<TagOf<Real>> totals_of(const StoredVector<Real> *rows) {
    if constexpr (count == 1) {
        return rows[0];
    } else {
        return add_pairs<Real, count / 2 * sizeof(Real)>(
            totals_of<Real, count / 2>(rows), totals_of<Real, count / 2>(rows + count / 2));
    }
}

// How many elements of a pack exist is either an int, or Whole where the compiler should know.
struct Whole {};

HWY_INLINE dim_t whole_packs_in(dim_t length) {
    return static_cast<dim_t>(static_cast<uint64_t>(length) / lanes);
}

// Calls `step(first, count)` for each pack of a row.
template <class Step>
HWY_INLINE void for_each_pack(dim_t row_length, const Step &step) {
    dim_t first = 0;
    for (; first + lanes <= row_length; first += lanes) step(first, Whole());
    if (first < row_length) step(first, static_cast<int>(row_length - first));
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
