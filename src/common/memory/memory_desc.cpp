#include "common/memory/memory_desc.hpp"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <tuple>

#include "common/base/data_type.hpp"
#include "common/base/error.hpp"
#include "common/memory/format_tag.hpp"

namespace bnorm::impl {
namespace {

constexpr dim_t runtime_value = BNORM_RUNTIME_DIM_VAL;

dim_t checked_product(dim_t a, dim_t b, const MemoryDesc &md) {
    if (a == runtime_value || b == runtime_value) return runtime_value;
    require(b == 0 || a <= max_elements / b, "dims ", md.sizes(),
            " and their strides span more than 2^56 elements");
    return a * b;
}

// How many times an axis's stride is taken.
dim_t outer_size(const MemoryDesc &md, int axis) {
    return md.nblocks == 0 ? md.dims[axis] : md.padded_dims[axis] / md.axis(axis).block;
}

dim_t block_elements(const MemoryDesc &md) {
    return std::accumulate(md.block_sizes, md.block_sizes + md.nblocks, dim_t{1},
                           std::multiplies<>());
}

MemoryDesc without_layout(int ndims, const dim_t *dims, bnorm_data_type_t type) {
    require(ndims >= 0 && ndims <= max_rank, "ndims is ", ndims, "; it must be from 0 to ",
            max_rank);
    require(dims != nullptr, "dims is null");
    require(size_of(type) != 0, "data_type is ", type,
            "; it must be f16, bf16, f32, f64, f8_e5m2, f8_e4m3, s32, s8 or u8");
    MemoryDesc md;
    md.ndims = ndims;
    md.type = type;
    md.kind = bnorm_format_kind_any;
    std::copy_n(dims, ndims, md.dims);
    std::copy_n(dims, ndims, md.padded_dims);
    dim_t known_elements = 1;
    for (int i = 0; i < ndims; ++i) {
        if (dims[i] == runtime_value) continue;
        require(dims[i] >= 0, "dims[", i, "] is ", dims[i], "; a size may not be negative");
        known_elements = checked_product(known_elements, larger(dims[i], 1), md);
    }
    return md;
}

void lay_out_densely(MemoryDesc &md, const AxisOrder &order, dim_t padded_row = 0) {
    md.kind = bnorm_blocked;
    md.offset = 0;
    md.is_submemory = false;
    dim_t stride = block_elements(md);
    for (int i = md.ndims - 1; i >= 0; --i) {
        if (stride == padded_row) stride = round_up(stride, 8);
        md.strides[order[i]] = stride;
        const dim_t size = outer_size(md, order[i]);
        stride = checked_product(stride, size == 0 ? 1 : size, md);
    }
}

void add_block(MemoryDesc &md, int axis, dim_t size) {
    require_support(md.dims[axis] != runtime_value, "dims[", axis,
                    "] is a runtime size, which cannot be blocked");
    md.block_axes[md.nblocks] = axis;
    md.block_sizes[md.nblocks++] = size;
    md.padded_dims[axis] = round_up(md.dims[axis], size);
}

AxisOrder row_major() {
    AxisOrder order;
    std::iota(order.begin(), order.end(), 0);
    return order;
}

}  // namespace

void check_strides(const MemoryDesc &md) {
    for (int i = 0; i < md.ndims; ++i) {
        if (md.strides[i] == runtime_value) continue;
        require(md.strides[i] >= 0, "strides[", i, "] is ", md.strides[i],
                "; a stride may not be negative");
        checked_product(md.strides[i], md.dims[i] == 0 ? 1 : outer_size(md, i), md);
    }
    if (md.has_runtime_values() || md.elements() == 0) return;
    const AxisOrder order = md.order();
    dim_t inside = block_elements(md);
    for (int i = md.ndims - 1; i >= 0; --i) {
        const int axis = order[i];
        if (outer_size(md, axis) == 1 || md.strides[axis] == 0) continue;
        require(md.strides[axis] >= inside, "strides[", axis, "] is ", md.strides[axis],
                "; it must be at least ", inside, " to clear the axes inside it, for dims ",
                md.sizes());
        inside = md.strides[axis] * outer_size(md, axis);
    }
}

MemoryDesc describe_by_tag(int ndims, const dim_t *dims, bnorm_data_type_t type,
                           bnorm_format_tag_t tag) {
    if (ndims == 0 || tag == bnorm_format_tag_undef) return {};
    MemoryDesc md = without_layout(ndims, dims, type);
    if (tag == bnorm_format_tag_any) return md;

    const TagLayout layout = layout_of(tag);
    require(layout.ndims == ndims, "tag ", name_of(tag), " has ", layout.ndims, " axes; ndims is ",
            ndims);
    for (int i = 0; i < layout.nblocks; ++i) {
        add_block(md, layout.blocks[i].axis, layout.blocks[i].size);
    }
    lay_out_densely(md, layout.order);
    return md;
}

MemoryDesc describe_by_strides(int ndims, const dim_t *dims, bnorm_data_type_t type,
                               const dim_t *strides) {
    if (ndims == 0) return {};
    MemoryDesc md = without_layout(ndims, dims, type);
    lay_out_densely(md, row_major());
    if (strides != nullptr) {
        std::copy_n(strides, ndims, md.strides);
        check_strides(md);
    }
    return md;
}

MemoryDesc describe_by_blocks(int ndims, const dim_t *dims, bnorm_data_type_t type,
                              const dim_t *strides, const InnerBlocks &blocks, dim_t offset) {
    constexpr int max_blocks = 2;
    constexpr dim_t max_block = 64;
    if (ndims == 0) return {};
    MemoryDesc md = without_layout(ndims, dims, type);
    require(blocks.count >= 0 && blocks.count <= max_rank, "inner_nblks is ", blocks.count,
            "; it must be from 0 to ", max_rank);
    require(offset >= 0 && offset <= max_elements, "offset is ", offset,
            "; it must be from 0 to 2^56");
    for (int i = 0; i < blocks.count; ++i) {
        const dim_t size = (&non_null(blocks.sizes, "inner_blks"))[i];
        const dim_t axis = (&non_null(blocks.axes, "inner_idxs"))[i];
        require(size > 0, "inner_blks[", i, "] is ", size, "; it must be positive");
        require(axis >= 0 && axis < ndims, "inner_idxs[", i, "] is ", axis,
                "; it must be an axis from 0 to ", ndims - 1);
        if (size == 1) continue;
        require_support(size <= max_block && floor_power_of_two(size) == size, "inner_blks[", i,
                        "] is ", size, "; it must be a power of two up to ", max_block);
        require_support(md.nblocks < max_blocks && md.axis(static_cast<int>(axis)).block == 1,
                        "inner_idxs is ", Sizes{blocks.axes, blocks.count}, "; up to ", max_blocks,
                        " axes may have one block each");
        add_block(md, static_cast<int>(axis), size);
    }
    lay_out_densely(md, row_major());
    std::copy_n(&non_null(strides, "strides"), ndims, md.strides);
    check_strides(md);
    md.offset = offset;
    return md;
}

MemoryDesc describe_vector(dim_t length, bnorm_data_type_t type) {
    return describe_by_strides(1, &length, type, nullptr);
}

MemoryDesc dense_like(const MemoryDesc &md, bnorm_data_type_t type) {
    MemoryDesc dense = md;
    dense.type = type;
    lay_out_densely(dense, md.order());
    return dense;
}

MemoryDesc unblocked_like(const MemoryDesc &md, AxisSet outermost) {
    MemoryDesc plain = md;
    plain.nblocks = 0;
    std::copy_n(md.dims, md.ndims, plain.padded_dims);
    const AxisOrder given = md.order();
    AxisOrder order = given;
    int placed = 0;
    for (const bool outer : {true, false}) {
        for (int i = 0; i < md.ndims; ++i) {
            if (outermost[given[i]] == outer) order[placed++] = given[i];
        }
    }
    lay_out_densely(plain, order);
    return plain;
}

MemoryDesc bits_like(const MemoryDesc &md, dim_t row) {
    MemoryDesc bits = md;
    bits.type = bnorm_u8;
    lay_out_densely(bits, md.order(), row);
    return bits;
}

bool same_sizes(const MemoryDesc &a, const MemoryDesc &b) {
    if (a.ndims != b.ndims) return false;
    for (int i = 0; i < a.ndims; ++i) {
        if (a.dims[i] != b.dims[i]) return false;
    }
    return true;
}

bool same_bytes(const MemoryDesc &a, const MemoryDesc &b) {
    return a.type == b.type && same_layout(a, b) && b.extent() == b.elements();
}

}  // namespace bnorm::impl

