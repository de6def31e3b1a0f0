// Format tags. A tag's name spells its layout, so the name is all that is stored.
#pragma once

#include <array>

#include "common/memory/memory_desc.hpp"

namespace bnorm::impl {

struct TagLayout {
    struct Block {
        int axis;
        dim_t size;
    };

    int ndims = 0;
    AxisOrder order{};
    int nblocks = 0;
    std::array<Block, max_rank> blocks{};
};

// Null for an unknown tag.
const char *name_of(bnorm_format_tag_t tag);

// Fails for an unknown tag.
TagLayout layout_of(bnorm_format_tag_t tag);

}  // namespace bnorm::impl
