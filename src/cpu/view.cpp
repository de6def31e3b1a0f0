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

std::optional<View> view_of(const DataLayouts &layouts) {
    std::optional<Tile> merged = merge_axes(layouts, min_lanes);
    if (!merged) return std::nullopt;
    Tile &tile = *merged;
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
