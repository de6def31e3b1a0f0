#include "floats.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace test {
namespace {

struct Format {
    int fraction_bits;
    int bias;

    int min_exponent() const { return 1 - bias; }
    int exponent_of(double value) const { return std::max(std::ilogb(value), min_exponent()); }
    double spacing_at(double value) const {
        return std::ldexp(1, exponent_of(value) - fraction_bits);
    }
};

Format format_of(Type type) {
    switch (type) {
        case Type::f8_e4m3: return {3, 7};
        case Type::f8_e5m2: return {2, 15};
        case Type::f16: return {10, 15};
        case Type::bf16: return {7, 127};
        case Type::f32: return {23, 127};
        default: return {52, 1023};
    }
}

template <class T>
T load(const void *element) {
    T value;
    std::memcpy(&value, element, sizeof value);
    return value;
}

template <class T>
void store(T value, void *element) {
    std::memcpy(element, &value, sizeof value);
}

// e4m3 has numbers where the others have infinity and NaN, but for the last pattern.
double decode_narrow(Type type, unsigned bits, unsigned sign) {
    const Format format = format_of(type);
    const unsigned one = 1U << format.fraction_bits;
    const int exponent = static_cast<int>(bits % sign / one) - format.bias;
    const unsigned fraction = bits % one;
    double size = fraction == 0 ? INFINITY : NAN;
    if (exponent < format.min_exponent()) {
        size = std::ldexp(fraction, format.min_exponent() - format.fraction_bits);
    } else if (exponent <= format.bias || (type == Type::f8_e4m3 && fraction < 7)) {
        size = std::ldexp(one + fraction, exponent - format.fraction_bits);
    }
    return bits >= sign ? -size : size;
}

int encode_narrow(Type type, double value, int sign) {
    const Format format = format_of(type);
    if (std::isnan(value)) return sign - 1;
    const double size = std::isinf(value) ? std::ldexp(2, format.bias) : std::fabs(value);
    // The leading one of a normal value carries into the exponent field.
    const int bits = ((format.exponent_of(size) - format.min_exponent()) << format.fraction_bits) +
                     static_cast<int>(size / format.spacing_at(size));
    return bits | (std::signbit(value) ? sign : 0);
}

}  // namespace

bool is_integer(Type type) { return type == Type::s8 || type == Type::u8 || type == Type::s32; }

bool is_float8(Type type) { return type == Type::f8_e4m3 || type == Type::f8_e5m2; }

double saturate(Type type, double value) {
    if (type == Type::f8_e4m3) return std::clamp(value, -448.0, 448.0);
    if (type == Type::f8_e5m2) return std::clamp(value, -57344.0, 57344.0);
    if (!is_integer(type)) return value;
    if (std::isnan(value)) return 0;
    const double high = type == Type::s8 ? 127 : type == Type::u8 ? 255 : INT32_MAX;
    return std::clamp(value, type == Type::u8 ? 0 : -high - 1, high);
}

double round_to(Type type, double value) {
    if (type == Type::f32) return static_cast<float>(value);
    if (is_integer(type)) return std::nearbyint(saturate(type, value));
    value = saturate(type, value);
    if (type == Type::f64 || !std::isfinite(value)) return value;
    const Format format = format_of(type);
    const double spacing = format.spacing_at(value);
    const double rounded = std::nearbyint(value / spacing) * spacing;
    return std::ilogb(rounded) > format.bias && !is_float8(type) ? value * INFINITY : rounded;
}

double rounding_error(Type type, double value) {
    return is_integer(type) ? 0.5 : format_of(type).spacing_at(value) / 2;
}

double decode(Type type, const void *element) {
    switch (type) {
        case Type::f64: return load<double>(element);
        case Type::f32: return load<float>(element);
        case Type::s32: return load<int32_t>(element);
        case Type::s8: return load<int8_t>(element);
        case Type::u8: return load<uint8_t>(element);
        case Type::f8_e4m3:
        case Type::f8_e5m2: return decode_narrow(type, load<uint8_t>(element), 0x80);
        default: return decode_narrow(type, load<uint16_t>(element), 0x8000);
    }
}

void encode(Type type, double value, void *element) {
    switch (type) {
        case Type::f64: return store(value, element);
        case Type::f32: return store(static_cast<float>(value), element);
        case Type::s32: return store(static_cast<int32_t>(value), element);
        case Type::s8: return store(static_cast<int8_t>(value), element);
        case Type::u8: return store(static_cast<uint8_t>(value), element);
        case Type::f8_e4m3:
        case Type::f8_e5m2:
            return store(static_cast<uint8_t>(encode_narrow(type, value, 0x80)), element);
        default: return store(static_cast<uint16_t>(encode_narrow(type, value, 0x8000)), element);
    }
}

bool same_value(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace test
