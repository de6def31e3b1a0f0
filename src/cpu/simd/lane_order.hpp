// Which element each lane of a pack holds, and the operations that depend on it.
//
// A vector of bf16 widens cheapest into one vector of its even elements and one of its odd ones.
// Arithmetic does not mind. Only values and bits that belong to given elements must follow.
#pragma once

#include <cstring>

#include "cpu/simd/pack.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

enum class Order { linear, even_odd };

using WordTag = hn::RebindToUnsigned<FloatTag>;
using HalfWordTag = hn::Repartition<uint16_t, FloatTag>;

// Rearranges a pack that is in linear order.
template <Order order, class Real>
HWY_INLINE Pack<Real> arrange(const Pack<Real> &linear) {
    if constexpr (order == Order::linear) return linear;
    return make_pack<Real>([&](int k) {
        return k % 2 == 0 ? hn::ConcatEven(TagOf<Real>(), linear[k + 1], linear[k])
                          : hn::ConcatOdd(TagOf<Real>(), linear[k], linear[k - 1]);
    });
}

// `period` values, over and over. It must be a power of two; a whole vector is read regardless.
template <Order order, class Real>
HWY_INLINE Pack<Real> repeat_values(const Real *values, int period) {
    if (period == 1) return broadcast(values[0]);
    const TagOf<Real> tag;
    const hn::RebindToSigned<TagOf<Real>> ints;
    const auto wrapped =
        hn::IndicesFromVec(tag, hn::And(hn::Iota(ints, 0), hn::Set(ints, period - 1)));
    return arrange<order>(make_pack<Real>([&](int k) {
        return hn::TableLookupLanes(
            hn::LoadU(tag, values + ((k * vector_lanes<Real>)&(period - 1))), wrapped);
    }));
}

// Adds each lane to its element's total.
template <Order order, class Real>
HWY_INLINE void add_to_totals(const Pack<Real> &pack, double *totals) {
    Real values[lanes];
    unrolled<vectors<Real>>([&](int k) {
        Real *to = values + k * vector_lanes<Real>;
        if constexpr (order == Order::linear) {
            hn::StoreU(pack[k], TagOf<Real>(), to);
        } else if (k % 2 == 0) {
            hn::StoreInterleaved2(pack[k], pack[k + 1], TagOf<Real>(), to);
        }
    });
    const TagOf<double> tag;
    unrolled<vectors<double>>([&](int k) {
        const int first = k * vector_lanes<double>;
        const auto own = hn::LoadU(hn::Rebind<Real, TagOf<double>>(), values + first);
        const auto before = hn::LoadU(tag, totals + first);
        if constexpr (hwy::IsSame<Real, double>()) {
            hn::StoreU(hn::Add(before, own), tag, totals + first);
        } else {
            hn::StoreU(hn::Add(before, hn::PromoteTo(tag, own)), tag, totals + first);
        }
    });
}

// A bit for each element of a pack, the first element's lowest.
using Bits = uint32_t;

HWY_INLINE Bits first_bits(int count) { return (Bits{1} << count) - 1; }

template <Order order, class Real>
struct BitOfLane {
    hwy::MakeUnsigned<Real> values[lanes] = {};
    uint32_t to_sign[lanes] = {};

    constexpr BitOfLane() {
        constexpr int width = vector_lanes<Real>;
        for (int lane = 0; lane < lanes; ++lane) {
            const int k = lane / width;
            const int paired = k / 2 * 2 * width + lane % width * 2 + k % 2;
            const int bit = order == Order::linear ? lane : paired;
            values[lane] = Bits{1} << bit;
            to_sign[lane] = 31 - bit;
        }
    }
};

// Whether the bit of each lane of vector k is set.
template <Order order, class Real>
HWY_INLINE hn::Mask<TagOf<Real>> mask_of(Bits bits, int k) {
    static constexpr BitOfLane<order, Real> bit_of_lane;
    const hn::RebindToUnsigned<TagOf<Real>> words;
    return hn::RebindMask(
        TagOf<Real>(), hn::TestBit(hn::Set(words, bits),
                                   hn::LoadU(words, bit_of_lane.values + k * vector_lanes<Real>)));
}

