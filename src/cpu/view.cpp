#include "cpu/view.hpp"

#include <numeric>

namespace bnorm::impl::cpu {
namespace {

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
            contiguous(0),
            0,
            0};
}

// A run kernel pays for each run, and a column kernel for each column.
bool prefers_columns(const Tile &tile, bool values_by_position) {
    const dim_t run = tile.positions * tile.width;
    if (tile.groups > 1 && !(tile.group_stride == contiguous(run))) return false;
    if (values_by_position) return tile.positions == 1;
    if (tile.positions == 1 || run < min_lanes) return true;
    constexpr dim_t enough_rows = 8;
    return run % min_lanes != 0 && run * 8 <= max_shared_columns && tile.outer >= enough_rows;
}

// Threads cut the channels at multiples of 8, which must be so within each slab too.
bool mask_is_in_bytes(const View &view) {
    const Tile &tile = view.slabs.tile;
    const bool has_runs = view.family == Family::runs;
    const bool cuts_slabs = view.slabs.count > 1 && !has_runs && tile.groups > 1;
    return (tile.outer_stride.mask | view.slabs.stride.mask |
            (has_runs ? tile.group_stride.mask : 0) | (cuts_slabs ? tile.groups : 0)) %
               8 ==
           0;
}

}  // namespace

std::optional<View> view_of(const DataLayouts &layouts, bool values_by_position) {
    const std::optional<Slabs> slabs = merge_axes(layouts, values_by_position ? 1 : min_lanes);
    if (!slabs) return std::nullopt;
    View view{prefers_columns(slabs->tile, values_by_position) ? Family::columns : Family::runs,
              *slabs};
    Tile &tile = view.slabs.tile;
    if (slabs->count > 1 && tile.groups * tile.positions * tile.width == 1) return std::nullopt;
    if (view.family == Family::columns && !values_by_position) join_pixels(tile);
    if (layouts.mask && !mask_is_in_bytes(view)) return std::nullopt;
    return view;
}

MemoryDesc mask_layout_for(const MemoryDesc &src, AxisSet kept) {
    const std::optional<View> view =
        src.elements() > 0 ? view_of({kept, &src, nullptr, nullptr, nullptr}, false) : std::nullopt;
    if (!view) return bit_mask_like(src, 0);
    const Tile &tile = view->slabs.tile;
    return bit_mask_like(
        src, tile.positions * tile.width * (view->family == Family::columns ? tile.groups : 1));
}

}  // namespace bnorm::impl::cpu
