#include "cpu/vector_sweep.hpp"

#include <numeric>

#include "cpu/binding.hpp"

namespace bnorm::impl::cpu {

namespace {

// From this many elements on, what a run kernel pays for starting a run no longer shows.
constexpr dim_t long_run = 1024;

const DataKernels &kernels_for(Family family, const TypeKernels &kernels) {
    return family == Family::runs ? kernels.runs : kernels.columns;
}

}  // namespace

VectorSweep::VectorSweep(const Problem &problem, const View &view, Staged staged,
                         const TypeKernels &kernels, const TypeKernels &src_kernels)
    : problem_(problem),
      view_(view),
      staging_(problem, view, staged),
      sum_kernels_(kernels_for(view.family, problem.backward ? kernels : src_kernels)),
      apply_kernel_(problem.backward ? kernels_for(view.family, kernels).backward
                                     : kernels_for(view.family, kernels).forward) {}

// Every cut falls on a byte of the mask, and on a pack where that is possible.
Geometry VectorSweep::geometry() const {
    const Tile &tile = view_.slabs.tile;
    const dim_t run = tile.positions * tile.width;
    Geometry g{};
    g.channels = view_.slabs.count * tile.groups * tile.width;
    g.row = tile.positions;
    if (view_.family == Family::runs) {
        g.channel_unit = tile.width;
        g.block_limit = max_block_of(problem_);
        g.position_unit =
            run <= long_run && tile.outer >= 4 ? tile.positions : max_lanes / tile.width;
        g.first_stage = 4 * long_run / tile.width;
        g.cut_bytes = 256;
        if (staging_.is_needed()) {
            g.channel_unit = Staging::piece_channels;
            g.block_limit = 2 * Staging::piece_channels;
        }
    } else {
        constexpr dim_t cached_rows = 128;
        const dim_t whole_packs = std::lcm(run, max_lanes);
        const dim_t max_columns = tile.positions == 1 ? max_block_of(problem_) : max_shared_columns;
        g.channel_unit =
            (whole_packs <= max_columns ? whole_packs : std::lcm(run, dim_t{8})) / tile.positions;
        g.block_limit = max_columns / tile.positions;
        g.position_unit = tile.positions;
        g.first_stage = cached_rows * tile.positions;
        g.interleaved = true;
        // Each core's prefetcher runs on into the other's half of the page.
        g.cut_bytes = 3072;
    }
    return g;
}

void VectorSweep::prepare(Job &job, bool reduces) const {
    if (!staging_.is_needed()) return;
    zero_output_padding(problem_, job);
    job.parks_gradient = reduces && staging_.can_park_gradient(job);
    job.streaming = job.streaming && !job.parks_gradient;
}

// Calls `visit(job, tile, channels_before)`. A range of positions is whole rows, with perhaps part
// of one before them and after them.
template <class Visit>
void VectorSweep::for_each_tile(const Job &job, Range channels, Range positions, dim_t most_rows,
                                bool applies, const Visit &visit) const {
    const Tile &all = view_.slabs.tile;
    const dim_t slab_channels = all.groups * all.width;
    if (job.factor.data && view_.family == Family::runs) most_rows = 1;
    Tile tile = all;
    for (dim_t channel = channels.begin; channel < channels.end;
         channel += tile.groups * all.width) {
        const dim_t in_slab = channel % slab_channels;
        const Offsets corner = view_.slabs.stride * (channel / slab_channels) +
                               all.group_stride * (in_slab / all.width);
        tile.groups = smaller(channels.end - channel, slab_channels - in_slab) / all.width;
        for (dim_t next = positions.begin; next < positions.end;
             next += tile.outer * tile.positions) {
            const dim_t within = next % all.positions;
            const dim_t left = positions.end - next;
            tile.positions = smaller(all.positions - within, left);
            tile.outer =
                tile.positions == all.positions ? smaller(left / all.positions, most_rows) : 1;
            tile.start =
                corner + all.outer_stride * (next / all.positions) + contiguous(within * all.width);
            tile.first_position = next - positions.begin;
            const dim_t before = channel - channels.begin;
            const auto visit_piece = [&](const Job &staged, const Tile &piece, dim_t more) {
                visit(staged, piece, before + more);
            };
            if (staging_.is_needed()) {
                staging_.for_each_piece(job, tile, channel, next, applies,
                                        Staging::Visitor::of(visit_piece));
            } else {
                visit(job, tile, before);
            }
        }
    }
}

void VectorSweep::sum(const Job &job, Terms terms, Range channels, Range positions,
                      const Sums &sums) const {
    const SumKernel kernel = sum_kernels_.sums[static_cast<int>(terms)];
    // A run kernel finishes one group before the next. Giving it only a few rows at a time keeps
    // its reads close to the order of memory.
    const Tile &all = view_.slabs.tile;
    const dim_t most_rows =
        view_.family == Family::runs ? divide_up(long_run, all.positions * all.width) : all.outer;
    for_each_tile(
        job, channels, positions, most_rows, false,
        [&](const Job &own, const Tile &tile, dim_t before) { kernel(own, tile, sums + before); });
}

// While a block that is in cache is written, fetching the next keeps the reads from memory going.
void VectorSweep::apply(const Job &job, Range channels, Range positions,
                        const Coefficients &coefficients, dim_t channels_ahead) const {
    const Tile &all = view_.slabs.tile;
    const dim_t lookahead = job.streaming && !staging_.is_needed()
                                ? channels_ahead / all.width * all.group_stride.src
                                : 0;
    for_each_tile(job, channels, positions, all.outer, true,
                  [&](const Job &own, Tile tile, dim_t before) {
                      tile.lookahead = lookahead;
                      apply_kernel_(own, tile, coefficients + before);
                  });
}

}  // namespace bnorm::impl::cpu
