// Sees the layouts of a problem as one tile that a family of kernels can walk.
#pragma once

#include <optional>

#include "common/memory_desc.hpp"
#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

enum class Family { runs, columns };

struct View {
    Family family;
    // All the data. Where several pixels were joined into a row, the last row may be shorter.
    Tile tile;
};

// The tensors of a Job. One that plays no part is null.
struct Layouts {
    const MemoryDesc &src;
    const MemoryDesc *diff_dst;
    const MemoryDesc *result;
    const MemoryDesc *mask;
};

// Empty if the tensors differ in the order of their axes, or have gaps that kernels cannot skip.
std::optional<View> view_of(const Layouts &layouts);

// One bit an element, in the order of `src`. Each run or row of its view starts on a byte, so
// kernels store whole bytes and threads never share one.
MemoryDesc mask_layout_for(const MemoryDesc &src);

}  // namespace bnorm::impl::cpu
