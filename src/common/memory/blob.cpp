#include "common/memory/blob.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "common/base/checksum.hpp"
#include "common/base/error.hpp"

namespace bnorm::impl {
namespace {

constexpr std::string_view blob_magic = "bnormmd";

// The kernels need a little-endian CPU, so these are the bytes of the format.
struct BlobFields {
    dim_t ndims;
    dim_t type;
    dim_t kind;
    dim_t nblocks;
    dim_t offset;
    uint32_t is_submemory;
    uint32_t checksum;
    bnorm_dims_t dims;
    bnorm_dims_t strides;
    bnorm_dims_t block_sizes;
    bnorm_dims_t block_axes;
};
static_assert(sizeof(BlobFields) == 54 * sizeof(int64_t));

std::string encode(char format, const BlobFields &fields) {
    return (std::string(blob_magic) + format)
        .append(reinterpret_cast<const char *>(&fields), sizeof fields);
}

uint32_t checksum_in(char format, BlobFields fields) {
    fields.checksum = 0;
    return format == '1' ? 0 : static_cast<uint32_t>(checksum(encode(format, fields)));
}

std::string blob_in(char format, const MemoryDesc &md) {
    BlobFields fields{md.ndims, md.type, md.kind, md.nblocks, md.offset, md.is_submemory ? 1U : 0U,
                      0,        {},      {},      {},         {}};
    std::copy_n(md.dims, md.ndims, fields.dims);
    std::copy_n(md.strides, md.ndims, fields.strides);
    std::copy_n(md.block_sizes, md.nblocks, fields.block_sizes);
    std::copy_n(md.block_axes, md.nblocks, fields.block_axes);
    fields.checksum = checksum_in(format, fields);
    return encode(format, fields);
}

}  // namespace

std::string blob_of(const MemoryDesc &md) { return blob_in('2', md); }

MemoryDesc describe_by_blob(const uint8_t *blob) {
    const auto *const bytes = reinterpret_cast<const char *>(blob);
    // It reads no further than the first character that differs.
    require(std::strncmp(bytes, blob_magic.data(), blob_magic.size()) == 0,
            "blob does not start with ", blob_magic.data(),
            "; it must come from bnorm_memory_desc_get_blob");
    const char format = bytes[blob_magic.size()];
    require(format == '1' || format == '2', "blob has the format ", format - '0',
            "; this version reads 1 and 2");
    BlobFields f{};
    std::memcpy(&f, bytes + blob_magic.size() + 1, sizeof f);
    const auto require_whole = [](bool is_whole) {
        require(is_whole, "blob is damaged; it must be as bnorm_memory_desc_get_blob gave it");
    };
    require_whole(f.checksum == checksum_in(format, f));
    const auto ndims = static_cast<int>(f.ndims);
    const auto type = static_cast<bnorm_data_type_t>(f.type & bnorm_data_type_max);
    MemoryDesc md = f.kind == bnorm_blocked
                        ? describe_by_blocks(
                              ndims, f.dims, type, f.strides,
                              {static_cast<int>(f.nblocks), f.block_sizes, f.block_axes}, f.offset)
                        : describe_by_tag(ndims, f.dims, type, bnorm_format_tag_any);
    md.is_submemory = f.is_submemory != 0;
    require_whole(blob_in(format, md) == encode(format, f));
    return md;
}

}  // namespace bnorm::impl
