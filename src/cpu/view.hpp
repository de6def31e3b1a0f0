// Sees the layouts of a problem as tiles that a family of kernels can walk.
#pragma once

#include <optional>

#include "common/merged_axes.hpp"
#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

enum class Family { runs, columns };

struct View {
    Family family;
    // All the data. Where several pixels were joined into a row, the last row may be shorter.
    Slabs slabs;

    bool has_single_elements() const {
        return family == Family::runs && slabs.tile.positions * slabs.tile.width == 1;
    }
};

// Empty if the axes do not merge, or the runs or rows of the mask do not start on bytes.
//
// If positions have values of their own, the lanes of a pack hold one channel or one position.
std::optional<View> view_of(const DataLayouts &layouts, bool values_by_position);

// One bit an element, in the order of `src`. Each run or row of its view starts on a byte, so
// kernels store whole bytes and threads never share one.
MemoryDesc mask_layout_for(const MemoryDesc &src, AxisSet kept);

}  // namespace bnorm::impl::cpu
