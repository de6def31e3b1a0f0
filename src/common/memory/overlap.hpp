// Whether two tensors in one address space share a byte.
#pragma once

#include "common/memory/memory_desc.hpp"

namespace bnorm::impl {

// `distance` is the bytes from the first element of `a` to that of `b`. The answer is exact, so
// two slices that interleave in a common parent are told apart from two that collide. Only if
// the layouts are too tangled to settle in a few thousand steps are they taken to overlap.
bool share_bytes(const MemoryDesc &a, const MemoryDesc &b, dim_t distance);

}  // namespace bnorm::impl
