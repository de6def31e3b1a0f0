// The AVX-512 instructions that LLVM has no portable form of, as Intel's manual defines them. Each
// has the name and the arguments of LLVM's intrinsic. See launcher.sh.
#include <immintrin.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace {

template <class Lane, int count = 64 / sizeof(Lane)>
using Vector [[gnu::vector_size(count * sizeof(Lane))]] = Lane;

using I8 = Vector<int8_t>;
using I16 = Vector<int16_t>;
using I32 = Vector<int32_t>;
using I64 = Vector<int64_t>;
using U16 = Vector<uint16_t>;
using U32 = Vector<uint32_t>;
using F32 = Vector<float>;
using F64 = Vector<double>;
using Bytes = Vector<int8_t, 16>;
using Halves = Vector<int16_t, 16>;

template <class V>
constexpr int lanes = sizeof(V) / sizeof(V{}[0]);

template <class V, class Lane>
V with_lanes(const Lane &lane) {
    V result;
    for (int i = 0; i < lanes<V>; ++i) result[i] = lane(i);
    return result;
}

template <class V, class Lane>
V masked(V otherwise, uint16_t mask, const Lane &lane) {
    return with_lanes<V>([&](int i) { return (mask >> i & 1) != 0 ? lane(i) : otherwise[i]; });
}

template <class V, class Indices>
V permuted(V table, Indices indices) {
    return with_lanes<V>([&](int i) { return table[indices[i] & (lanes<V> - 1)]; });
}

template <class Narrow>
Narrow saturated(int value) {
    using Limits = std::numeric_limits<Narrow>;
    return static_cast<Narrow>(std::clamp<int>(value, Limits::min(), Limits::max()));
}

// Each 128-bit block has the lanes of that block of `a`, and then those of `b`.
template <class Narrow, class Result, class V>
Result packed(V a, V b) {
    constexpr int block = lanes<V> / 4;
    return with_lanes<Result>([&](int i) {
        return saturated<Narrow>((i / block % 2 == 0 ? a : b)[i / block / 2 * block + i % block]);
    });
}

int32_t as_integer(float whole) {
    return std::fabs(whole) < 0x1p31F ? static_cast<int32_t>(whole) : INT32_MIN;
}

uint16_t as_bf16(float value) {
    const auto bits = __builtin_bit_cast(uint32_t, value);
    if (std::isnan(value)) return bits >> 16 | 0x40;
    if ((bits & 0x7f800000) == 0) return bits >> 16 & 0x8000;
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// As bits of the argument of vfpclassps. A positive normal number has none.
int classes_of(float value) {
    const bool is_negative = std::signbit(value);
    if (std::isnan(value)) return (__builtin_bit_cast(uint32_t, value) & 0x400000) != 0 ? 1 : 128;
    if (value == 0) return is_negative ? 4 : 2;
    if (std::isinf(value)) return is_negative ? 16 : 8;
    return (std::isnormal(value) ? 0 : 32) | (is_negative ? 64 : 0);
}

}  // namespace

#define INSTRUCTION(Result, name, intrinsic, ...)     \
    Result name(__VA_ARGS__) asm("avx512" intrinsic); \
    Result name(__VA_ARGS__)

// No kernel asks for another rounding than the current one.
INSTRUCTION(F32, vmaxps, ".max.ps.512", F32 a, F32 b, int /*rounding*/) { return a > b ? a : b; }
INSTRUCTION(F32, vminps, ".min.ps.512", F32 a, F32 b, int /*rounding*/) { return a < b ? a : b; }
INSTRUCTION(F64, vmaxpd, ".max.pd.512", F64 a, F64 b, int /*rounding*/) { return a > b ? a : b; }

INSTRUCTION(F32, vpermps, ".permvar.sf.512", F32 table, I32 at) { return permuted(table, at); }
INSTRUCTION(F64, vpermpd, ".permvar.df.512", F64 table, I64 at) { return permuted(table, at); }
INSTRUCTION(I16, vpermw, ".permvar.hi.512", I16 table, I16 at) { return permuted(table, at); }
INSTRUCTION(I32, vpermd, ".permvar.si.512", I32 table, I32 at) { return permuted(table, at); }
INSTRUCTION(I64, vpermq, ".permvar.di.512", I64 table, I64 at) { return permuted(table, at); }

