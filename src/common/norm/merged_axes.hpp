// Sees the data of a normalization as tiles, by merging axes that play the same part.
#pragma once

#include <optional>

#include "common/memory/memory_desc.hpp"
#include "common/norm/per_tensor.hpp"

namespace bnorm::impl {

// A tensor that plays no part is null.
using DataLayouts = PerTensor<const MemoryDesc *>;

// An axis in memory: a logical one, a block of one, or several that were merged.
struct MergedAxis {
    dim_t size = 1;
    Offsets stride{};
    bool is_kept = false;
};

// A tile is [outer][runs][positions][width]. The last two are contiguous, and make one run. Within
// a tile, an element's channel is its run * width + its index along the width.
//
// Channels and positions are numbered in the memory order of src, so the further axes continue the
// numbering of the tile.
struct MergedAxes {
    dim_t run_length() const { return positions * width; }
    dim_t tile_channels() const { return runs.size * width; }
    // Whether the further axes include a kept one, or a reduced one.
    bool has_further(bool kept) const { return count_along_further(kept) > 1; }
    dim_t count_along_further(bool kept) const;
    // Where the tile with this index along the further kept axes, or reduced ones, starts.
    Offsets start_along_further(bool kept, dim_t index) const;

    dim_t width = 1;
    dim_t positions = 1;
    MergedAxis runs;
    MergedAxis outer;
    int further_rank = 0;
    std::array<MergedAxis, max_rank + 1> further;  // Innermost first.
};

constexpr dim_t any_width = 0;

// Adjacent channels make the width if their number divides `lanes`, and otherwise the runs. Empty
// if the tensors differ in their blocks, or if a block does not continue the numbering.
std::optional<MergedAxes> merge_axes(const DataLayouts &layouts, AxisSet kept, dim_t lanes);

}  // namespace bnorm::impl
