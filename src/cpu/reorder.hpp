// Copies between any two layouts and types in host memory.
#pragma once

#include "common/memory_desc.hpp"
#include "cpu/threads.hpp"

namespace bnorm::impl::cpu {

// The pointers are to the first elements. Also zeroes the padding of `to`.
void reorder(const Threads &threads, const MemoryDesc &from_md, const void *from,
             const MemoryDesc &to_md, void *to);

}  // namespace bnorm::impl::cpu