INSTRUCTION(F32, vpermi2ps, ".vpermi2var.ps.512", F32 low, I32 at, F32 high) {
    return (at & 16) != 0 ? permuted(high, at) : permuted(low, at);
}

INSTRUCTION(I8, vpshufb, ".pshuf.b.512", I8 table, I8 at) {
    return with_lanes<I8>([&](int i) { return at[i] < 0 ? 0 : table[i / 16 * 16 + (at[i] & 15)]; });
}

INSTRUCTION(U32, vpslld, ".pslli.d.512", U32 a, uint32_t by) { return by < 32 ? a << by : U32{}; }
INSTRUCTION(U32, vpsrld, ".psrli.d.512", U32 a, uint32_t by) { return by < 32 ? a >> by : U32{}; }
INSTRUCTION(U16, vpsrlw, ".psrli.w.512", U16 a, uint32_t by) { return by < 16 ? a >> by : U16{}; }
INSTRUCTION(I32, vpsrad, ".psrai.d.512", I32 a, uint32_t by) { return a >> std::min(by, 31U); }

INSTRUCTION(I32, vpsrad_by_vector, ".psra.d.512", I32 a, Vector<uint32_t, 4> by) {
    return vpsrad(a, by[1] != 0 ? 31 : by[0]);
}

INSTRUCTION(I64, vpternlogq, ".pternlog.q.512", I64 a, I64 b, I64 c, int table) {
    I64 result{};
    for (int row = 0; row < 8; ++row) {
        const auto as_in_row = [&](I64 bits, int bit) { return (row & bit) != 0 ? bits : ~bits; };
        if ((table >> row & 1) != 0) result |= as_in_row(a, 4) & as_in_row(b, 2) & as_in_row(c, 1);
    }
    return result;
}

INSTRUCTION(I16, vpackusdw, ".packusdw.512", I32 a, I32 b) { return packed<uint16_t, I16>(a, b); }
INSTRUCTION(I8, vpacksswb, ".packsswb.512", I16 a, I16 b) { return packed<int8_t, I8>(a, b); }
INSTRUCTION(I8, vpackuswb, ".packuswb.512", I16 a, I16 b) { return packed<uint8_t, I8>(a, b); }

INSTRUCTION(Bytes, vpmovsdb, ".mask.pmovs.db.512", I32 a, Bytes otherwise, uint16_t mask) {
    return masked(otherwise, mask, [&](int i) { return saturated<int8_t>(a[i]); });
}

INSTRUCTION(I32, vcvtps2dq, ".mask.cvtps2dq.512", F32 a, I32 otherwise, uint16_t mask,
            int /*rounding*/) {
    return masked(otherwise, mask, [&](int i) { return as_integer(std::rint(a[i])); });
}

INSTRUCTION(I32, vcvttps2dq, ".mask.cvttps2dq.512", F32 a, I32 otherwise, uint16_t mask,
            int /*rounding*/) {
    return masked(otherwise, mask, [&](int i) { return as_integer(std::trunc(a[i])); });
}

INSTRUCTION(Halves, vcvtps2ph, ".mask.vcvtps2ph.512", F32 a, int /*rounding*/, Halves otherwise,
            uint16_t mask) {
    return masked(otherwise, mask, [&](int i) { return _cvtss_sh(a[i], 0); });
}

INSTRUCTION(U16, vcvtne2ps2bf16, "bf16.cvtne2ps2bf16.512", F32 high, F32 low) {
    return with_lanes<U16>([&](int i) { return as_bf16((i < 16 ? low : high)[i % 16]); });
}

// Without mask registers, LLVM passes a vector of bits as one of bytes.
INSTRUCTION(Bytes, vfpclassps, ".fpclass.ps.512", F32 a, int classes) {
    return with_lanes<Bytes>([&](int i) { return (classes_of(a[i]) & classes) != 0 ? -1 : 0; });
}
