#include "common/memory/blob.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "common/base/error.hpp"

namespace bnorm::impl {
namespace {

constexpr std::string_view blob_magic = "bnormmd1";

// The kernels need a little-endian CPU, so these are the bytes of the format.
struct BlobFields {
    dim_t ndims;
    dim_t type;
    dim_t kind;
    dim_t nblocks;
    dim_t offset;
    dim_t is_submemory;
    bnorm_dims_t dims;
    bnorm_dims_t strides;
    bnorm_dims_t block_sizes;
    bnorm_dims_t block_axes;
};
static_assert(sizeof(BlobFields) == 54 * sizeof(int64_t));

}  // namespace

std::string blob_of(const MemoryDesc &md) {
    BlobFields fields{md.ndims, md.type, md.kind, md.nblocks, md.offset, md.is_submemory ? 1 : 0,
                      {},       {},      {},      {}};
    std::copy_n(md.dims, md.ndims, fields.dims);
    std::copy_n(md.strides, md.ndims, fields.strides);
    std::copy_n(md.block_sizes, md.nblocks, fields.block_sizes);
    std::copy_n(md.block_axes, md.nblocks, fields.block_axes);
    return std::string(blob_magic).append(reinterpret_cast<const char *>(&fields), sizeof fields);
}

MemoryDesc describe_by_blob(const uint8_t *blob) {
    for (const char expected : blob_magic)
        require(static_cast<char>(*blob++) == expected, "blob does not start with ",
                blob_magic.data(), "; it must come from bnorm_memory_desc_get_blob");
    BlobFields f{};
    std::memcpy(&f, blob, sizeof f);
    const auto ndims = static_cast<int>(f.ndims);
    const auto type = static_cast<bnorm_data_type_t>(f.type & bnorm_data_type_max);
    MemoryDesc md = f.kind == bnorm_blocked
                        ? describe_by_blocks(
                              ndims, f.dims, type, f.strides,
                              {static_cast<int>(f.nblocks), f.block_sizes, f.block_axes}, f.offset)
                        : describe_by_tag(ndims, f.dims, type, bnorm_format_tag_any);
    md.is_submemory = f.is_submemory != 0;
    require(std::memcmp(blob_of(md).data() + blob_magic.size(), blob, sizeof f) == 0,
            "blob is damaged; it must be as bnorm_memory_desc_get_blob gave it");
    return md;
}

}  // namespace bnorm::impl
