// Sees a copy between two layouts as a few boxes, in each of which both have plain strides.
#pragma once

#include <vector>

#include "common/memory/memory_desc.hpp"

namespace bnorm::impl::cpu {

struct CopyAxis {
    dim_t size;
    dim_t from;  // Strides.
    dim_t to;
};

struct Box {
    dim_t from_start = 0;
    dim_t to_start = 0;
    // Merged where they can be, and innermost in the destination first. There are at least two.
    std::vector<CopyAxis> axes;
};

// There is one box unless a size is no multiple of a block. None covers any padding.
std::vector<Box> boxes_of(const MemoryDesc &from, const MemoryDesc &to);

}  // namespace bnorm::impl::cpu
