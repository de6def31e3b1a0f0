#include "common/memory/derived_desc.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace bnorm::impl {
namespace {

// Hands the axes of a reshaped tensor their strides, innermost first, by taking them out of runs
// of the old tensor's axes that are contiguous in memory.
class StrideDealer {
public:
    StrideDealer(const MemoryDesc &from, MemoryDesc &to)
        : from_(from), to_(to), next_(from.ndims - 1) {}

    void deal(int axis) {
        const dim_t size = to_.dims[axis];
        if (left_ == 1) {
            skip_unit_axes();
            if (next_ >= 0 && is_blocked(next_) && size == from_.dims[next_]) {
                keep_blocked_axis(axis);
                return;
            }
        }
        while (left_ % size != 0) extend_run();
        to_.strides[axis] = stride_;
        stride_ *= size;
        left_ /= size;
    }

    void finish() {
        skip_unit_axes();
        check(next_ < 0);
    }

private:
    bool is_blocked(int axis) const { return from_.axis(axis).block > 1; }

    void skip_unit_axes() {
        while (next_ >= 0 && from_.padded_dims[next_] == 1) --next_;
    }

    void keep_blocked_axis(int axis) {
        to_.strides[axis] = from_.strides[next_];
        to_.padded_dims[axis] = from_.padded_dims[next_];
        for (int i = 0; i < from_.nblocks; ++i) {
            if (from_.block_axes[i] == next_) to_.block_axes[i] = axis;
        }
        --next_;
    }

    void extend_run() {
        skip_unit_axes();
        check(next_ >= 0 && !is_blocked(next_));
        if (left_ == 1) stride_ = from_.strides[next_];
        check(from_.strides[next_] == stride_ * left_);
        left_ *= from_.dims[next_--];
    }

    void check(bool possible) const {
        require(possible, from_, " cannot be reshaped to dims ", to_.sizes(),
                "; joined axes must be contiguous, and a blocked axis must stay as it is");
    }

    const MemoryDesc &from_;
    MemoryDesc &to_;
    int next_;          // The innermost old axis that no run has taken yet.
    dim_t left_ = 1;    // The factor of the current run that is still to be dealt.
    dim_t stride_ = 1;  // The stride of that factor.
};

void require_known_sizes(const MemoryDesc &md, const char *name) {
    require(md.ndims > 0, name, " is the zero descriptor; it must describe a tensor");
    require_support(!md.has_runtime_values(), name, " is ", md,
                    "; runtime sizes and strides are not supported");
}

}  // namespace

MemoryDesc submemory(const MemoryDesc &parent, const dim_t *dims, const dim_t *offsets) {
    require_known_sizes(parent, "parent_memory_desc");
    require_support(parent.kind == bnorm_blocked,
                    "parent_memory_desc has format any; it needs a layout");
    MemoryDesc box = parent;
    box.is_submemory = true;
    for (int i = 0; i < parent.ndims; ++i) {
        const dim_t size = dims[i];
        const dim_t start = offsets[i];
        require_support(size != BNORM_RUNTIME_DIM_VAL && start != BNORM_RUNTIME_DIM_VAL, "dims[", i,
                        "] or offsets[", i, "] is a runtime value, which is not supported");
        require(size >= 0 && start >= 0 && size <= parent.dims[i] - start, "dims[", i, "] is ",
                size, " and offsets[", i, "] is ", start,
                "; they must lie within the parent's size of ", parent.dims[i]);
        const AxisLayout axis = parent.axis(i);
        const bool reaches_end = start + size == parent.dims[i];
        require_support(start % axis.block == 0 && (reaches_end || size % axis.block == 0), "dims[",
                        i, "] is ", size, " and offsets[", i, "] is ", start,
                        "; they may not cut through a block of ", axis.block);
        box.dims[i] = size;
        box.padded_dims[i] = round_up(size, axis.block);
        box.offset += axis.offset(start);
    }
    return box;
}

