// Floating-point formats from their definition, sharing no code with the library.
#pragma once

#include <bnorm.hpp>

#include <cstdint>

namespace test {

using Type = bnorm::memory::data_type;

bool is_integer(Type type);
bool is_float8(Type type);
// Brings a value into the range of an integer type, with NaN as 0, or into that of an 8-bit float.
double saturate(Type type, double value);

// The nearest value of a type, ties to even.
double round_to(Type type, double value);

// The most that round_to() can move a value of this size.
double rounding_error(Type type, double value);

double decode(Type type, const void *element);

// `value` must be one that the type has.
void encode(Type type, double value, void *element);

// Equal, or both NaN.
bool same_value(double a, double b);

}  // namespace test
