// Integer helpers for sizes and ranges.
#pragma once

#include "bnorm_types.h"

namespace bnorm::impl {

using dim_t = bnorm_dim_t;

// The half-open interval [begin, end).
struct Range {
    dim_t begin = 0;
    dim_t end = 0;
};

// Internal linkage, because kernels built for different instruction sets include this file and
// the linker must not share one build's copy with another.
static constexpr dim_t length(Range range) { return range.end - range.begin; }
static constexpr dim_t smaller(dim_t a, dim_t b) { return a < b ? a : b; }
static constexpr dim_t larger(dim_t a, dim_t b) { return a < b ? b : a; }
static constexpr dim_t divide_up(dim_t a, dim_t b) { return (a + b - 1) / b; }
static constexpr dim_t round_up(dim_t a, dim_t b) { return divide_up(a, b) * b; }
static constexpr dim_t round_down(dim_t a, dim_t b) { return a / b * b; }

struct Division {
    dim_t quotient;
    dim_t remainder;
};

// It skips the slow instruction where it can, which in small problems is nearly always.
static constexpr Division divide(dim_t a, dim_t b) {
    return a < b ? Division{0, a} : Division{a / b, a % b};
}

// Calls `visit` with each piece of a range. Only the last may be shorter than `size`.
template <class Visit>
static void for_each_piece(Range range, dim_t size, const Visit &visit) {
    for (dim_t begin = range.begin; begin < range.end; begin += size) {
        visit(Range{begin, smaller(begin + size, range.end)});
    }
}

// At least 1.
static constexpr dim_t floor_power_of_two(dim_t value) {
    dim_t power = 1;
    while (power * 2 <= value) power *= 2;
    return power;
}

// Part `index` of [0, total) cut into `parts` whose lengths differ by at most one.
static constexpr Range even_part(dim_t total, dim_t parts, dim_t index) {
    const dim_t shortest = total / parts;
    const dim_t longer = total % parts;
    return {index * shortest + smaller(index, longer),
            (index + 1) * shortest + smaller(index + 1, longer)};
}

}  // namespace bnorm::impl
