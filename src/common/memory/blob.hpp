// A memory descriptor as bytes that users may store. Every later version must read this format.
//
// It is the 8 characters "bnormmd1" and then 54 little-endian int64 values: the rank, the type, the
// format kind, the number of blocks, the offset, and 1 for a submemory or else 0; and 12 each of
// sizes, strides, block sizes and blocked axes, of which the unused ones are 0.
#pragma once

#include <cstdint>
#include <string>

#include "common/memory/memory_desc.hpp"

namespace bnorm::impl {

std::string blob_of(const MemoryDesc &md);
MemoryDesc describe_by_blob(const uint8_t *blob);

}  // namespace bnorm::impl
