// The 8-bit floats, and a store of s8 that suits any order of lanes. Stores round once, to nearest
// even. They saturate, and never stream.
#pragma once

#include "cpu/simd/formats.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

using IntTag = hn::RebindToSigned<FloatTag>;
using ShortTag = hn::RebindToSigned<HalfWordTag>;

// `Conversion` narrows a vector of even elements and one of odd ones into 16-bit lanes.
template <class Conversion, Order given = Order::linear>
struct PairedBytes {
    using Element = typename Conversion::Element;
    using Real = float;
    static constexpr Order order = given;

    template <class Count>
    BNORM_ON_PACK static Pack<float> load(const Element *from, Count count) {
        const Pack<float> bytes = U8::load(from, count);
        return arrange<order>(make_pack<float>(
            [&](int k) { return Conversion::widen(hn::ConvertTo(IntTag(), bytes[k])); }));
    }

    template <class Count>
    BNORM_ON_PACK static void store(const Pack<float> &values, Element *to, Count count,
                                    bool /*streaming*/) {
        if constexpr (hwy::IsSame<Count, Whole>()) {
            const Pack<float> pack =
                order == Order::even_odd ? values : arrange<Order::even_odd>(values);
            const hn::Rebind<Element, HalfWordTag> bytes;
            unrolled<vectors<float> / 2>([&](int k) {
                const HalfWords narrowed = Conversion::narrow(pack[2 * k], pack[2 * k + 1]);
                hn::StoreU(hn::DemoteTo(bytes, hn::BitCast(ShortTag(), narrowed)), bytes,
                           to + 2 * k * vector_lanes<float>);
            });
        } else {
            Element staged[lanes];
            store(values, staged, Whole(), false);
            copy_few<lanes>(staged, to, count);
        }
    }
};

// It only narrows, and takes NaN as 0.
struct S8Conversion {
    using Element = int8_t;

    BNORM_INLINE static HalfWords narrow(Vector even, Vector odd) {
        return low_halves(nearest(even), nearest(odd));
    }

private:
    BNORM_INLINE static Words nearest(Vector value) {
        const Vector clamped =
            hn::Max(hn::Set(FloatTag(), INT8_MIN), hn::Min(hn::Set(FloatTag(), INT8_MAX), value));
        // On x86 a NaN is still there, and converts to an integer whose low half is 0.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
        return {_mm512_maskz_cvtps_epi32(0xffff, clamped.raw)};
#elif BNORM_HAS_AVX2
        return {_mm256_cvtps_epi32(clamped.raw)};
#else
        return hn::BitCast(WordTag(),
                           hn::NearestInt(hn::IfThenElseZero(hn::Eq(value, value), clamped)));
#endif
    }
};

// `highest` is the bits of the largest finite value. The pattern after it is NaN or infinity. A NaN
// that is narrowed must be quiet, as every result of arithmetic is.
template <int fraction, int highest>
struct Float8Conversion {
    using Element = uint8_t;

    static constexpr int bias = (1 << (6 - fraction)) - 1;
    static constexpr int dropped = 23 - fraction;
    static constexpr int nan = 0x7f;

    BNORM_INLINE static Vector widen(hn::Vec<IntTag> byte) {
        const auto all = [](int32_t value) { return hn::Set(IntTag(), value); };
        const auto magnitude = hn::And(byte, all(nan));
        const Vector subnormal = hn::Mul(hn::ConvertTo(FloatTag(), magnitude),
                                         hn::Set(FloatTag(), 2.0F / (1 << (bias + fraction))));
        auto wide = hn::Add(hn::ShiftLeft<dropped>(magnitude), all((127 - bias) << 23));
        wide = hn::IfThenElse(hn::Lt(magnitude, all(1 << fraction)),
                              hn::BitCast(IntTag(), subnormal), wide);
        wide = hn::IfThenElse(hn::Gt(magnitude, all(highest)), all(0x7fc00000), wide);
        if (highest + 1 < nan)
            wide = hn::IfThenElse(hn::Eq(magnitude, all(highest + 1)), all(0x7f800000), wide);
        return hn::BitCast(FloatTag(), hn::Or(wide, hn::ShiftLeft<24>(hn::Xor(byte, magnitude))));
    }

    // Adding a power of two whose last place is that of the result does the rounding, and leaves
    // the digits in the sum's low bits. The rest works on 16-bit lanes, to serve both vectors.
    BNORM_INLINE static HalfWords narrow(Vector even, Vector odd) {
        const auto all = [](int value) {
            return hn::Set(HalfWordTag(), static_cast<uint16_t>(value));
        };
        const auto words = [](auto vector) { return hn::BitCast(WordTag(), vector); };
        const auto shorts = [](HalfWords vector) { return hn::BitCast(ShortTag(), vector); };
        constexpr int lowest_exponent = (128 - bias) << 7;
        const HalfWords high = high_halves(words(even), words(odd));
        const HalfWords sign = hn::And(high, all(0x8000));
        const HalfWords exponent =
            hn::SaturatedSub(hn::And(high, all(0x7f80)), all(lowest_exponent));
        const Words powers =
            words(hn::Or(hn::Add(exponent, all(lowest_exponent + (dropped << 7))), sign));
        const HalfWords digits = low_halves(
            words(hn::Add(even, hn::BitCast(FloatTag(), hn::ShiftLeft<16>(powers)))),
            words(hn::Add(
                odd, hn::BitCast(FloatTag(), hn::And(powers, hn::Set(WordTag(), 0xffff0000))))));
        const HalfWords magnitude =
            hn::Min(hn::SaturatedAdd(digits, hn::ShiftRight<7 - fraction>(exponent)), all(highest));
        const auto is_nan =
            hn::RebindMask(HalfWordTag(), hn::Gt(shorts(hn::Xor(high, sign)), shorts(all(0x7f80))));
        return hn::Or(hn::IfThenElse(is_nan, all(nan), magnitude), hn::ShiftRight<8>(sign));
    }
};

using E5m2Conversion = Float8Conversion<2, 0x7b>;
using E4m3Conversion = Float8Conversion<3, 0x7e>;

}  // namespace bnorm::impl::cpu::BNORM_TARGET