using namespace bnorm::impl;

AxisLayout bnorm_memory_desc::axis(int index) const {
    dim_t inner_stride = 1;
    for (int i = nblocks - 1; i >= 0; --i) {
        if (block_axes[i] == index) return {block_sizes[i], strides[index], inner_stride};
        inner_stride *= block_sizes[i];
    }
    return {1, strides[index], 0};
}

AxisOrder bnorm_memory_desc::order() const {
    // An axis of size 1 shares its stride with the one just outside it. Without its sign, a runtime
    // value is larger than any other.
    const auto rank = [&](int i) {
        return std::tuple(static_cast<uint64_t>(strides[i]),
                          static_cast<uint64_t>(outer_size(*this, i)) > 1, -i);
    };
    AxisOrder axes = row_major();
    for (int i = 1; i < ndims; ++i) {
        for (int j = i; j > 0 && rank(axes[j]) > rank(axes[j - 1]); --j) {
            std::swap(axes[j], axes[j - 1]);
        }
    }
    return axes;
}

dim_t bnorm_memory_desc::elements() const {
    return ndims == 0 ? 0 : std::accumulate(dims, dims + ndims, dim_t{1}, std::multiplies<>());
}

bool bnorm_memory_desc::is_contiguous() const {
    if (has_runtime_values()) return false;
    dim_t stride = 1;
    for (int i = ndims - 1; i >= 0; --i) {
        if (dims[i] > 1 && strides[i] != stride) return elements() == 0;
        stride *= dims[i];
    }
    return nblocks == 0;
}

