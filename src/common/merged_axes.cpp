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
        const MemoryDesc &src = layouts.src;
        const dim_t block = src.axis(channel_axis).block;
        push({block, true, contiguous(1)});
        const AxisOrder order = src.order();
        for (int i = src.ndims - 1; i >= 0; --i) {
            const int axis = order[i];
            const auto stride = [&](const MemoryDesc *md) {
                return (md ? *md : src).strides[axis];
            };
            const bool is_channel = axis == channel_axis;
            push({src.padded_dims[axis] / (is_channel ? block : 1),
                  is_channel,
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

bool blocks_agree(const DataLayouts &layouts) {
    const dim_t block = layouts.src.axis(channel_axis).block;
    const auto agrees = [&](const MemoryDesc *md) {
        return !md || (md->axis(channel_axis).block == block && md->nblocks == (block > 1 ? 1 : 0));
    };
    return agrees(&layouts.src) && agrees(layouts.diff_dst) && agrees(layouts.result) &&
           agrees(layouts.mask);
}

}  // namespace

std::optional<Tile> merge_axes(const DataLayouts &layouts, dim_t lanes) {
    if (!blocks_agree(layouts)) return std::nullopt;
    AxisStack axes(layouts);
    const Axis width = axes.take_if([&](const Axis &a) {
        return a.is_channel && a.stride == contiguous(1) && lanes % a.size == 0;
    });
    const Axis positions = axes.take_if(
        [&](const Axis &a) { return !a.is_channel && a.stride == contiguous(width.size); });
    const Axis groups = axes.take_if([](const Axis &a) { return a.is_channel; });
    const Axis outer = axes.take_if([](const Axis &a) { return !a.is_channel; });
    if (!axes.empty()) return std::nullopt;

    return Tile{outer.size,    groups.size,  positions.size, width.size,
                contiguous(0), outer.stride, groups.stride};
}

}  // namespace bnorm::impl
