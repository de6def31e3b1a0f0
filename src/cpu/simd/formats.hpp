// How each data type is loaded into packs and stored from them.
//
// Narrowing rounds to nearest even and keeps infinities and NaN. Highway's own software
// conversions do neither in every version that we support, so they are not used.
#pragma once

#include "cpu/simd/access.hpp"
#include "cpu/simd/lane_order.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "a word's low half must be its even element");

using Words = hn::Vec<WordTag>;
using HalfWords = hn::Vec<HalfWordTag>;

// The type of the arithmetic itself.
template <class Type>
struct Native {
    using Element = Type;
    using Real = Type;
    static constexpr Order order = Order::linear;

    template <class Count>
    BNORM_ON_PACK static Pack<Real> load(const Element *from, Count count) {
        return make_pack<Real>(
            [&](int k) { return load_vector(TagOf<Real>(), from, k * vector_lanes<Real>, count); });
    }

    template <class Count>
    BNORM_ON_PACK static void store(const Pack<Real> &pack, Element *to, Count count,
                                    bool streaming = false) {
        unrolled<vectors<Real>>([&](int k) {
            store_vector(pack[k], TagOf<Real>(), to, k * vector_lanes<Real>, count, streaming);
        });
    }
};

// A 16-bit format. `Conversion` widens one vector, and narrows two into one. Any other order than
// its own costs shuffles.
template <class Conversion, Order wanted = Conversion::order>
struct Narrow {
    using Element = uint16_t;
    using Real = float;
    static constexpr Order order = wanted;
    static constexpr int width = vector_lanes<float>;

    template <class Count>
    BNORM_ON_PACK static Pack<float> load(const Element *from, Count count) {
        return make_pack<float>([&](int k) {
            if constexpr (order == Order::even_odd) {
                const Words pairs = hn::BitCast(
                    WordTag(), load_vector(HalfWordTag(), from, k / 2 * 2 * width, count));
                return Conversion::widen(k % 2 == 0
                                             ? hn::ShiftLeft<16>(pairs)
                                             : hn::And(pairs, hn::Set(WordTag(), 0xffff0000)));
            } else {
                const auto stored =
                    load_vector(hn::Rebind<uint16_t, FloatTag>(), from, k * width, count);
                if constexpr (Conversion::order == Order::linear) {
                    return Conversion::widen(stored);
                } else {
                    return Conversion::widen(hn::ShiftLeft<16>(hn::PromoteTo(WordTag(), stored)));
                }
            }
        });
    }

    template <class Count>
    BNORM_ON_PACK static void store(const Pack<float> &values, Element *to, Count count,
                                    bool streaming) {
        const Pack<float> pack =
            order == Conversion::order ? values : arrange<Conversion::order>(values);
        unrolled<vectors<float> / 2>([&](int k) {
            store_vector(Conversion::narrow(pack[2 * k], pack[2 * k + 1]), HalfWordTag(), to,
                         2 * k * width, count, streaming);
        });
    }
};

// Stores saturate, take NaN as 0, and never stream.
template <class Integer>
struct Byte {
    using Element = Integer;
    using Real = float;
    static constexpr Order order = Order::linear;
    using StoredTag = hn::Rebind<Integer, FloatTag>;
    static constexpr int width = vector_lanes<float>;

    template <class Count>
    BNORM_ON_PACK static Pack<float> load(const Element *from, Count count) {
        if constexpr (BNORM_HAS_MASKED_ACCESS || hwy::IsSame<Count, Whole>()) {
            return make_pack<float>([&](int k) {
                return hn::ConvertTo(
                    FloatTag(), hn::PromoteTo(TagOf<int32_t>(),
                                              load_vector(StoredTag(), from, k * width, count)));
            });
        } else {
            Element staged[lanes] = {};
            copy_few<lanes>(from, staged, count);
            return load(staged, Whole());
        }
    }

    template <class Count>
    BNORM_ON_PACK static void store(const Pack<float> &pack, Element *to, Count count,
                                    bool /*streaming*/) {
        if constexpr (BNORM_HAS_MASKED_ACCESS || hwy::IsSame<Count, Whole>()) {
            unrolled<vectors<float>>([&](int k) {
                store_vector(narrow(pack[k]), StoredTag(), to, k * width, count, false);
            });
        } else {
            Element staged[lanes];
            store(pack, staged, Whole(), false);
            copy_few<lanes>(staged, to, count);
        }
    }

private:
    BNORM_INLINE static hn::Vec<StoredTag> narrow(Vector value) {
        const auto is_number = hn::Eq(value, value);
        const Vector capped = hn::Min(value, hn::Set(FloatTag(), hwy::LimitsMax<Integer>()));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
        // What is too low for 32 bits becomes the lowest of them.
        if constexpr (hwy::IsSigned<Integer>()) {
            return {_mm512_maskz_cvtsepi32_epi8(
                is_number.raw, _mm512_maskz_cvtps_epi32(is_number.raw, capped.raw))};
        }
#endif
        const Vector clamped = hn::IfThenElseZero(
            is_number, hn::Max(capped, hn::Set(FloatTag(), hwy::LimitsMin<Integer>())));
        return hn::DemoteTo(StoredTag(), hn::NearestInt(clamped));
    }
};

