// The 8-bit floats. Stores round once, to nearest even. They saturate, and never stream.
#pragma once

#include "cpu/simd/formats.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// `highest` is the bits of the largest finite value. The pattern after it is NaN or infinity.
template <int fraction, int highest>
struct Float8 {
    using Element = uint8_t;
    using Real = float;
    static constexpr Order order = Order::linear;

    template <class Count>
    BNORM_STEP static Pack<float> load(const Element *from, Count count) {
        const Pack<float> bytes = U8::load(from, count);
        return make_pack<float>([&](int k) { return widen(hn::ConvertTo(IntTag(), bytes[k])); });
    }

    // A NaN must be quiet, as every result of arithmetic is.
    template <class Count>
    BNORM_STEP static void store(const Pack<float> &values, Element *to, Count count,
                                 bool /*streaming*/) {
        if constexpr (hwy::IsSame<Count, Whole>()) {
            const Pack<float> pack = arrange<Order::even_odd>(values);
            const hn::Rebind<uint8_t, HalfWordTag> bytes;
            unrolled<vectors<float> / 2>([&](int k) {
                const HalfWords narrowed = narrow(pack[2 * k], pack[2 * k + 1]);
                hn::StoreU(hn::DemoteTo(bytes, hn::BitCast(ShortTag(), narrowed)), bytes,
                           to + 2 * k * vector_lanes<float>);
            });
        } else {
            Element staged[lanes];
            store(values, staged, Whole(), false);
            copy_few<lanes>(staged, to, count);
        }
    }

private:
    using IntTag = hn::RebindToSigned<FloatTag>;
    using ShortTag = hn::RebindToSigned<HalfWordTag>;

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

using E5m2 = Float8<2, 0x7b>;
using E4m3 = Float8<3, 0x7e>;

}  // namespace bnorm::impl::cpu::BNORM_TARGET
