#include "cpu/channels/vector_walker.hpp"

#include <algorithm>
#include <utility>

#include "cpu/channels/masked_walker.hpp"
#include "cpu/platform/host_storage.hpp"

namespace bnorm::impl::cpu {
namespace {

// How often a word of a mask may change, for its stretches to be worth kernel calls of their own.
int most_changes_for(const Reduction &reduction, const View &view) {
    const MergedAxes &axes = view.axes;
    const bool has_columns = view.family == Family::columns;
    const bool may_have_runs =
        axes.runs.size > 1 || (reduction.sums_each_sample() && axes.outer.size == 1);
    if (reduction.layouts.workspace || (has_columns && may_have_runs && axes.positions > 1))
        return MaskedWalker::no_cuts;
    const dim_t adjacent = has_columns && axes.positions == 1 ? axes.tile_channels() : axes.width;
    return static_cast<int>(std::clamp<dim_t>(adjacent / 8, 4, ValidPositions::word_bits));
}

}  // namespace

VectorWalker::VectorWalker(const Reduction &reduction, const View &view, const KernelSet &set,
                           bool blanks)
    : reduction_(reduction),
      view_(view),
      stash_(stash_of(reduction.problem)),
      in_streams_(tuning().writes_in_streams),
      sum_(reduction_, view_, set, Pipeline::Phase::sum, reduction.problem.real(), blanks),
      apply_(reduction_, view_, set, Pipeline::Phase::apply, reduction.problem.real(), blanks) {
    if (!reduction.problem.wide && reduction.may_sum())
        second_try_.emplace(reduction_, view_, set, Pipeline::Phase::sum, bnorm_f64, blanks);
    can_stash_in_result_ = sum_.can_stash_in_result() && apply_.can_stash_in_result();
    // A block must be one run of each channel, and evenly spaced from the block before it.
    const MergedAxes &axes = view.axes;
    can_trail_ = sum_.can_apply_for(apply_) && !stash_ && axes.width == 1 && axes.outer.size == 1 &&
                 axes.further_rank == 0;
    if (stash_ && !sum_.adds())
        stashing_.emplace(reduction_, view_, set, Pipeline::Phase::stash, reduction.problem.real(),
                          false);
}

Geometry VectorWalker::geometry() const {
    Geometry geometry = cuts_of(view_, reduction_.problem.real());
    geometry.has_strips = apply_.has_strips();
    geometry.buffered_channels = buffered_channels();
    return geometry;
}

// A result that serves as a stash must stay in cache.
void VectorWalker::prepare(Binding &binding, bool reduces) const {
    if (view_.rearranges() || stash_) zero_result_padding(binding);
    if (stash_) {
        binding.unstashed = std::exchange(binding.data.src, binding.execution->data_of(stash_));
        if (stash_.slot == reduction_.problem.data.result.slot)
            binding.reach = std::min(binding.reach, Reach::far);
    }
    if (!reduces || !binding.data.result) return;
    binding.may_trail = can_trail_;
    binding.stashes_in_buffer = buffered_channels() > 0;
    // A second try would read the inputs again.
    const PerTensor<void *> &data = binding.data;
    binding.stashes_in_result =
        can_stash_in_result_ && data.result != data.src && data.result != data.diff_dst;
}

// Calls `visit(tile, channel, position)`. A range of positions is whole rows, with perhaps part of
// one before them and after them.
template <class Visit>
void VectorWalker::for_each_tile(const Binding &binding, Range channels, Range positions,
                                 dim_t most_rows, const Visit &visit) const {
    const MergedAxes &axes = view_.axes;
    const dim_t tile_channels = axes.tile_channels();
    const dim_t tile_positions = axes.outer.size * axes.positions;
    if (binding.factors.data && view_.family == Family::runs) most_rows = 1;

    Tile tile{};
    tile.width = axes.width;
    tile.outer_stride = axes.outer.stride;
    tile.run_stride = axes.runs.stride;
    tile.reach = binding.reach;
    tile.in_streams = in_streams_;
    for (dim_t channel = channels.begin; channel < channels.end;
         channel += tile.runs * axes.width) {
        const auto [along_kept, in_tile] = divide(channel, tile_channels);
        const Offsets corner =
            axes.start_along_further(true, along_kept) + axes.runs.stride * (in_tile / axes.width);
        tile.runs = smaller(channels.end - channel, tile_channels - in_tile) / axes.width;

        for (dim_t next = positions.begin; next < positions.end;
             next += tile.outer * tile.positions) {
            const auto [along_reduced, first] = divide(next, tile_positions);
            const auto [row, within] = divide(first, axes.positions);
            const dim_t left = smaller(positions.end - next, tile_positions - first);
            tile.positions = smaller(axes.positions - within, left);
            tile.outer =
                tile.positions == axes.positions ? smaller(left / axes.positions, most_rows) : 1;

            tile.data = binding.data;
            advance(tile, reduction_.layouts,
                    corner + axes.start_along_further(false, along_reduced) +
                        axes.outer.stride * row + contiguous(within * axes.width));
            if (binding.factors.data)
                tile.factors = (binding.factors + (next - positions.begin)).data;
            if (binding.terms.data) tile.terms = (binding.terms + (next - positions.begin)).data;
            visit(tile, channel, next);
        }
    }
}

void VectorWalker::stash(const Binding &binding, Range channels, Range positions,
                         Buffers &buffers) const {
    Binding from_src = binding;
    from_src.data.src = binding.unstashed;
    for_each_tile(from_src, channels, positions, view_.axes.outer.size,
                  [&](Tile &tile, dim_t channel, dim_t position) {
                      stashing_->stash(from_src, tile, channel, position, buffers);
                  });
}

void VectorWalker::sum(const Binding &binding, Range channels, Range positions, const Sums &sums,
                       const Turn *first_visit, Buffers &buffers) const {
    if (first_visit && stashing_) stash(binding, channels, positions, buffers);
    const Pipeline &pipeline = second_try_ && sums.center.type == bnorm_f64 ? *second_try_ : sum_;
    // A run kernel finishes one channel before the next. Giving it only a few rows at a time keeps
    // its reads close to the order of memory.
    const dim_t most_rows = view_.family == Family::runs && view_.axes.runs.size > 1
                                ? divide_up(long_run, view_.axes.run_length())
                                : view_.axes.outer.size;
    for_each_tile(binding, channels, positions, most_rows,
                  [&](Tile &tile, dim_t channel, dim_t position) {
                      pipeline.sum(binding, tile, channel, position,
                                   sums + (channel - channels.begin), first_visit, buffers);
                  });
}

// While a block that is in cache is written, fetching the next keeps the reads from memory going.
void VectorWalker::apply(const Binding &binding, Range channels, Range positions,
                         const CoefficientArrays &coefficients, const Turn &turn,
                         Buffers &buffers) const {
    const MergedAxes &axes = view_.axes;
    const dim_t lookahead = turn.channels_ahead / axes.width * axes.runs.stride.src;
    for_each_tile(binding, channels, positions, axes.outer.size,
                  [&](Tile &tile, dim_t channel, dim_t position) {
                      tile.lookahead = lookahead;
                      apply_.apply(binding, tile, channel, position,
                                   coefficients + (channel - channels.begin), turn, buffers);
                  });
}

std::unique_ptr<const Walker> vector_walker_for(const Reduction &reduction, const KernelSet &set) {
    const std::optional<View> view = view_of(reduction);
    if (!view) return nullptr;
    const auto walker = [&](bool blanks) {
        return std::make_unique<const VectorWalker>(reduction, *view, set, blanks);
    };
    if (!reduction.problem.mask) return walker(false);
    return std::make_unique<const MaskedWalker>(walker(false), walker(true),
                                                most_changes_for(reduction, *view));
}

}  // namespace bnorm::impl::cpu
