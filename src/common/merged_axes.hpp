// Sees the layouts of a normalization as one tile, by merging axes that play the same role.
#pragma once

#include <optional>

#include "common/memory_desc.hpp"
#include "common/tile.hpp"

namespace bnorm::impl {

// A tensor that plays no part is null.
struct DataLayouts {
    AxisSet kept;  // The axes that are not reduced. Each combination of their indices is a channel.
    const MemoryDesc *src;
    const MemoryDesc *diff_dst;
    const MemoryDesc *result;
    const MemoryDesc *mask;
};

// Tiles that differ only in where they start. Each has the channels after those of the one before.
struct Slabs {
    Tile tile;
    dim_t count;
    Offsets stride;
};

constexpr dim_t any_width = 0;

// Channels and positions are numbered in the memory order of src.
//
// Adjacent channels make the tile's width if their number divides `lanes`, and else its groups.
// Empty if the tensors differ in the order of their axes, or have gaps that a tile cannot skip.
std::optional<Slabs> merge_axes(const DataLayouts &layouts, dim_t lanes);

}  // namespace bnorm::impl
