// Element types, and conversion of single values. Every type widens to double exactly.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "common/base/type_size.hpp"

namespace bnorm::impl {

// A 16-bit float with a sign, `Fraction` fraction bits, and an exponent in the rest.
template <int Fraction>
class Float16 {
public:
    Float16() = default;

    // Rounds to nearest even. Going through float would round twice.
    explicit Float16(double value) {
        const uint64_t wide = bits_of(value);
        const uint64_t magnitude = wide & ~(uint64_t{1} << 63);
        uint64_t narrow = infinity;
        if (std::isnan(value)) {
            narrow |= 1U << (Fraction - 1);
        } else if (magnitude < bits_of(smallest_normal())) {
            narrow = static_cast<uint64_t>(std::nearbyint(std::fabs(value) / smallest()));
        } else {
            const uint64_t odd = (magnitude >> dropped) & 1;
            const uint64_t half = uint64_t{1} << (dropped - 1);
            narrow = std::min(narrow, (magnitude - rebias + half - 1 + odd) >> dropped);
        }
        bits_ = static_cast<uint16_t>(narrow | (wide >> 63 << 15));
    }

    explicit operator double() const {
        const uint64_t magnitude = bits_ & 0x7fffU;
        uint64_t wide = (magnitude << dropped) + rebias;
        if (magnitude >= infinity) wide |= uint64_t{0x7ff} << 52;
        if (magnitude >> Fraction == 0) wide = bits_of(static_cast<double>(magnitude) * smallest());
        return from_bits(wide | (uint64_t{bits_} >> 15 << 63));
    }

private:
    static constexpr int dropped = 52 - Fraction;
    static constexpr uint64_t bias = (1U << (14 - Fraction)) - 1;
    static constexpr uint64_t rebias = (1023 - bias) << 52;
    static constexpr uint64_t infinity = 0x7fffU >> Fraction << Fraction;

    static uint64_t bits_of(double value) {
        uint64_t bits = 0;
        std::memcpy(&bits, &value, sizeof bits);
        return bits;
    }
    static double from_bits(uint64_t bits) {
        double value = 0;
        std::memcpy(&value, &bits, sizeof value);
        return value;
    }
    static double smallest_normal() { return from_bits(rebias + (uint64_t{1} << 52)); }
    static double smallest() { return smallest_normal() / (1U << Fraction); }

    uint16_t bits_;
};

using f16_t = Float16<10>;
using bf16_t = Float16<7>;

// The same in 8 bits. Without an infinity, only the highest pattern is NaN.
template <int Fraction, bool has_infinity>
class Float8 {
public:
    Float8() = default;

    // Rounds to nearest even, and saturates.
    explicit Float8(double value) {
        int bits = nan;
        if (!std::isnan(value)) {
            const double size = std::min(std::fabs(value), largest());
            const int exponent = std::max(std::ilogb(size), 1 - bias);
            bits = ((exponent + bias - 1) << Fraction) +
                   static_cast<int>(std::nearbyint(std::ldexp(size, Fraction - exponent)));
        }
        bits_ = static_cast<uint8_t>(bits | (std::signbit(value) ? 0x80 : 0));
    }

    explicit operator double() const {
        const int magnitude = bits_ & 0x7f;
        const double special = has_infinity && magnitude == highest + 1 ? INFINITY : NAN;
        const double size = magnitude > highest ? special : size_from(magnitude);
        return bits_ == magnitude ? size : -size;
    }

    static double largest() { return size_from(highest); }

private:
    static constexpr int bias = (1 << (6 - Fraction)) - 1;
    static constexpr int nan = 0x7f;
    static constexpr int highest = nan - (has_infinity ? 1 << Fraction : 1);

    static double size_from(int magnitude) {
        const int above_lowest = std::max((magnitude >> Fraction) - 1, 0);
        return std::ldexp(magnitude - (above_lowest << Fraction),
                          above_lowest + 1 - bias - Fraction);
    }

    uint8_t bits_;
};

using e5m2_t = Float8<2, true>;
using e4m3_t = Float8<3, false>;

// Rounds to nearest even. Integers saturate, and take NaN as 0.
template <class T>
T narrow_to(double value) {
    if constexpr (std::is_integral_v<T>) {
        using Limits = std::numeric_limits<T>;
        if (std::isnan(value)) return 0;
        return static_cast<T>(
            std::nearbyint(std::clamp<double>(value, Limits::min(), Limits::max())));
    } else {
        return static_cast<T>(value);
    }
}

// Calls `visit` with a value of the C++ type that stores `type`, if `type` is known.
template <class Visitor>
void visit_type(bnorm_data_type_t type, const Visitor &visit) {
    switch (type) {
        case bnorm_f16: return visit(f16_t{});
        case bnorm_bf16: return visit(bf16_t{});
        case bnorm_f32: return visit(float{});
        case bnorm_f64: return visit(double{});
        case bnorm_f8_e5m2: return visit(e5m2_t{});
        case bnorm_f8_e4m3: return visit(e4m3_t{});
        case bnorm_s32: return visit(int32_t{});
        case bnorm_s8: return visit(int8_t{});
        case bnorm_u8: return visit(uint8_t{});
        default: return;
    }
}

inline bool is_integer(bnorm_data_type_t type) {
    return type == bnorm_s32 || type == bnorm_s8 || type == bnorm_u8;
}

// The 8-bit floats count as neither. Like s8 and u8, they only hold quantized data.
inline bool is_float(bnorm_data_type_t type) {
    return type == bnorm_f16 || type == bnorm_bf16 || type == bnorm_f32 || type == bnorm_f64;
}

// Element `index` of an array.
inline double read_value(const void *array, bnorm_data_type_t type, bnorm_dim_t index) {
    double value = 0;
    visit_type(type, [&](auto element) {
        value = static_cast<double>(static_cast<const decltype(element) *>(array)[index]);
    });
    return value;
}

inline void write_value(double value, void *array, bnorm_data_type_t type, bnorm_dim_t index) {
    visit_type(type, [&](auto element) {
        static_cast<decltype(element) *>(array)[index] = narrow_to<decltype(element)>(value);
    });
}

// The largest finite value of a type that has a sign, or NaN for any other.
inline double largest_of(bnorm_data_type_t type) {
    switch (type) {
        case bnorm_s8: return INT8_MAX;
        case bnorm_s32: return INT32_MAX;
        case bnorm_f8_e5m2: return e5m2_t::largest();
        case bnorm_f8_e4m3: return e4m3_t::largest();
        case bnorm_f16: return 65504;
        case bnorm_bf16: return 0x1.fep127;
        case bnorm_f32: return std::numeric_limits<float>::max();
        case bnorm_f64: return std::numeric_limits<double>::max();
        default: return NAN;
    }
}

}  // namespace bnorm::impl
