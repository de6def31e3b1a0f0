// Sees the layouts of a normalization as one tile, by merging axes that play the same role.
#pragma once

#include <optional>

#include "common/memory_desc.hpp"
#include "common/tile.hpp"

namespace bnorm::impl {

constexpr int channel_axis = 1;

// One that plays no part is null.
struct DataLayouts {
    const MemoryDesc &src;
    const MemoryDesc *diff_dst;
    const MemoryDesc *result;
    const MemoryDesc *mask;
};

constexpr dim_t any_width = 0;

// Adjacent channels make the tile's width if their number divides `lanes`, and else its groups.
// Empty if the tensors differ in the order of their axes, or have gaps that a tile cannot skip.
std::optional<Tile> merge_axes(const DataLayouts &layouts, dim_t lanes);

}  // namespace bnorm::impl
