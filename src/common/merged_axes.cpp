#include "common/merged_axes.hpp"

#include <array>

namespace bnorm::impl {
namespace {

// An axis in memory: a logical one, a block of one, or several that were merged.
struct Axis {
    dim_t size;
    bool is_channel;
    Offsets stride;
};

// The axes of the tensors from the innermost outwards, merged where that changes nothing.
class AxisStack {
public:
    explicit AxisStack(const DataLayouts &layouts) {
        const MemoryDesc &src = *layouts.src;
        if (src.nblocks > 0) push({src.block_sizes[0], true, contiguous(1)});
        const AxisOrder order = src.order();
        for (int i = src.ndims - 1; i >= 0; --i) {
            const int axis = order[i];
            const auto stride = [&](const MemoryDesc *md) {
                return (md ? *md : src).strides[axis];
            };
            push({src.padded_dims[axis] / src.axis(axis).block,
                  layouts.kept[axis],
                  {stride(&src), stride(layouts.diff_dst), stride(layouts.result),
                   stride(layouts.mask)}});
        }
    }

    bool empty() const { return next_ == count_; }

    // Takes the next axis if it `fits`, and otherwise stands in for it with one of size 1.
    template <class Fits>
    Axis take_if(const Fits &fits) {
        return !empty() && fits(axes_[next_]) ? axes_[next_++] : Axis{1, false, contiguous(0)};
    }

private:
    void push(const Axis &axis) {
        if (axis.size == 1) return;
        Axis *inner = count_ > 0 ? &axes_[count_ - 1] : nullptr;
        if (inner && inner->is_channel == axis.is_channel &&
            axis.stride == inner->stride * inner->size) {
            inner->size *= axis.size;
        } else {
            axes_[count_++] = axis;
        }
    }

    std::array<Axis, max_rank + 1> axes_{};
    int count_ = 0;
    int next_ = 0;
};

// A block must continue the numbering of the channels, with any padding after the last of them.
bool block_holds_channels(const MemoryDesc &src, AxisSet kept) {
    if (src.nblocks == 0) return true;
    const auto blocked = static_cast<int>(src.block_axes[0]);
    for (int axis = 0; axis < src.ndims; ++axis) {
        if (axis == blocked || !kept[axis] || src.dims[axis] == 1) continue;
        if (src.is_padded() || src.strides[axis] < src.strides[blocked]) return false;
    }
    return src.nblocks == 1 && kept[blocked];
}

bool blocks_agree(const DataLayouts &layouts) {
    const auto agrees = [&](const MemoryDesc *md) { return !md || same_blocks(*md, *layouts.src); };
    return block_holds_channels(*layouts.src, layouts.kept) && agrees(layouts.diff_dst) &&
           agrees(layouts.result) && agrees(layouts.mask);
}

}  // namespace

std::optional<Slabs> merge_axes(const DataLayouts &layouts, dim_t lanes) {
    if (!blocks_agree(layouts)) return std::nullopt;
    AxisStack axes(layouts);
    const Axis width = axes.take_if([&](const Axis &a) {
        return a.is_channel && a.stride == contiguous(1) && lanes % a.size == 0;
    });
    const Axis positions = axes.take_if(
        [&](const Axis &a) { return !a.is_channel && a.stride == contiguous(width.size); });
    const Axis groups = axes.take_if([](const Axis &a) { return a.is_channel; });
    const Axis outer = axes.take_if([](const Axis &a) { return !a.is_channel; });
    const Axis slabs = axes.take_if([](const Axis &a) { return a.is_channel; });
    if (!axes.empty()) return std::nullopt;

    return Slabs{{outer.size, groups.size, positions.size, width.size, contiguous(0), outer.stride,
                  groups.stride, 0, 0},
                 slabs.size,
                 slabs.stride};
}

}  // namespace bnorm::impl
