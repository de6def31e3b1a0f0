// The sizes, type and layout of a tensor. Every function that makes one validates it, so that no
// offset into a tensor can overflow.
#pragma once

#include <array>
#include <bitset>

#include "bnorm_types.h"
#include "common/base/math.hpp"
#include "common/base/text.hpp"

namespace bnorm::impl {

using MemoryDesc = bnorm_memory_desc;
constexpr int max_rank = BNORM_MAX_NDIMS;

// Far beyond any address space, and low enough that sums and bit counts of sizes cannot overflow.
constexpr dim_t max_elements = dim_t{1} << 56;

// Where one logical axis puts its elements. An element's offset is the sum over its axes.
struct AxisLayout {
    dim_t block = 1;
    dim_t stride = 0;        // From one block to the next.
    dim_t inner_stride = 0;  // Within a block.

    dim_t offset(dim_t index) const {
        return block == 1 ? index * stride : index / block * stride + index % block * inner_stride;
    }
};

// Logical axes, from outermost to innermost in memory.
using AxisOrder = std::array<int, max_rank>;
using AxisSet = std::bitset<max_rank>;

}  // namespace bnorm::impl

struct bnorm_memory_desc {
    int ndims = 0;
    bnorm_data_type_t type = bnorm_data_type_undef;
    bnorm_format_kind_t kind = bnorm_format_kind_undef;
    int nblocks = 0;            // An axis has at most one.
    bool is_submemory = false;  // Equality ignores it.
    bnorm_dim_t offset = 0;     // Of the first element in its buffer.
    bnorm_dims_t dims = {};
    bnorm_dims_t strides = {};
    bnorm_dims_t padded_dims = {};
    bnorm_dims_t block_sizes = {};  // Outermost first.
    bnorm_dims_t block_axes = {};

    bnorm::impl::Sizes sizes() const { return {dims, ndims}; }
    bnorm::impl::AxisLayout axis(int index) const;
    bnorm::impl::AxisOrder order() const;

    bnorm_dim_t elements() const;
    bool is_contiguous() const;  // The elements follow each other in logical order.
    bool has_runtime_values() const;
    bool repeats_elements() const;  // Through a stride of 0.
    bool is_padded() const;

    // Elements from the first to the last, gaps and padding included.
    bnorm_dim_t extent() const;
    // From the start of the buffer to the first element, and to the end of the last.
    bnorm::impl::Range bytes_touched() const;
    // What bnorm_memory_desc_get_size() reports, which also counts the gap after the last row.
    size_t size_bytes() const;
};

namespace bnorm::impl {

MemoryDesc describe_by_tag(int ndims, const dim_t *dims, bnorm_data_type_t type,
                           bnorm_format_tag_t tag);
MemoryDesc describe_by_strides(int ndims, const dim_t *dims, bnorm_data_type_t type,
                               const dim_t *strides);

struct InnerBlocks {
    int count;
    const dim_t *sizes;
    const dim_t *axes;
};

MemoryDesc describe_by_blocks(int ndims, const dim_t *dims, bnorm_data_type_t type,
                              const dim_t *strides, const InnerBlocks &blocks, dim_t offset);

// Fails unless each axis clears all that lie inside it. Runtime values put that off.
void check_strides(const MemoryDesc &md);

// A dense tensor of rank 1.
MemoryDesc describe_vector(dim_t length, bnorm_data_type_t type);

// The sizes, blocks and axis order of `md`, without its gaps or offset.
MemoryDesc dense_like(const MemoryDesc &md, bnorm_data_type_t type);

// The same without its blocks. The axes of `outermost` move outside the others, and each of the two
// sets keeps its own order.
MemoryDesc unblocked_like(const MemoryDesc &md, AxisSet outermost = {});

// As dense_like(), with strides counted in bits, for one bit an element. If the inner axes come to
// exactly `row` elements, each such row is padded to a whole byte.
MemoryDesc bits_like(const MemoryDesc &md, dim_t row);

bool same_sizes(const MemoryDesc &a, const MemoryDesc &b);

// Every execution makes these comparisons.
inline bool same_blocks(const MemoryDesc &a, const MemoryDesc &b) {
    bool same = a.nblocks == b.nblocks;
    for (int i = 0; same && i < a.nblocks; ++i)
        same = a.block_sizes[i] == b.block_sizes[i] && a.block_axes[i] == b.block_axes[i];
    return same;
}

// Equal in sizes, strides and blocks, whatever their type and offset.
inline bool same_layout(const MemoryDesc &a, const MemoryDesc &b) {
    bool same = a.ndims == b.ndims && a.kind == b.kind && same_blocks(a, b);
    for (int i = 0; same && i < a.ndims; ++i)
        same = a.dims[i] == b.dims[i] && (a.strides[i] == b.strides[i] || a.padded_dims[i] == 1);
    return same;
}

inline bool equal(const MemoryDesc &a, const MemoryDesc &b) {
    return a.type == b.type && a.offset == b.offset && same_layout(a, b);
}

// Whether one block copy turns `a` into `b`.
bool same_bytes(const MemoryDesc &a, const MemoryDesc &b);

}  // namespace bnorm::impl