// Zeroes the elements whose bit is clear.
template <Order order, class Real>
HWY_INLINE Pack<Real> keep(const Pack<Real> &pack, Bits bits) {
#if HWY_TARGET == HWY_AVX2
    // Shifting each lane's bit into its sign saves a third of the instructions.
    if constexpr (hwy::IsSame<Real, float>()) {
        static constexpr BitOfLane<order, Real> bit_of_lane;
        return make_pack<Real>([&](int k) {
            const auto signs =
                hn::Shl(hn::Set(WordTag(), bits),
                        hn::LoadU(WordTag(), bit_of_lane.to_sign + k * vector_lanes<Real>));
            return hn::IfNegativeThenElse(hn::BitCast(FloatTag(), signs), pack[k],
                                          hn::Zero(FloatTag()));
        });
    }
#endif
    return make_pack<Real>(
        [&](int k) { return hn::IfThenElseZero(mask_of<order, Real>(bits, k), pack[k]); });
}

// Replaces them instead.
template <Order order = Order::linear, class Real>
HWY_INLINE Pack<Real> keep_or(const Pack<Real> &pack, Bits bits, const Pack<Real> &otherwise) {
    return make_pack<Real>([&](int k) {
        return hn::IfThenElse(mask_of<order, Real>(bits, k), pack[k], otherwise[k]);
    });
}

template <class Tag>
HWY_INLINE Bits bits_of(Tag tag, hn::Mask<Tag> mask) {
    uint8_t bytes[8];
    Bits bits = 0;
    std::memcpy(&bits, bytes, hn::StoreMaskBits(tag, mask, bytes));
    return bits;
}

// Sets the bits of the elements for which `test(k)`, a mask for vector k, holds.
template <Order order, class Real, class Test>
HWY_INLINE Bits bits_where(const Test &test) {
    Bits bits = 0;
    unrolled<vectors<Real>>([&](int k) {
        if constexpr (order == Order::linear) {
            bits |= bits_of(TagOf<Real>(), test(k)) << (k * vector_lanes<Real>);
        } else if (k % 2 == 0) {
            const auto as_halves = [&](int i) {
                return hn::BitCast(HalfWordTag(), hn::VecFromMask(FloatTag(), test(i)));
            };
            const auto pair = hn::MaskFromVec(hn::OddEven(as_halves(k + 1), as_halves(k)));
            bits |= bits_of(HalfWordTag(), pair) << (k * vector_lanes<Real>);
        }
    });
    return bits;
}

// The bits of the elements for which a <= b, and for which a > b.
template <Order order = Order::linear, class Real>
HWY_INLINE Bits at_most(const Pack<Real> &a, const Pack<Real> &b) {
    return bits_where<order, Real>([&](int k) { return hn::Le(a[k], b[k]); });
}

template <class Real>
HWY_INLINE Bits above(const Pack<Real> &a, const Pack<Real> &b) {
    return bits_where<Order::linear, Real>([&](int k) { return hn::Gt(a[k], b[k]); });
}

HWY_INLINE Bits load_bits(const uint8_t *from, Whole /*count*/) {
    Bits bits = 0;
    std::memcpy(&bits, from, lanes / 8);
    return bits;
}

HWY_INLINE Bits load_bits(const uint8_t *from, int count) {
    Bits bits = 0;
    unrolled<lanes / 8>([&](int k) {
        if (8 * k < count) bits |= Bits{from[k]} << (8 * k);
    });
    return bits;
}

HWY_INLINE void store_bits(Bits bits, uint8_t *to, Whole /*count*/) {
    std::memcpy(to, &bits, lanes / 8);
}

HWY_INLINE void store_bits(Bits bits, uint8_t *to, int count) {
    unrolled<lanes / 8>([&](int k) {
        if (8 * k < count) to[k] = static_cast<uint8_t>((bits & first_bits(count)) >> (8 * k));
    });
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
