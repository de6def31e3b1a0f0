// Memory descriptors.
#include "common/memory/memory_desc.hpp"

#include "api/boundary.hpp"
#include "common/base/data_type.hpp"
#include "common/memory/blob.hpp"
#include "common/memory/derived_desc.hpp"
#include "common/runtime/query.hpp"

using namespace bnorm::impl;

namespace {

void query(const MemoryDesc &md, bnorm_query_t what, void *result) {
    static constexpr bnorm_dims_t no_offsets = {};
    const auto reply_from_layout = [&](auto value) {
        require(md.kind == bnorm_blocked, "memory_desc is ", md, "; this query needs a layout");
        reply(result, value);
    };
    switch (what) {
        case bnorm_query_ndims_s32: return reply<int32_t>(result, md.ndims);
        case bnorm_query_dims: return reply(result, &md.dims);
        case bnorm_query_data_type: return reply(result, md.type);
        case bnorm_query_submemory_offset_s64: return reply(result, md.offset);
        case bnorm_query_padded_dims: return reply(result, &md.padded_dims);
        case bnorm_query_padded_offsets: return reply(result, &no_offsets);
        case bnorm_query_format_kind: return reply(result, md.kind);
        case bnorm_query_num_handles_s32: return reply<int32_t>(result, 1);
        case bnorm_query_strides: return reply_from_layout(&md.strides);
        case bnorm_query_inner_nblks_s32: return reply_from_layout(int32_t{md.nblocks});
        case bnorm_query_inner_blks: return reply_from_layout(&md.block_sizes);
        case bnorm_query_inner_idxs: return reply_from_layout(&md.block_axes);
        default:
            fail(bnorm_unimplemented, "what is ", static_cast<int>(what),
                 "; a memory descriptor has no such property");
    }
}

}  // namespace

bnorm_status_t bnorm_memory_desc_create_with_tag(bnorm_memory_desc_t *memory_desc, int ndims,
                                                 const bnorm_dims_t dims,
                                                 bnorm_data_type_t data_type,
                                                 bnorm_format_tag_t tag) {
    return create(memory_desc, "memory_desc",
                  [&] { return describe_by_tag(ndims, dims, data_type, tag); });
}

bnorm_status_t bnorm_memory_desc_create_with_strides(bnorm_memory_desc_t *memory_desc, int ndims,
                                                     const bnorm_dims_t dims,
                                                     bnorm_data_type_t data_type,
                                                     const bnorm_dims_t strides) {
    return create(memory_desc, "memory_desc",
                  [&] { return describe_by_strides(ndims, dims, data_type, strides); });
}

bnorm_status_t bnorm_memory_desc_create_with_blocks(
    bnorm_memory_desc_t *memory_desc, int ndims, const bnorm_dims_t dims,
    bnorm_data_type_t data_type, const bnorm_dims_t strides, int inner_nblks,
    const bnorm_dims_t inner_blks, const bnorm_dims_t inner_idxs, bnorm_dim_t offset) {
    return create(memory_desc, "memory_desc", [&] {
        return describe_by_blocks(ndims, dims, data_type, strides,
                                  {inner_nblks, inner_blks, inner_idxs}, offset);
    });
}

bnorm_status_t bnorm_memory_desc_create_with_blob(bnorm_memory_desc_t *memory_desc,
                                                  const uint8_t *blob) {
    return create(memory_desc, "memory_desc",
                  [&] { return describe_by_blob(&BNORM_NON_NULL(blob)); });
}

bnorm_status_t bnorm_memory_desc_get_blob(uint8_t *blob, size_t *size,
                                          const_bnorm_memory_desc_t memory_desc) {
    return guard(
        [&] { give_blob(blob_of(BNORM_NON_NULL(memory_desc)), BNORM_NON_NULL(size), blob); });
}

bnorm_status_t bnorm_memory_desc_create_submemory(bnorm_memory_desc_t *memory_desc,
                                                  const_bnorm_memory_desc_t parent_memory_desc,
                                                  const bnorm_dims_t dims,
                                                  const bnorm_dims_t offsets) {
    return create(memory_desc, "memory_desc", [&] {
        return submemory(BNORM_NON_NULL(parent_memory_desc), &BNORM_NON_NULL(dims),
                         &BNORM_NON_NULL(offsets));
    });
}

bnorm_status_t bnorm_memory_desc_reshape(bnorm_memory_desc_t *out_memory_desc,
                                         const_bnorm_memory_desc_t in_memory_desc, int ndims,
                                         const bnorm_dims_t dims) {
    return create(out_memory_desc, "out_memory_desc",
                  [&] { return reshape(BNORM_NON_NULL(in_memory_desc), ndims, dims); });
}

bnorm_status_t bnorm_memory_desc_permute_axes(bnorm_memory_desc_t *out_memory_desc,
                                              const_bnorm_memory_desc_t in_memory_desc,
                                              const int *permutation) {
    return create(out_memory_desc, "out_memory_desc", [&] {
        return permute_axes(BNORM_NON_NULL(in_memory_desc), &BNORM_NON_NULL(permutation));
    });
}

bnorm_status_t bnorm_memory_desc_clone(bnorm_memory_desc_t *memory_desc,
                                       const_bnorm_memory_desc_t existing_memory_desc) {
    return create(memory_desc, "memory_desc", [&] { return BNORM_NON_NULL(existing_memory_desc); });
}

bnorm_status_t bnorm_memory_desc_destroy(bnorm_memory_desc_t memory_desc) {
    return destroy(memory_desc);
}

bnorm_status_t bnorm_memory_desc_query(const_bnorm_memory_desc_t memory_desc, bnorm_query_t what,
                                       void *result) {
    return bnorm_memory_desc_query_v2(memory_desc, what, 0, result);
}

bnorm_status_t bnorm_memory_desc_query_v2(const_bnorm_memory_desc_t memory_desc, bnorm_query_t what,
                                          int index, void *result) {
    return guard([&] {
        require_first_buffer(index);
        require(result != nullptr, "result is null");
        query(BNORM_NON_NULL(memory_desc), what, result);
    });
}

int bnorm_memory_desc_equal(const_bnorm_memory_desc_t lhs, const_bnorm_memory_desc_t rhs) {
    return lhs == rhs || (lhs != nullptr && rhs != nullptr && equal(*lhs, *rhs)) ? 1 : 0;
}

size_t bnorm_memory_desc_get_size(const_bnorm_memory_desc_t memory_desc) {
    return memory_desc ? memory_desc->size_bytes() : 0;
}

size_t bnorm_memory_desc_get_size_v2(const_bnorm_memory_desc_t memory_desc, int index) {
    return index == 0 ? bnorm_memory_desc_get_size(memory_desc) : 0;
}

size_t bnorm_data_type_size(bnorm_data_type_t data_type) {
    return static_cast<size_t>(size_of(data_type));
}