bool bnorm_memory_desc::has_runtime_values() const {
    return std::count(dims, dims + ndims, runtime_value) +
               std::count(strides, strides + ndims, runtime_value) >
           0;
}

bool bnorm_memory_desc::repeats_elements() const {
    for (int i = 0; i < ndims; ++i) {
        if (dims[i] > 1 && strides[i] == 0) return std::count(dims, dims + ndims, 0) == 0;
    }
    return false;
}

bool bnorm_memory_desc::is_padded() const { return !std::equal(dims, dims + ndims, padded_dims); }

dim_t bnorm_memory_desc::extent() const {
    if (elements() == 0) return 0;
    dim_t total = block_elements(*this);
    for (int i = 0; i < ndims; ++i) total += (outer_size(*this, i) - 1) * strides[i];
    return total;
}

Range bnorm_memory_desc::bytes_touched() const {
    if (elements() == 0) return {};
    return {offset * size_of(type), (offset + extent()) * size_of(type)};
}

size_t bnorm_memory_desc::size_bytes() const {
    if (kind != bnorm_blocked) return 0;
    if (has_runtime_values()) return BNORM_RUNTIME_SIZE_VAL;
    if (elements() == 0) return 0;
    dim_t span = block_elements(*this);
    for (int i = 0; i < ndims; ++i) {
        if (outer_size(*this, i) > 1) span = larger(span, outer_size(*this, i) * strides[i]);
    }
    return static_cast<size_t>(span * size_of(type));
}

void append(std::string &text, const MemoryDesc &md) {
    if (md.ndims == 0) {
        text += "the zero descriptor";
        return;
    }
    text += concat(md.type, " ", md.sizes());
    if (md.kind == bnorm_format_kind_any) {
        text += " any";
        return;
    }
    text += concat(" strides ", Sizes{md.strides, md.ndims});
    for (int i = 0; i < md.nblocks; ++i) {
        text += concat(" block ", md.block_sizes[i], " on axis ", md.block_axes[i]);
    }
    if (md.offset != 0) text += concat(" offset ", md.offset);
}
