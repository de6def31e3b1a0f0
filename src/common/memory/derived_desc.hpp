// Descriptors of the same memory, seen another way. bnorm.h has the rules of each.
#pragma once

#include "common/memory/memory_desc.hpp"

namespace bnorm::impl {

MemoryDesc submemory(const MemoryDesc &parent, const dim_t *dims, const dim_t *offsets);
// Whether submemory() made `box`, and could have made it from `parent`.
bool is_submemory_of(const MemoryDesc &box, const MemoryDesc &parent);
MemoryDesc reshape(const MemoryDesc &md, int ndims, const dim_t *dims);
MemoryDesc permute_axes(const MemoryDesc &md, const int *permutation);

// `md` has one axis for each of `axes`. The result has the dims of `whole`, and a stride of 0 along
// its other axes.
MemoryDesc broadcast(const MemoryDesc &md, AxisSet axes, const MemoryDesc &whole);

// `md` has the rank of `whole`. The result has its dims too, and a stride of 0 where `md` has
// size 1.
MemoryDesc stretch(const MemoryDesc &md, const MemoryDesc &whole);

}  // namespace bnorm::impl
