#include "common/norm/merged_axes.hpp"

#include <algorithm>

namespace bnorm::impl {
namespace {

// Adds an axis outside those that there are, merged with the last if that changes nothing.
void push_axis(MergedAxes &axes, const MergedAxis &axis) {
    if (axis.size == 1) return;
    MergedAxis *inner = axes.further_rank > 0 ? &axes.further[axes.further_rank - 1] : nullptr;
    if (inner && inner->is_kept == axis.is_kept && axis.stride == inner->stride * inner->size) {
        inner->size *= axis.size;
    } else {
        axes.further[axes.further_rank++] = axis;
    }
}

// Takes the innermost axis if it `fits`, and otherwise stands in for it with one of size 1.
template <class Fits>
MergedAxis take_axis_if(MergedAxes &axes, const Fits &fits) {
    const MergedAxis first = axes.further[0];
    if (axes.further_rank == 0 || !fits(first)) return {};
    std::copy_n(axes.further.begin() + 1, --axes.further_rank, axes.further.begin());
    return first;
}

// A block must continue the numbering of the channels, with any padding after the last of them. A
// single sample is no exception, so that it gets the plan of a batch.
bool block_holds_channels(const MemoryDesc &src, AxisSet kept) {
    if (src.nblocks == 0) return true;
    const auto blocked = static_cast<int>(src.block_axes[0]);
    for (int axis = 0; axis < src.ndims; ++axis) {
        if (axis == blocked || !kept[axis]) continue;
        if (src.is_padded() && (axis == 0 || src.dims[axis] > 1)) return false;
        if (src.dims[axis] > 1 && src.strides[axis] < src.strides[blocked]) return false;
    }
    return src.nblocks == 1 && kept[blocked];
}

bool blocks_agree(const DataLayouts &layouts) {
    return std::all_of(std::begin(all_roles), std::end(all_roles), [&](Role role) {
        return !layouts[role] || same_blocks(*layouts[role], *layouts.src);
    });
}

}  // namespace

dim_t MergedAxes::count_along_further(bool kept) const {
    dim_t count = 1;
    for (int i = 0; i < further_rank; ++i)
        count *= further[i].is_kept == kept ? further[i].size : 1;
    return count;
}

Offsets MergedAxes::start_along_further(bool kept, dim_t index) const {
    Offsets start{};
    for (int i = 0; i < further_rank && index > 0; ++i) {
        if (further[i].is_kept != kept) continue;
        start = start + further[i].stride * (index % further[i].size);
        index /= further[i].size;
    }
    return start;
}

std::optional<MergedAxes> merge_axes(const DataLayouts &layouts, AxisSet kept, dim_t lanes) {
    const MemoryDesc &src = *layouts.src;
    if (!block_holds_channels(src, kept) || !blocks_agree(layouts)) return std::nullopt;

    MergedAxes axes;
    if (src.nblocks > 0) push_axis(axes, {src.block_sizes[0], contiguous(1), true});
    const AxisOrder order = src.order();
    for (int i = src.ndims - 1; i >= 0; --i) {
        const int axis = order[i];
        MergedAxis next{src.padded_dims[axis] / src.axis(axis).block, {}, kept[axis]};
        for (const Role role : all_roles)
            next.stride[role] = (layouts[role] ? *layouts[role] : src).strides[axis];
        push_axis(axes, next);
    }

    axes.width = take_axis_if(axes, [&](const MergedAxis &a) {
                     return a.is_kept && a.stride == contiguous(1) && lanes % a.size == 0;
                 }).size;
    axes.positions = take_axis_if(axes, [&](const MergedAxis &a) {
                         return !a.is_kept && a.stride == contiguous(axes.width);
                     }).size;
    axes.runs = take_axis_if(axes, [](const MergedAxis &a) { return a.is_kept; });
    axes.outer = take_axis_if(axes, [](const MergedAxis &a) { return !a.is_kept; });
    return axes;
}

}  // namespace bnorm::impl
