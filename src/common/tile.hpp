// The one shape that kernels see data in, whatever its layout. It is plain data.
#pragma once

#include "common/math.hpp"

namespace bnorm::impl {

// A position or a stride in each tensor of a normalization: in elements, or for the mask in bits.
struct Offsets {
    dim_t src;
    dim_t diff_dst;
    dim_t result;
    dim_t mask;
};

static constexpr Offsets operator+(const Offsets &a, const Offsets &b) {
    return {a.src + b.src, a.diff_dst + b.diff_dst, a.result + b.result, a.mask + b.mask};
}

static constexpr Offsets operator*(const Offsets &a, dim_t n) {
    return {a.src * n, a.diff_dst * n, a.result * n, a.mask * n};
}

static constexpr bool operator==(const Offsets &a, const Offsets &b) {
    return a.src == b.src && a.diff_dst == b.diff_dst && a.result == b.result && a.mask == b.mask;
}

static constexpr Offsets contiguous(dim_t n) { return {n, n, n, n}; }

// Data as [outer][groups][positions][width]. The last two are contiguous, and make a run. An
// element's channel is group * width + its index along width.
struct Tile {
    dim_t outer;
    dim_t groups;
    dim_t positions;
    dim_t width;
    Offsets start;
    Offsets outer_stride;
    Offsets group_stride;
    dim_t lookahead;       // To the elements that will be read next, if these are in cache already.
    dim_t first_position;  // In the arrays that have a value for each position.
};

}  // namespace bnorm::impl
