// A memory descriptor as bytes that users may store. Every later version must read both formats.
//
// A blob is the 8 characters "bnormmd2" and then 54 little-endian int64 values: the rank, the type,
// the format kind, the number of blocks, the offset, and 1 for a submemory or else 0; and 12 each
// of sizes, strides, block sizes and blocked axes, of which the unused ones are 0. The upper half
// of the sixth value is a checksum: the lower half of 64-bit FNV-1a, over the blob with zeros in
// that place.
//
// "bnormmd1" is the same without the checksum.
#pragma once

#include <cstdint>
#include <string>

#include "common/memory/memory_desc.hpp"

namespace bnorm::impl {

std::string blob_of(const MemoryDesc &md);
MemoryDesc describe_by_blob(const uint8_t *blob);

}  // namespace bnorm::impl
