// Descriptors of the same memory, seen another way. bnorm.h has the rules of each.
#pragma once

#include "common/memory_desc.hpp"

namespace bnorm::impl {

MemoryDesc submemory(const MemoryDesc &parent, const dim_t *dims, const dim_t *offsets);
MemoryDesc reshape(const MemoryDesc &md, int ndims, const dim_t *dims);
MemoryDesc permute_axes(const MemoryDesc &md, const int *permutation);

}  // namespace bnorm::impl