// Interleaves the low halves of `even` and of `odd`.
HWY_INLINE HalfWords low_halves(Words even, Words odd) {
    return hn::OddEven(hn::BitCast(HalfWordTag(), hn::ShiftLeft<16>(odd)),
                       hn::BitCast(HalfWordTag(), even));
}

HWY_INLINE HalfWords high_halves(Words even, Words odd) {
    return hn::OddEven(hn::BitCast(HalfWordTag(), odd),
                       hn::BitCast(HalfWordTag(), hn::ShiftRight<16>(even)));
}

struct Bf16Conversion {
    static constexpr Order order = Order::even_odd;

    static Vector widen(Words in_high_half) { return hn::BitCast(FloatTag(), in_high_half); }

#if defined(__AVX512BF16__)
    // The instruction flushes denormals to zero.
    static HalfWords narrow(Vector even, Vector odd) {
        const __m512i in_turn =
            _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8, 23, 7,
                             22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
        return {_mm512_permutexvar_epi16(in_turn, (__m512i)_mm512_cvtne2ps_pbh(odd.raw, even.raw))};
    }
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // As below, but masks save three instructions and spread the rest over both ports.
    static HalfWords narrow(Vector even, Vector odd) {
        const __m512i swap_halves =
            _mm512_set4_epi32(0x0d0c0f0e, 0x09080b0a, 0x05040706, 0x01000302);
        constexpr __mmask64 low = 0x3333333333333333;
        const __m512i evens = _mm512_castps_si512(even.raw);
        const __m512i odds = _mm512_castps_si512(odd.raw);
        const HalfWordTag halves;
        const HalfWords kept{_mm512_mask_shuffle_epi8(odds, low, evens, swap_halves)};
        const HalfWords dropped{_mm512_mask_shuffle_epi8(evens, ~low, odds, swap_halves)};
        const HalfWords one = hn::Set(halves, 1);
        const auto carries = hn::Gt(hn::OrAnd(dropped, kept, one), hn::Set(halves, 0x8000));
        const hn::RebindToSigned<HalfWordTag> signs;
        const __m512i safe = hn::Min(hn::BitCast(signs, kept), hn::Set(signs, 0x7ffe)).raw;
        return {_mm512_mask_adds_epu16(safe, carries.raw, safe, one.raw)};
    }
#else
    // Works on 16-bit lanes, so each step serves both vectors. A NaN must be quiet, as every
    // result of arithmetic is.
    static HalfWords narrow(Vector even, Vector odd) {
        const HalfWordTag halves;
        const auto at_most = [&](int16_t limit, HalfWords value) {
            const hn::RebindToSigned<HalfWordTag> as_signed;
            return hn::BitCast(halves,
                               hn::Min(hn::BitCast(as_signed, value), hn::Set(as_signed, limit)));
        };
        const HalfWords kept =
            high_halves(hn::BitCast(WordTag(), even), hn::BitCast(WordTag(), odd));
        const HalfWords dropped =
            low_halves(hn::BitCast(WordTag(), even), hn::BitCast(WordTag(), odd));
        // The carry is 1 above a tie. An odd `kept` tips the tie itself over.
        const HalfWords tipped = hn::Or(dropped, hn::And(kept, hn::Set(halves, 1)));
        const HalfWords carry = at_most(1, hn::SaturatedSub(tipped, hn::Set(halves, 0x8000)));
        // A carry must not turn the NaNs 0x7fff and 0xffff into zeros.
        return hn::SaturatedAdd(at_most(0x7ffe, kept), carry);
    }
#endif
};

#if BNORM_HAS_AVX2 || (defined(__aarch64__) && HWY_TARGET != HWY_EMU128)

struct F16Conversion {
    static constexpr Order order = Order::linear;
    using StoredTag = hn::Rebind<uint16_t, FloatTag>;
    using HalfTag = hn::Rebind<hwy::float16_t, FloatTag>;

