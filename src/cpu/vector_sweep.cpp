#include "cpu/vector_sweep.hpp"

#include <numeric>

namespace bnorm::impl::cpu {

namespace {

// From this many elements on, what a run kernel pays for starting a run no longer shows.
constexpr dim_t long_run = 1024;

}  // namespace

VectorSweep::VectorSweep(const BatchNorm &problem, const View &view, const TypeKernels &kernels)
    : problem_(problem),
      view_(view),
      kernels_(view.family == Family::runs ? kernels.runs : kernels.columns) {}

// Every cut falls on a byte of the mask, and on a pack where that is possible.
Geometry VectorSweep::geometry() const {
    const Tile &tile = view_.tile;
    const dim_t run = tile.positions * tile.width;
    Geometry g{};
    g.channels = tile.groups * tile.width;
    g.row = tile.positions;
    if (view_.family == Family::runs) {
        g.channel_unit = tile.width;
        g.block_limit = max_block;
        g.position_unit =
            run <= long_run && tile.outer >= 4 ? tile.positions : max_lanes / tile.width;
        g.probe = long_run / 2 / tile.width;
        g.cut_bytes = 256;
    } else {
        constexpr dim_t probe_rows = 16;
        const dim_t whole_packs = std::lcm(run, max_lanes);
        const dim_t max_columns = tile.positions == 1 ? max_block : max_shared_columns;
        g.channel_unit =
            (whole_packs <= max_columns ? whole_packs : std::lcm(run, dim_t{8})) / tile.positions;
        g.block_limit = max_columns / tile.positions;
        g.position_unit = tile.positions;
        g.probe = probe_rows * tile.positions;
        g.interleaved = true;
        // Each core's prefetcher runs on into the other's half of the page.
        g.cut_bytes = 2048;
    }
    return g;
}

// A range of positions is whole rows, with perhaps part of one before them and after them.
template <class Visit>
void VectorSweep::for_each_tile(Range channels, Range positions, dim_t most_rows,
                                const Visit &visit) const {
    const Tile &all = view_.tile;
    const dim_t first_group = channels.begin / all.width;
    Tile tile = all;
    tile.groups = length(channels) / all.width;
    for (dim_t next = positions.begin; next < positions.end; next += tile.outer * tile.positions) {
        const dim_t within = next % all.positions;
        const dim_t left = positions.end - next;
        tile.positions = smaller(all.positions - within, left);
        tile.outer = tile.positions == all.positions ? smaller(left / all.positions, most_rows) : 1;
        tile.start = all.outer_stride * (next / all.positions) + all.group_stride * first_group +
                     contiguous(within * all.width);
        visit(tile);
    }
}

void VectorSweep::sum(const Job &job, Terms terms, Range channels, Range positions,
                      Sums &sums) const {
    const SumKernel kernel = terms == Terms::values       ? kernels_.values
                             : terms == Terms::deviations ? kernels_.deviations
                                                          : kernels_.gradients;
    // A run kernel finishes one group before the next. Giving it only a few rows at a time keeps
    // its reads close to the order of memory.
    const dim_t most_rows = view_.family == Family::runs
                                ? divide_up(long_run, view_.tile.positions * view_.tile.width)
                                : view_.tile.outer;
    for_each_tile(channels, positions, most_rows,
                  [&](const Tile &tile) { kernel(job, tile, sums); });
}

void VectorSweep::apply(const Job &job, Range channels, Range positions,
                        const Coefficients &coefficients) const {
    const ApplyKernel kernel = problem_.is_backward() ? kernels_.backward : kernels_.forward;
    for_each_tile(channels, positions, view_.tile.outer,
                  [&](const Tile &tile) { kernel(job, tile, coefficients); });
}

}  // namespace bnorm::impl::cpu
