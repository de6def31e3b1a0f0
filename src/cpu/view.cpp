#include "cpu/view.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "common/batch_norm.hpp"

namespace bnorm::impl::cpu {
namespace {

constexpr int channel_axis = BatchNorm::channel_axis;

// An axis in memory: a logical one, a block of one, or several that were merged.
struct Axis {
    dim_t size;
    bool is_channel;
    Offsets stride;
};

bool operator==(const Offsets &a, const Offsets &b) {
    return a.src == b.src && a.diff_dst == b.diff_dst && a.result == b.result && a.mask == b.mask;
}

// The axes of the tensors from the innermost outwards, merged where that changes nothing.
class AxisStack {
public:
    explicit AxisStack(const Layouts &layouts) {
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

bool blocks_agree(const Layouts &layouts) {
    const dim_t block = layouts.src.axis(channel_axis).block;
    for (const MemoryDesc *md : {&layouts.src, layouts.diff_dst, layouts.result, layouts.mask}) {
        if (md && (md->axis(channel_axis).block != block || md->nblocks != (block > 1 ? 1 : 0)))
            return false;
    }
    return true;
}

// How many pixels of `channels` each to join into a row, so that it is whole packs, or failing
// that whole bytes of mask with only one partial pack in many.
dim_t pixels_per_row(dim_t channels) {
    const dim_t whole_packs = std::lcm(channels, max_lanes);
    const dim_t whole_bytes = std::lcm(channels, dim_t{8});
    if (whole_packs <= max_shared_columns) return whole_packs / channels;
    return whole_bytes <= max_shared_columns
               ? round_down(max_shared_columns, whole_bytes) / channels
               : 1;
}

void join_pixels(Tile &tile) {
    const dim_t channels = tile.groups * tile.width;
    const dim_t pixels = pixels_per_row(channels);
    if (pixels == 1 || tile.positions > 1 || !(tile.outer_stride == contiguous(channels))) return;
    tile = {divide_up(tile.outer, pixels),
            1,
            pixels,
            channels,
            contiguous(0),
            contiguous(pixels * channels),
            contiguous(0)};
}

// A run kernel pays for each run, and a column kernel for each column.
bool prefers_columns(const Tile &tile) {
    const dim_t run = tile.positions * tile.width;
    if (tile.groups > 1 && !(tile.group_stride == contiguous(run))) return false;
    if (tile.positions == 1 || run < min_lanes) return true;
    constexpr dim_t enough_rows = 8;
    return run % min_lanes != 0 && run * 8 <= max_shared_columns && tile.outer >= enough_rows;
}

}  // namespace

std::optional<View> view_of(const Layouts &layouts) {
    if (!blocks_agree(layouts)) return std::nullopt;
    AxisStack axes(layouts);
    const Axis width = axes.take_if([](const Axis &a) {
        return a.is_channel && a.stride == contiguous(1) && min_lanes % a.size == 0;
    });
    const Axis positions = axes.take_if(
        [&](const Axis &a) { return !a.is_channel && a.stride == contiguous(width.size); });
    const Axis groups = axes.take_if([](const Axis &a) { return a.is_channel; });
    const Axis outer = axes.take_if([](const Axis &a) { return !a.is_channel; });
    if (!axes.empty()) return std::nullopt;

    Tile tile{outer.size,    groups.size,  positions.size, width.size,
              contiguous(0), outer.stride, groups.stride};
    const Family family = prefers_columns(tile) ? Family::columns : Family::runs;
    if (family == Family::columns) join_pixels(tile);

    const dim_t mask_steps =
        tile.outer_stride.mask | (family == Family::runs ? tile.group_stride.mask : 0);
    if (layouts.mask && mask_steps % 8 != 0) return std::nullopt;
    return View{family, tile};
}

MemoryDesc mask_layout_for(const MemoryDesc &src) {
    const std::optional<View> view =
        src.elements() > 0 ? view_of({src, nullptr, nullptr, nullptr}) : std::nullopt;
    if (!view) return bit_mask_like(src, 0);
    const Tile &tile = view->tile;
    return bit_mask_like(
        src, tile.positions * tile.width * (view->family == Family::columns ? tile.groups : 1));
}

}  // namespace bnorm::impl::cpu