bool is_submemory_of(const MemoryDesc &box, const MemoryDesc &parent) {
    if (!box.is_submemory || box.type != parent.type || box.ndims != parent.ndims ||
        !same_blocks(box, parent) ||
        !std::equal(box.strides, box.strides + box.ndims, parent.strides) ||
        box.offset < parent.offset)
        return false;
    dim_t left = box.offset - parent.offset;
    const AxisOrder order = parent.order();
    for (int i = 0; i < parent.ndims; ++i) {
        const int axis = order[i];
        const AxisLayout layout = parent.axis(axis);
        const dim_t room = parent.dims[axis] - box.dims[axis];
        if (room < 0) return false;
        const dim_t blocks =
            layout.stride == 0 ? 0 : smaller(left / layout.stride, room / layout.block);
        left -= blocks * layout.stride;
        // The box's padding must be the parent's.
        if (box.dims[axis] != box.padded_dims[axis] && blocks * layout.block != room) return false;
    }
    return left == 0;
}

MemoryDesc reshape(const MemoryDesc &md, int ndims, const dim_t *dims) {
    require_known_sizes(md, "in_memory_desc");
    MemoryDesc result = describe_by_strides(ndims, dims, md.type, nullptr);
    require(ndims > 0 && !result.has_runtime_values() && result.elements() == md.elements(),
            "dims ", result.sizes(), " must have as many elements as ", md.sizes());
    if (md.kind == bnorm_format_kind_any) {
        return describe_by_tag(ndims, dims, md.type, bnorm_format_tag_any);
    }
    if (md.elements() == 0) return result;

    result.offset = md.offset;
    result.nblocks = md.nblocks;
    std::copy_n(md.block_sizes, md.nblocks, result.block_sizes);
    StrideDealer dealer(md, result);
    for (int axis = ndims - 1; axis >= 0; --axis) dealer.deal(axis);
    dealer.finish();
    return result;
}

MemoryDesc permute_axes(const MemoryDesc &md, const int *permutation) {
    require_known_sizes(md, "in_memory_desc");
    MemoryDesc result = md;
    for (int i = 0; i < md.ndims; ++i) {
        const int target = permutation[i];
        require(target >= 0 && target < md.ndims &&
                    std::count(permutation, permutation + i, target) == 0,
                "permutation[", i, "] is ", target, "; each axis from 0 to ", md.ndims - 1,
                " must appear once");
        result.dims[target] = md.dims[i];
        result.padded_dims[target] = md.padded_dims[i];
        result.strides[target] = md.strides[i];
    }
    for (int i = 0; i < md.nblocks; ++i) result.block_axes[i] = permutation[md.block_axes[i]];
    return result;
}

MemoryDesc broadcast(const MemoryDesc &md, AxisSet axes, const MemoryDesc &whole) {
    MemoryDesc result = md;
    result.ndims = whole.ndims;
    for (int axis = 0, own = 0; axis < whole.ndims; ++axis) {
        result.dims[axis] = result.padded_dims[axis] = whole.dims[axis];
        result.strides[axis] = 0;
        if (!axes[axis]) continue;
        for (int i = 0; i < md.nblocks; ++i) {
            if (md.block_axes[i] == own) result.block_axes[i] = axis;
        }
        result.padded_dims[axis] = md.padded_dims[own];
        result.strides[axis] = md.strides[own++];
    }
    return result;
}

MemoryDesc stretch(const MemoryDesc &md, const MemoryDesc &whole) {
    MemoryDesc result = md;
    for (int axis = 0; axis < md.ndims; ++axis) {
        if (md.dims[axis] != 1) continue;
        result.dims[axis] = result.padded_dims[axis] = whole.dims[axis];
        result.strides[axis] = 0;
        // Its block still spaces those outside it, but no axis steps through it.
        std::replace(result.block_axes, result.block_axes + md.nblocks, dim_t{axis}, dim_t{-1});
    }
    return result;
}

}  // namespace bnorm::impl
