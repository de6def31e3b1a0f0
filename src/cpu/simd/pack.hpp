// The unit that kernels compute in: a few vectors of f32 that behave as one value.
//
// A pack has 16 lanes, or 32 on 512-bit vectors. That holds a whole 16c block, fills a vector
// with 16-bit data, and makes whole bytes of mask on every instruction set.
#pragma once

#include <hwy/highway.h>

#include <cstdint>

#include "common/math.hpp"

// A kernel is one function, with all of its steps inlined. But emulated vectors are loops, which
// take minutes to compile that way, so there each step is a function.
#if HWY_TARGET == HWY_EMU128
#define BNORM_KERNEL [[gnu::noinline]]
#define BNORM_STEP [[gnu::noinline, gnu::flatten]]
#else
#define BNORM_KERNEL [[gnu::noinline, gnu::flatten]]
#define BNORM_STEP
#endif

namespace bnorm::impl::cpu::BNORM_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Vector = hn::Vec<FloatTag>;

#if defined(__ARM_FEATURE_SVE)
// An SVE vector can only be a struct member at a known length, so each length is its own build.
constexpr int vector_lanes = __ARM_FEATURE_SVE_BITS / 32;
using StoredVector = Vector __attribute__((arm_sve_vector_bits(__ARM_FEATURE_SVE_BITS)));
#else
constexpr int vector_lanes = static_cast<int>(hn::MaxLanes(FloatTag()));
using StoredVector = Vector;
#endif

constexpr int lanes = vector_lanes == 16 ? 32 : 16;
constexpr int vectors = lanes / vector_lanes;
static_assert(vectors % 2 == 0, "16-bit data converts two vectors at a time");

// Calls `step(k)` for k from 0 up to N, unrolled so that packs stay in registers.
template <int N, class Step>
HWY_INLINE void unrolled(const Step &step) {
    if constexpr (N > 0) {
        unrolled<N - 1>(step);
        step(N - 1);
    }
}

struct Pack {
    StoredVector parts[vectors];

    // GCC 12 copies a trivial struct through the stack, 16 bytes at a time. Copying vector by
    // vector keeps it in registers, which makes the sums ten times as fast.
    Pack() = default;
    Pack(const Pack &other) { *this = other; }
    Pack &operator=(const Pack &other) {  // NOLINT(bugprone-unhandled-self-assignment)
        unrolled<vectors>([&](int k) { parts[k] = other.parts[k]; });
        return *this;
    }

    Vector operator[](int k) const { return parts[k]; }
};

template <class Part>
HWY_INLINE Pack make_pack(const Part &part) {
    Pack pack;
    unrolled<vectors>([&](int k) { pack.parts[k] = part(k); });
    return pack;
}

HWY_INLINE Pack broadcast(float value) {
    return make_pack([&](int) { return hn::Set(FloatTag(), value); });
}

HWY_INLINE Pack operator+(const Pack &a, const Pack &b) {
    return make_pack([&](int k) { return hn::Add(a[k], b[k]); });
}

HWY_INLINE Pack operator-(const Pack &a, const Pack &b) {
    return make_pack([&](int k) { return hn::Sub(a[k], b[k]); });
}

HWY_INLINE Pack operator*(const Pack &a, const Pack &b) {
    return make_pack([&](int k) { return hn::Mul(a[k], b[k]); });
}

HWY_INLINE Pack operator*(const Pack &a, float b) { return a * broadcast(b); }

// a * b + c
HWY_INLINE Pack multiply_add(const Pack &a, const Pack &b, const Pack &c) {
    return make_pack([&](int k) { return hn::MulAdd(a[k], b[k], c[k]); });
}

HWY_INLINE Pack multiply_add(const Pack &a, float b, const Pack &c) {
    return multiply_add(a, broadcast(b), c);
}

// y <= 0 ? replacement : y
HWY_INLINE Pack replace_nonpositive(const Pack &y, const Pack &replacement) {
    return make_pack([&](int k) {
        return hn::IfThenElse(hn::Le(y[k], hn::Zero(FloatTag())), replacement[k], y[k]);
    });
}

// y <= 0 ? 0 : y
HWY_INLINE Pack zero_nonpositive(const Pack &y) {
    return make_pack(
        [&](int k) { return hn::IfThenZeroElse(hn::Le(y[k], hn::Zero(FloatTag())), y[k]); });
}

// How many elements of a pack exist is either an int, or Whole where the compiler should know.
struct Whole {};

// Calls `step(first, count)` for each pack of a row.
template <class Step>
HWY_INLINE void for_each_pack(dim_t row_length, const Step &step) {
    dim_t first = 0;
    for (; first + lanes <= row_length; first += lanes) step(first, Whole());
    if (first < row_length) step(first, static_cast<int>(row_length - first));
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
