// Which element each lane of a pack holds, and the operations that depend on it.
//
// A vector of bf16 widens cheapest into one vector of its even elements and one of its odd ones.
// Arithmetic does not mind. Only values and mask bits that belong to given elements must follow.
#pragma once

#include <cstring>

#include "cpu/simd/pack.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

enum class Order { linear, even_odd };

using WordTag = hn::RebindToUnsigned<FloatTag>;
using HalfWordTag = hn::Repartition<uint16_t, FloatTag>;

// Rearranges a pack that is in linear order.
template <Order order>
HWY_INLINE Pack arrange(const Pack &linear) {
    if constexpr (order == Order::linear) return linear;
    return make_pack([&](int k) {
        return k % 2 == 0 ? hn::ConcatEven(FloatTag(), linear[k + 1], linear[k])
                          : hn::ConcatOdd(FloatTag(), linear[k], linear[k - 1]);
    });
}

// One value for each element.
template <Order order>
HWY_INLINE Pack load_values(const float *values) {
    return arrange<order>(
        make_pack([&](int k) { return hn::LoadU(FloatTag(), values + k * vector_lanes); }));
}

// `period` values, over and over. It must be a power of two; a whole vector is read regardless.
template <Order order>
HWY_INLINE Pack repeat_values(const float *values, int period) {
    if (period == 1) return broadcast(values[0]);
    const hn::RebindToSigned<FloatTag> ints;
    const auto wrapped =
        hn::IndicesFromVec(FloatTag(), hn::And(hn::Iota(ints, 0), hn::Set(ints, period - 1)));
    return arrange<order>(make_pack([&](int k) {
        return hn::TableLookupLanes(
            hn::LoadU(FloatTag(), values + ((k * vector_lanes) & (period - 1))), wrapped);
    }));
}

// Adds each lane to its element's total.
template <Order order>
HWY_INLINE void add_to_totals(const Pack &pack, double *totals) {
    float values[lanes];
    unrolled<vectors>([&](int k) {
        float *to = values + k * vector_lanes;
        if (order == Order::linear) hn::StoreU(pack[k], FloatTag(), to);
        if (order == Order::even_odd && k % 2 == 0) {
            hn::StoreInterleaved2(pack[k], pack[k + 1], FloatTag(), to);
        }
    });
#pragma omp simd
    for (int i = 0; i < lanes; ++i) totals[i] += values[i];
}

// A bit for each element of a pack, the first element's lowest.
using Bits = uint32_t;

HWY_INLINE Bits first_bits(int count) { return (Bits{1} << count) - 1; }

template <Order order>
struct BitOfLane {
    Bits values[lanes] = {};

    constexpr BitOfLane() {
        for (int lane = 0; lane < lanes; ++lane) {
            const int k = lane / vector_lanes;
            const int paired = k / 2 * 2 * vector_lanes + lane % vector_lanes * 2 + k % 2;
            values[lane] = Bits{1} << (order == Order::linear ? lane : paired);
        }
    }
};

// Zeroes the elements whose bit is clear.
template <Order order>
HWY_INLINE Pack keep(const Pack &pack, Bits bits) {
    static constexpr BitOfLane<order> bit_of_lane;
    return make_pack([&](int k) {
        const auto set = hn::TestBit(hn::Set(WordTag(), bits),
                                     hn::LoadU(WordTag(), bit_of_lane.values + k * vector_lanes));
        return hn::IfThenElseZero(hn::RebindMask(FloatTag(), set), pack[k]);
    });
}

template <class Tag>
HWY_INLINE Bits bits_of(Tag tag, hn::Mask<Tag> mask) {
    uint8_t bytes[8];
    Bits bits = 0;
    std::memcpy(&bits, bytes, hn::StoreMaskBits(tag, mask, bytes));
    return bits;
}

// Sets the bits of the elements that are positive or NaN.
template <Order order>
HWY_INLINE Bits passes_relu(const Pack &y) {
    const auto blocked = [&](int k) { return hn::Le(y[k], hn::Zero(FloatTag())); };
    const auto as_halves = [&](int k) {
        return hn::BitCast(HalfWordTag(), hn::VecFromMask(FloatTag(), blocked(k)));
    };
    Bits bits = 0;
    unrolled<vectors>([&](int k) {
        if (order == Order::linear) {
            bits |= bits_of(FloatTag(), blocked(k)) << (k * vector_lanes);
        } else if (k % 2 == 0) {
            const auto pair = hn::MaskFromVec(hn::OddEven(as_halves(k + 1), as_halves(k)));
            bits |= bits_of(HalfWordTag(), pair) << (k * vector_lanes);
        }
    });
    return ~bits;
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