    static Vector widen(hn::Vec<StoredTag> stored) {
        return hn::PromoteTo(FloatTag(), hn::BitCast(HalfTag(), stored));
    }

    static HalfWords narrow(Vector first, Vector second) {
        return hn::Combine(HalfWordTag(), hn::BitCast(StoredTag(), hn::DemoteTo(HalfTag(), second)),
                           hn::BitCast(StoredTag(), hn::DemoteTo(HalfTag(), first)));
    }
};

#else

struct F16Conversion {
    static constexpr Order order = Order::even_odd;

    static Vector widen(Words in_high_half) {
        const Ints magnitude = hn::ShiftRight<3>(magnitude_of(in_high_half));
        const Ints normal = hn::Add(magnitude, all(rebias));
        const Ints special = hn::Or(magnitude, all(f32_infinity));
        const Vector subnormal =
            hn::Mul(hn::ConvertTo(FloatTag(), magnitude), hn::Set(FloatTag(), 0x1p-37F));
        Ints wide =
            hn::IfThenElse(hn::Lt(magnitude, all(f16_infinity << dropped)), normal, special);
        wide = hn::IfThenElse(hn::Lt(magnitude, all(smallest_normal - rebias)),
                              hn::BitCast(IntTag(), subnormal), wide);
        return hn::BitCast(FloatTag(), hn::Or(hn::BitCast(WordTag(), wide), sign_of(in_high_half)));
    }

    static HalfWords narrow(Vector even, Vector odd) {
        return low_halves(narrow(even), narrow(odd));
    }

private:
    using IntTag = hn::RebindToSigned<FloatTag>;
    using Ints = hn::Vec<IntTag>;

    static constexpr int dropped = 13;
    static constexpr int32_t rebias = (127 - 15) << 23;
    static constexpr int32_t smallest_normal = rebias + (1 << 23);
    static constexpr int32_t f32_infinity = 0x7f800000;
    static constexpr int32_t f16_infinity = 0x7c00;
    static constexpr int32_t f16_nan = 0x7e00;

    static Ints all(int32_t value) { return hn::Set(IntTag(), value); }
    static Ints magnitude_of(Words bits) {
        return hn::And(hn::BitCast(IntTag(), bits), all(0x7fffffff));
    }
    static Words sign_of(Words bits) { return hn::And(bits, hn::Set(WordTag(), 0x80000000)); }

    static Words narrow(Vector value) {
        const Words bits = hn::BitCast(WordTag(), value);
        const Ints magnitude = magnitude_of(bits);
        const Ints odd = hn::And(hn::ShiftRight<dropped>(magnitude), all(1));
        const Ints rounded = hn::Add(hn::Add(magnitude, all(0xfff - rebias)), odd);
        // Next to 0.5 the spacing of f32 is that of f16's subnormals, so the addition rounds.
        const Vector half = hn::Set(FloatTag(), 0.5F);
        const Ints subnormal = hn::Sub(hn::BitCast(IntTag(), hn::Add(hn::Abs(value), half)),
                                       hn::BitCast(IntTag(), half));
        Ints result = hn::Min(hn::ShiftRight<dropped>(rounded), all(f16_infinity));
        result = hn::IfThenElse(hn::Lt(magnitude, all(smallest_normal)), subnormal, result);
        result = hn::IfThenElse(hn::Gt(magnitude, all(f32_infinity)), all(f16_nan), result);
        return hn::Or(hn::BitCast(WordTag(), result), hn::ShiftRight<16>(sign_of(bits)));
    }
};

#endif

// Veltkamp's splitting, which rounds to nearest even in a third of the instructions that narrowing
// and widening take. It is for normal values below 2^111.
HWY_INLINE Pack<float> rounded_to_bf16(const Pack<float> &values) {
    const Pack<float> large = values * broadcast(0x1p16F + 1);
    return large - (large - values);
}

HWY_INLINE Pack<float> rounded_to_f16(const Pack<float> &values) {
    uint16_t stored[lanes];
    Narrow<F16Conversion>::store(values, stored, Whole(), false);
    return Narrow<F16Conversion>::load(stored, Whole());
}

using S8 = Byte<int8_t>;
using U8 = Byte<uint8_t>;
using F64 = Native<double>;
using F32 = Native<float>;
using Bf16 = Narrow<Bf16Conversion>;
using F16 = Narrow<F16Conversion>;
using LinearBf16 = Narrow<Bf16Conversion, Order::linear>;
using LinearF16 = Narrow<F16Conversion, Order::linear>;

}  // namespace bnorm::impl::cpu::BNORM_TARGET
