#include "gpu/norm/mapping.hpp"

#include <algorithm>
#include <numeric>

#include "common/base/data_type.hpp"
#include "gpu/runtime/engine.hpp"
#include "gpu/runtime/layouts.hpp"

namespace bnorm::impl::gpu {
namespace {

constexpr dim_t usual_lanes = 4;
constexpr dim_t workspace_lanes = 8;

// Each column of a flat row has sums of its own, so only small planes are summed that way.
constexpr dim_t largest_flat_plane = 256;

bool writes_workspace(const Reduction &reduction) {
    return reduction.layouts.workspace && !reduction.problem.backward;
}

// Enough loads in flight to hide the latency of memory, and no more than the registers hold.
dim_t loads_for(const Reduction &reduction, const Variant &variant) {
    const Problem &problem = reduction.problem;
    const bool is_light =
        !problem.backward && !problem.parameters_follow_positions() && Fusion(reduction).is_light();
    const dim_t most_values = is_light ? 32 : problem.mask ? 8 : 16;
    if (!is_specialized(reduction.problem, variant.view)) return 2;
    const DataLayouts &data = reduction.layouts;
    const MemoryDesc *other = reduction.problem.backward ? data.diff_dst : data.extra;
    const dim_t bytes = size_of(data.src->type) + (other ? size_of(other->type) : 0);
    const dim_t in_flight = variant.channels == workspace_lanes ? 32
                            : reduction.problem.backward        ? 128
                                                                : 64;
    return std::min<dim_t>({floor_power_of_two(in_flight / larger(bytes * variant.lanes, 1)),
                            most_values / variant.lanes, 8});
}

Mapping start_mapping(const Reduction &reduction, int view, dim_t lanes, dim_t channels) {
    const Problem &problem = reduction.problem;
    const dim_t cell_bytes = coefficient_fields * real_bytes(problem);
    Mapping mapping{};
    mapping.variant = {view,
                       lanes,
                       channels,
                       0,
                       largest_group(as_gpu(*problem.engine).limits(),
                                     smaller(channels, usual_lanes) * cell_bytes),
                       options_for(reduction)};
    mapping.work.pack_bytes = lanes * size_of(reduction.layouts.src->type);
    mapping.work.loads = mapping.variant.loads = loads_for(reduction, mapping.variant);
    mapping.work.samples = reduction.samples();
    mapping.units_per_run = 1;
    return mapping;
}

void set_strides(Mapping &mapping, const Offsets &outer, const Offsets &run) {
    mapping.outer_stride = outer;
    mapping.run_stride = run;
    mapping.variant.options.strides_agree =
        outer == contiguous(outer.src) && run == contiguous(run.src);
}

// A pack lies along the width, or along the positions if there is no width.
std::optional<Mapping> as_tile(const Reduction &reduction, const MergedAxes &tile, dim_t lanes) {
    const bool planar = tile.width == 1;
    // A batch that is open may end after any sample.
    const Problem &problem = reduction.problem;
    const bool holds_samples = planar ? tile.outer.size == 1 && problem.sample.positions > 0
                                      : tile.runs.size == 1 && problem.sample.channels > 0;
    const dim_t samples = holds_samples ? problem.batch->planned_samples() : 1;
    if ((planar ? tile.positions : tile.width) / samples % lanes != 0 ||
        !is_aligned(reduction.layouts, {tile.outer.stride, tile.runs.stride}, lanes))
        return std::nullopt;
    const dim_t channels = planar ? 1 : lanes;
    Mapping mapping = start_mapping(reduction, view_tile, lanes, channels);
    mapping.work.units = tile.tile_channels() / channels;
    mapping.work.adjacent_units = mapping.units_per_run = tile.width / channels;
    mapping.work.outers = tile.outer.size;
    mapping.work.inners = planar ? tile.positions / lanes : tile.positions;
    mapping.stop_stride = planar ? lanes : tile.width;
    // A batch of 1 has one outer too, but must not get a program of its own for that.
    const bool samples_are_runs = static_cast<bool>(reduction.problem.space.groups);
    mapping.variant.options.has_one_outer =
        tile.outer.size == 1 && (tile.runs.size == 1 || samples_are_runs);
    set_strides(mapping, tile.outer.stride, tile.runs.stride);
    return mapping;
}

// Channels that only interleave are runs of one element, and their positions are the outers.
std::optional<MergedAxes> as_rows(MergedAxes tile) {
    if (tile.runs.size > 1) {
        return tile.runs.stride == contiguous(tile.run_length()) ? std::optional(tile)
                                                                 : std::nullopt;
    }
    if (tile.outer.size > 1 && !(tile.outer.stride == contiguous(tile.run_length())))
        return std::nullopt;
    tile.outer = {tile.outer.size * tile.positions, contiguous(tile.width)};
    tile.runs = {tile.width, contiguous(1), true};
    tile.width = tile.positions = 1;
    return tile;
}

// The lanes of a flat row do not know their positions, and its columns do not pool into groups.
bool may_flatten(const Reduction &reduction) {
    const Problem &problem = reduction.problem;
    const Steps steps = Fusion(reduction).rest.after;
    return !problem.parameters_follow_positions() && !problem.space.groups && !problem.mask &&
           std::all_of(steps.begin(), steps.end(),
                       [](const Step &step) { return step.operand.axes.none(); });
}

// A row is as many outers as make whole packs.
std::optional<Mapping> as_flat_rows(const Reduction &reduction, const MergedAxes &given,
                                    dim_t lanes) {
    const std::optional<MergedAxes> tile = as_rows(given);
    if (!tile || !may_flatten(reduction)) return std::nullopt;
    const dim_t period = tile->runs.size * tile->run_length();
    const dim_t copies = lanes / std::gcd(period, lanes);
    const Offsets stride = tile->outer.size > 1 ? tile->outer.stride : contiguous(period);
    if ((copies > 1 && !(stride == contiguous(period))) || copies * period > INT32_MAX ||
        !is_aligned(reduction.layouts, {stride * copies}, lanes))
        return std::nullopt;

    Mapping mapping = start_mapping(reduction, view_flat, lanes, lanes);
    mapping.work.units = mapping.work.adjacent_units = mapping.units_per_run =
        copies * period / lanes;
    mapping.work.outers = divide_up(tile->outer.size, copies);
    mapping.work.inners = 1;
    mapping.flat = {divisor_of(tile->width),
                    divisor_of(tile->run_length()),
                    divisor_of(tile->runs.size),
                    divisor_of(copies * tile->positions),
                    static_cast<int>(((tile->outer.size - 1) % copies + 1) * period),
                    0};
    set_strides(mapping, stride * copies, {});
    return mapping;
}

// With one channel the batch size would decide whether there are whole packs.
std::optional<Mapping> in_packs(const Reduction &reduction, const MergedAxes &tile, dim_t lanes,
                                bool tries_flat) {
    const std::optional<Mapping> rows =
        tries_flat ? as_flat_rows(reduction, tile, lanes) : std::nullopt;
    const std::optional<Mapping> tiled = as_tile(reduction, tile, lanes);
    return tiled && !(rows && tile.tile_channels() == 1) ? tiled : rows;
}

Mapping for_summing(const Reduction &reduction, const MergedAxes &tile) {
    const bool is_small =
        (tile.runs.size == 1 || (tile.width == 1 && tile.positions <= largest_flat_plane));
    const std::optional<Mapping> packed = in_packs(reduction, tile, usual_lanes, is_small);
    return packed ? *packed : *as_tile(reduction, tile, 1);
}

std::optional<Mapping> for_applying(const Reduction &reduction, const MergedAxes &tile) {
    if (writes_workspace(reduction)) return in_packs(reduction, tile, workspace_lanes, true);
    const std::optional<Mapping> packed = in_packs(reduction, tile, usual_lanes, true);
    return packed ? packed : as_tile(reduction, tile, 1);
}

NumberedAxes axes_of(const Numbering &numbering, const DataLayouts &data,
                     const MemoryDesc *vectors) {
    NumberedAxes axes{numbering.rank(), {}};
    dim_t stride = 1;
    for (int i = 0; i < numbering.rank(); stride *= numbering.size(i++)) {
        const int axis = numbering.axis(i);
        axes.axes[i] = {numbering.size(i),
                        axis_of(data.src, axis),
                        axis_of(data.diff_dst, axis),
                        axis_of(data.result, axis),
                        axis_of(data.workspace, axis),
                        vectors ? axis_of(vectors, axis) : Axis{stride, 1, 0}};
    }
    return axes;
}

bool channels_are_adjacent(const Reduction &reduction) {
    const MemoryDesc &src = *reduction.layouts.src;
    if (src.nblocks > 0) return reduction.kept[src.block_axes[src.nblocks - 1]];
    return reduction.kept[Numbering(src, ~AxisSet()).axis(0)];
}

}  // namespace

bool Mapping::reaches(const Grid &grid) const {
    if (variant.view == view_strided) return true;
    const dim_t runs =
        smaller(divide_up(grid.columns - 1, units_per_run), (grid.units - 1) / units_per_run);
    const dim_t span =
        runs * widest(run_stride) + units_per_run * variant.channels +
        (grid.part_outers - 1) * larger(widest(outer_stride), grid.part_inners * stop_stride) +
        grid.part_inners * stop_stride;
    return larger(span, grid.units) <= INT32_MAX / 2;
}

std::optional<Mappings> dense_mappings(const Reduction &reduction) {
    const std::optional<MergedAxes> tile = merge_axes(reduction.layouts, reduction.kept, any_width);
    if (!tile || tile->further_rank > 0 || reduction.position_placement ||
        reduction.problem.space.numbered_like)
        return std::nullopt;
    // With a second sample there would be a further axis.
    if (reduction.sums_each_sample() && tile->outer.size > 1 &&
        reduction.problem.data.src.layout->dims[0] == 1)
        return std::nullopt;
    const std::optional<Mapping> apply = for_applying(reduction, *tile);
    // Packs of one channel can be summed however long they are.
    const bool serves_both = apply && apply->variant.channels == 1;
    return Mappings{serves_both ? *apply : for_summing(reduction, *tile), apply,
                    tile->tile_channels()};
}

// An empty shard has channels but no stops, and is planned as if it had one.
Mappings strided_mappings(const Reduction &reduction) {
    Mapping mapping = start_mapping(reduction, view_strided, 1, 1);
    const dim_t channels = reduction.channels.count();
    mapping.work.units = channels;
    mapping.work.adjacent_units =
        channels_are_adjacent(reduction) ? mapping.work.sample_units() : 1;
    mapping.work.outers = 1;
    mapping.work.inners = larger(reduction.positions.count(), 1);
    return {mapping, writes_workspace(reduction) ? std::nullopt : std::optional(mapping), channels};
}

bool is_aligned(const DataLayouts &layouts, std::initializer_list<Offsets> strides, dim_t lanes) {
    dim_t multiples = 0;
    for (const Role role : all_roles) {
        if (layouts[role] == nullptr) continue;
        multiples |= layouts[role]->offset;
        for (const Offsets &stride : strides) multiples |= stride[role];
    }
    return multiples % lanes == 0;
}

Layouts layouts_of(const Reduction &reduction) {
    return {axes_of(reduction.channels, reduction.layouts, reduction.channel_placement),
            axes_of(reduction.positions, reduction.layouts, reduction.position_placement)};
}

dim_t widest(const Offsets &strides) {
    return std::max({strides.src, strides.diff_dst, strides.result, strides.workspace});
}

}  // namespace bnorm::impl::gpu
