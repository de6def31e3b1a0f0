#include "gpu/mapping.hpp"

#include <cstring>

#include "common/data_type.hpp"
#include "gpu/layouts.hpp"

namespace bnorm::impl::gpu {
namespace {

// The part of a launch that does not depend on the layouts.
Launch launch_for(const Problem &problem) {
    static_assert(activation_clip == static_cast<int>(Activation::Kind::clip) &&
                  kind_layer_parameters == static_cast<int>(Problem::Kind::layer_parameters));
    const auto placement = [](const MemoryDesc *md) {
        return md ? Placement{md->offset, 0, 0, md->type} : Placement{};
    };
    const Activation &activation = problem.activation;
    Launch launch{};
    launch.channels = problem.channels.count();
    launch.count = problem.positions.count();
    launch.src = placement(problem.data.src);
    launch.diff_dst = placement(problem.data.diff_dst);
    launch.result = placement(problem.data.result);
    launch.epsilon = bits_of(problem.epsilon, problem.wide);
    launch.slope = bits_of(activation.slope, problem.wide);
    launch.low = bits_of(activation.low, problem.wide);
    launch.high = bits_of(activation.high, problem.wide);
    launch.limit = bits_of(activation.limit, problem.wide);
    launch.channels_are_scattered = problem.by_channel != nullptr;
    if (problem.phase != bnorm_phase_all) {
        launch.summary_use = problem.phase == bnorm_phase_reduce ? summary_written : summary_read;
    }
    launch.frozen = problem.stats_are_given();
    launch.about_zero = problem.has(bnorm_rms_norm);
    launch.one_step = problem.one_step;
    launch.unbiased = problem.has(bnorm_unbiased_running_variance);
    launch.activation = static_cast<int>(activation.kind);
    return launch;
}

// The type that a program is built for, or undef for one that looks types up.
bnorm_data_type_t fixed_type(const Problem &problem) {
    const bnorm_data_type_t type = problem.common_type();
    return problem.wide || type == bnorm_s8 ? bnorm_data_type_undef : type;
}

// Sixteen bytes where sizes, strides and offsets allow. A mask is best written in whole bytes.
dim_t lanes_for(const Problem &problem, const Tile &tile, const Launch &launch) {
    dim_t multiples = tile.width > 1 ? tile.width : tile.positions;
    const Offsets starts{launch.src.start, launch.diff_dst.start, launch.result.start, 0};
    for (const Offsets &o : {starts, tile.outer_stride, tile.group_stride}) {
        multiples |= o.src | o.diff_dst | o.result | o.mask;
    }
    const bnorm_data_type_t type = fixed_type(problem);
    const bool wants_eight =
        type == bnorm_f32 ? problem.data.mask && !problem.backward : type != bnorm_data_type_undef;
    if (wants_eight && multiples % 8 == 0) return 8;
    return multiples % 4 == 0 ? 4 : 1;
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
                        axis_of(data.mask, axis),
                        vectors ? axis_of(vectors, axis) : Axis{stride, 1, 0}};
    }
    return axes;
}

bool channels_are_adjacent(const Problem &problem) {
    const MemoryDesc &src = *problem.data.src;
    if (src.nblocks > 0) return problem.data.kept[src.block_axes[src.nblocks - 1]];
    return problem.data.kept[src.order()[src.ndims - 1]];
}

}  // namespace

std::optional<Mapping> dense_mapping(const Problem &problem) {
    const std::optional<Slabs> merged = merge_axes(problem.data, any_width);
    if (!merged || merged->count > 1 || problem.by_position) return std::nullopt;
    const Tile &tile = merged->tile;
    Launch launch = launch_for(problem);
    const dim_t lanes = lanes_for(problem, tile, launch);
    const bool planar = tile.width == 1;
    const dim_t unit_channels = planar ? 1 : lanes;

    launch.padded_channels = tile.groups * tile.width;
    launch.units = launch.padded_channels / unit_channels;
    launch.units_per_group = tile.width / unit_channels;
    launch.steps_per_run = planar ? tile.positions / lanes : tile.positions;
    launch.steps = tile.outer * launch.steps_per_run;
    launch.step_stride = planar ? lanes : tile.width;
    const auto set_strides = [&](Placement &placement, dim_t Offsets::*tensor) {
        placement.outer_stride = tile.outer_stride.*tensor;
        placement.group_stride = tile.group_stride.*tensor;
    };
    set_strides(launch.src, &Offsets::src);
    set_strides(launch.diff_dst, &Offsets::diff_dst);
    set_strides(launch.result, &Offsets::result);
    set_strides(launch.mask, &Offsets::mask);

    const char *const kernels[2][2] = {{"interleaved4", "interleaved8"}, {"planar4", "planar8"}};
    return Mapping{lanes == 1 ? "scalar" : kernels[planar][lanes == 8],
                   false,
                   {launch.units, launch.units_per_group, launch.steps,
                    lanes * size_of(problem.data.src->type), problem.most_work().reduces},
                   launch};
}

// An empty shard has channels but no steps, and is planned as if it had one.
Mapping strided_mapping(const Problem &problem) {
    Launch launch = launch_for(problem);
    launch.units = launch.padded_channels = launch.channels;
    launch.units_per_group = 1;
    launch.steps = launch.count;
    launch.steps_per_run = larger(launch.steps, 1);
    return {"strided",
            true,
            {launch.units, channels_are_adjacent(problem) ? launch.units : 1, launch.steps_per_run,
             size_of(problem.data.src->type), problem.most_work().reduces},
            launch};
}

std::string defines_for(const Problem &problem, const Mapping &mapping) {
    return concat("-DKIND=", static_cast<int>(problem.kind),
                  " -DBACKWARD=", problem.backward ? 1 : 0, " -DSTRIDED=", mapping.strided ? 1 : 0,
                  " -DTYPE=", mapping.strided ? 0 : static_cast<int>(fixed_type(problem)));
}

Layouts layouts_of(const Problem &problem) {
    return {axes_of(problem.channels, problem.data, problem.by_channel),
            axes_of(problem.positions, problem.data, problem.by_position)};
}

Long bits_of(double value, bool wide) {
    const auto narrow = static_cast<float>(value);
    Long wide_bits = 0;
    int32_t narrow_bits = 0;
    std::memcpy(&wide_bits, &value, sizeof value);
    std::memcpy(&narrow_bits, &narrow, sizeof narrow);
    return wide ? wide_bits : narrow_bits;
}

}  // namespace bnorm::impl::gpu
