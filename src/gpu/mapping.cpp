#include "gpu/mapping.hpp"

#include <algorithm>

#include "common/data_type.hpp"
#include "common/merged_axes.hpp"
#include "gpu/layouts.hpp"

namespace bnorm::impl::gpu {
namespace {

// The part of a launch that does not depend on the layouts.
Launch launch_for(const BatchNorm &problem) {
    static_assert(activation_relu == static_cast<int>(Activation::Kind::relu) &&
                  activation_leaky_relu == static_cast<int>(Activation::Kind::leaky_relu));
    Launch launch{};
    launch.channels = problem.channels();
    launch.frozen = problem.stats_are_given();
    launch.activation = static_cast<int>(problem.activation().kind);
    launch.slope = problem.activation().slope;
    launch.epsilon = static_cast<float>(problem.epsilon());
    launch.count = static_cast<float>(problem.elements_per_channel());
    return launch;
}

// Sixteen bytes where sizes, strides and offsets allow. A mask is best written in whole bytes.
dim_t lanes_for(const BatchNorm &problem, const Tile &tile) {
    dim_t multiples = tile.width > 1 ? tile.width : tile.positions;
    const Offsets starts{problem.src().offset, problem.diff_dst().offset, problem.result().offset,
                         0};
    for (const Offsets &o : {starts, tile.outer_stride, tile.group_stride}) {
        multiples |= o.src | o.diff_dst | o.result | o.mask;
    }
    const bool wants_eight =
        problem.src().type != bnorm_f32 || (problem.has_mask() && !problem.is_backward());
    if (wants_eight && multiples % 8 == 0) return 8;
    return multiples % 4 == 0 ? 4 : 1;
}

}  // namespace

std::optional<Mapping> dense_mapping(const BatchNorm &problem) {
    const std::optional<Tile> merged =
        problem.has_one_data_type() ? merge_axes(problem.data_layouts(), any_width) : std::nullopt;
    if (!merged) return std::nullopt;
    const Tile &tile = *merged;
    const dim_t lanes = lanes_for(problem, tile);
    const bool planar = tile.width == 1;
    const dim_t unit_channels = planar ? 1 : lanes;

    Launch launch = launch_for(problem);
    launch.padded_channels = tile.groups * tile.width;
    launch.units = launch.padded_channels / unit_channels;
    launch.units_per_group = tile.width / unit_channels;
    launch.steps_per_run = planar ? tile.positions / lanes : tile.positions;
    launch.steps = tile.outer * launch.steps_per_run;
    launch.step_stride = planar ? lanes : tile.width;
    launch.src = {0, tile.outer_stride.src, tile.group_stride.src};
    launch.diff_dst = {0, tile.outer_stride.diff_dst, tile.group_stride.diff_dst};
    launch.result = {0, tile.outer_stride.result, tile.group_stride.result};
    launch.mask = {0, tile.outer_stride.mask, tile.group_stride.mask};

    const char *const kernels[2][2] = {{"interleaved4", "interleaved8"}, {"planar4", "planar8"}};
    return Mapping{lanes == 1 ? "scalar" : kernels[planar][lanes == 8],
                   {launch.units, launch.units_per_group, launch.steps,
                    lanes * size_of(problem.src().type), problem.needs_sums()},
                   launch,
                   std::nullopt};
}

Mapping strided_mapping(const BatchNorm &problem) {
    const MemoryDesc &src = problem.src();
    AxisOrder axes = innermost_first(src);
    const bool channels_adjacent = axes[0] == channel_axis || src.axis(channel_axis).block > 1;
    *std::remove(axes.begin(), axes.begin() + src.ndims, channel_axis) = channel_axis;
    Layouts layouts{{{}, src.ndims - 1},
                    layout_of(src, axes),
                    layout_of(problem.diff_dst(), axes),
                    layout_of(problem.result(), axes),
                    layout_of(problem.mask(), axes)};
    for (int i = 0; i < src.ndims - 1; ++i) layouts.axes.sizes[i] = src.dims[axes[i]];

    Launch launch = launch_for(problem);
    launch.units = launch.padded_channels = problem.channels();
    launch.units_per_group = 1;
    launch.steps = launch.steps_per_run = problem.elements_per_channel();
    return {"strided",
            {launch.units, channels_adjacent ? launch.units : 1, launch.steps, size_of(src.type),
             problem.needs_sums()},
            launch,
            layouts};
}

}  // namespace bnorm::impl::gpu
