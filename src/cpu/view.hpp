// Sees the layouts of a problem as one tile that a family of kernels can walk.
#pragma once

#include <optional>

#include "common/merged_axes.hpp"
#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

enum class Family { runs, columns };

struct View {
    Family family;
    // All the data. Where several pixels were joined into a row, the last row may be shorter.
    Tile tile;
};

// Empty if the axes do not merge, or the runs or rows of the mask do not start on bytes.
std::optional<View> view_of(const DataLayouts &layouts);

// One bit an element, in the order of `src`. Each run or row of its view starts on a byte, so
// kernels store whole bytes and threads never share one.
MemoryDesc mask_layout_for(const MemoryDesc &src);

}  // namespace bnorm::impl::cpu
