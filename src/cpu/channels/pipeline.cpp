// How a pipeline runs a tile. pipeline_choices.cpp has what it decides beforehand.
#include "cpu/channels/pipeline.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace bnorm::impl::cpu {
namespace {

const void *after(const void *values, bnorm_data_type_t real, dim_t count) {
    return values ? static_cast<const char *>(values) + count * size_of(real) : nullptr;
}

// For the workspace, the offset is in bits.
dim_t bytes_in(Role role, const MemoryDesc &layout, dim_t offset) {
    return role == Role::workspace ? offset / 8 : offset * size_of(layout.type);
}

dim_t elements_in(const Tile &tile) { return tile.outer * tile.runs * tile.positions * tile.width; }

Lines lines_of(const Tile &tile, Role role, const MemoryDesc &layout) {
    Lines lines{static_cast<uint8_t *>(tile.data[role]),
                tile.positions * tile.width,
                tile.runs,
                bytes_in(role, layout, tile.run_stride[role]),
                tile.outer,
                bytes_in(role, layout, tile.outer_stride[role])};
    if (tile.run_stride[role] == lines.length) lines.length *= std::exchange(lines.inner, 1);
    if (lines.inner == 1 && tile.outer_stride[role] == lines.length)
        lines.length *= std::exchange(lines.outer, 1);
    return lines;
}

// The tile, with one of its tensors in another role too.
Tile with_role(Tile tile, Role role, Role of) {
    tile.data[role] = tile.data[of];
    tile.run_stride[role] = tile.run_stride[of];
    tile.outer_stride[role] = tile.outer_stride[of];
    return tile;
}

// Gives each element of a dense copy of a tile the value of its channel.
template <class Real>
void spread(const Tile &tile, const void *by_channel, void *buffer) {
    const auto *values = static_cast<const Real *>(by_channel);
    auto *const first = static_cast<Real *>(buffer);
    Real *to = first;
    for (dim_t run = 0; run < tile.runs; ++run, values += tile.width) {
        if (tile.width == 1) to = std::fill_n(to, tile.positions, *values);
        for (dim_t i = 0; tile.width > 1 && i < tile.positions; ++i)
            to = std::copy_n(values, tile.width, to);
    }
    for (dim_t outer = 1, row = to - first; outer < tile.outer; ++outer)
        to = std::copy_n(first, row, to);
}

// A tile in which channels and positions have changed places, for the other family of kernels.
Tile transposed(Tile tile, Family family) {
    if (family == Family::runs) {
        tile.outer = tile.runs;
        tile.outer_stride = tile.run_stride;
        tile.runs = std::exchange(tile.positions, 1);
    } else {
        tile.positions = tile.runs;
        tile.runs = std::exchange(tile.outer, 1);
        tile.run_stride = tile.outer_stride;
    }
    return tile;
}

}  // namespace

void advance(Tile &tile, const DataLayouts &layouts, const Offsets &offsets) {
    const auto move = [&](Role role) {
        void *&data = tile.data[role];
        if (data) data = static_cast<char *>(data) + bytes_in(role, *layouts[role], offsets[role]);
    };
    move(Role::src);
    move(Role::diff_dst);
    move(Role::result);
    move(Role::extra);
    move(Role::workspace);
}

void Pipeline::complete(const Binding &binding, Tile &tile, Buffers &buffers) const {
    if (!uses(Role::src)) tile.data.src = nullptr;
    tile.relu = fusion_.rectifies;
    tile.activation = fusion_.activation ? &*fusion_.activation : nullptr;
    tile.frozen = reduction_.problem.recipe.statistics_are_given;
    tile.weighs_src = binding.execution->weighs_src();
    tile.lane_sums = buffers.lane_sums.data();
}

bool Pipeline::find_stash(const Binding &binding, const Turn &turn, Tile &tile, dim_t channel,
                          dim_t position, Buffers &buffers) const {
    const dim_t channels = length(turn.block);
    if (!binding.stashes_in_buffer || channels == 0 || channels > buffered_channels_) {
        if (!binding.stashes_in_result) return false;
        tile = with_role(tile, Role::extra, Role::result);
        tile.reach = std::min(tile.reach, Reach::far);  // The stash must stay in cache.
        return true;
    }
    const MergedAxes &axes = view_.axes;
    const auto [row, within] = divide(position, axes.positions);
    tile.outer_stride.extra = buffered_run();
    tile.run_stride.extra = reduction_.positions.count() / axes.positions * buffered_run();
    tile.data.extra = buffers.gradients.floats() + row * tile.outer_stride.extra +
                      (channel - turn.block.begin) / axes.width * tile.run_stride.extra +
                      within * axes.width;
    tile.lookahead = 0;
    return true;
}

CoefficientArrays Pipeline::bind_trailing(const Turn &turn, Tile &tile, dim_t channel) const {
    const Offsets back = tile.run_stride * -length(turn.block);
    tile.data.extra = (Array{tile.data.src, kernel_type_} + back.src).data;
    tile.data.result = (Array{tile.data.result, kernel_type_} + back.result).data;
    return *turn.trailing + (channel - turn.block.begin);
}

CoefficientArrays Pipeline::bind_addends(const Binding &binding, Tile &tile, dim_t channel,
                                         Buffers &buffers) const {
    CoefficientArrays forward = buffers.forward_values.as(real_);
    const Array addends = forward.offset;
    const dim_t channels = tile.runs * tile.width;
    const Execution &execution = *binding.execution;
    std::memset(addends.data, 0, channels * size_of(real_));
    for_each_batch_of(reduction_.channels, addend_placement_,
                      {channel, smaller(channel + channels, reduction_.channels.count())},
                      [&](const Indices &at, dim_t done) {
                          execution.math_in(real_).read(array_of(addend_, execution.args), at, 0,
                                                        (addends + done).data);
                      });
    if (spreads(tile)) {
        forward.offset = buffers.forward_column_values.as(real_).offset;
        kernels_->spread(tile, addends.data, forward.offset.data);
    }
    tile.data.extra = static_cast<char *>(binding.unstashed) +
                      (static_cast<char *>(tile.data.src) - static_cast<char *>(binding.data.src));
    return forward;
}

bool Pipeline::spreads(const Tile &tile) const {
    return view_.family == Family::columns && (tile.positions > 1 || !kernels_->lanes_are_in_order);
}

CoefficientArrays Pipeline::by_lane(const Tile &tile, const CoefficientArrays &by_channel,
                                    bool backward, const CoefficientArrays &room) const {
    if (!spreads(tile)) return by_channel;
    for (const auto array : each_coefficient) {
        if (!backward && (array == &CoefficientArrays::slope ||
                          (array == &CoefficientArrays::weight && !tile.weighs_src)))
            continue;
        kernels_->spread(tile, (by_channel.*array).data, (room.*array).data);
    }
    return room;
}

void Pipeline::recompute(const Binding &binding, const Part &part, Tile tile, void *inputs) const {
    tile.data = {tile.data.src, nullptr, inputs, nullptr, nullptr};
    tile.run_stride.result = tile.run_stride.diff_dst;
    tile.outer_stride.result = tile.outer_stride.diff_dst;
    tile.reach = Reach::near;
    const ApplyKernel kernel = has_position_values(reduction_) || tile.weighs_src
                                   ? recomputing_kernels_->fused_forward
                                   : recomputing_kernels_->plain_forward;
    if (!reduction_.is_across) return kernel(tile, part.forward);
    const CoefficientArrays parameters = binding.parameters.from(part.channel);
    tile.factors = parameters.gain.data;
    tile.terms = parameters.offset.data;
    kernel(transposed(tile, view_.family), binding.forward.from(part.position));
}

Tile Pipeline::in_strips(Tile tile, Buffers &buffers) const {
    for (const Role role : data_roles) {
        if (!staged_[role]) continue;
        if (tile.data[role]) tile.data[role] = buffers.strips[static_cast<int>(role)].data();
        tile.run_stride[role] = tile.positions * tile.width;
        tile.outer_stride[role] = tile.runs * tile.run_stride[role];
    }
    if (staged_.result) tile.reach = Reach::near;
    if (!fusion_.rectifies) tile.data.workspace = nullptr;
    return tile;
}

Window Pipeline::window_of(const Part &part, dim_t run_stride, dim_t outer_stride) const {
    const Tile &t = part.tile;
    const dim_t end = smaller(part.channel + t.runs * t.width, reduction_.channels.count());
    return {set_.copies,
            {reduction_.channels, {part.channel, end}, {t.width, 1, run_stride}},
            {reduction_.positions,
             {part.position, part.position + t.outer * t.positions},
             {t.positions, t.width, outer_stride}},
            t.reach != Reach::near && view_.rearranges()};
}

Tensor Pipeline::tensor_of(const Binding &binding, const Tile &tile, Role role) const {
    const MemoryDesc &layout = *reduction_.layouts[role];
    if (view_.rearranged[role]) return {layout, binding.data[role]};
    return {layout, binding.data[role], lines_of(tile, role, layout),
            role == Role::result && tile.reach == Reach::memory};
}

// The inputs of the part that most likely comes next.
Upcoming Pipeline::upcoming_after(const Tile &tile) const {
    Upcoming next{{}, size_of(reduction_.layouts.src->type)};
    const dim_t distance = larger(tile.lookahead, elements_in(tile));
    for (const Role role : {Role::src, Role::diff_dst}) {
        if (tile.reach == Reach::near || !tile.data[role]) continue;
        next.addresses[static_cast<int>(role)] =
            (Array{tile.data[role], reduction_.layouts[role]->type} + distance).data;
    }
    return next;
}

template <class Kernel>
void Pipeline::run_strips(const Binding &binding, const Part &part, Buffers &buffers,
                          const Kernel &kernel) const {
    const Problem &problem = reduction_.problem;
    const Rest &rest = fusion_.rest;
    Tile tile = in_strips(part.tile, buffers);
    const Workbench bench = binding.execution->bench_in(real_, buffers);
    const dim_t run = tile.positions * tile.width;
    const Window window = window_of(part, run, tile.runs * run);
    const auto tensor = [&](Role role) { return tensor_of(binding, part.tile, role); };
    const auto strip = [&](Role role) {
        return Strip{bench, window, {tile.data[role], kernel_type_}, elements_in(tile)};
    };
    const auto with_steps = [&](Role role) {
        Strip own = strip(role);
        if (uses(Role::workspace))
            own.bits = lines_of(part.tile, Role::workspace, *reduction_.layouts.workspace);
        own.inputs = buffers.recomputed.data();
        own.upcoming = upcoming_after(part.tile);
        if (binding.largest)
            own.largest = binding.largest + (part.channel - binding.first_measured);
        return own;
    };

    for (const Role role : {Role::src, Role::diff_dst}) {
        if (staged_[role]) strip(role).read(tensor(role));
    }
    if (staged_.extra && !problem.backward) strip(Role::extra).read(tensor(Role::extra));
    if (centers_masked_) {
        (real_ == bnorm_f64 ? spread<double> : spread<float>)(tile, part.center.data,
                                                              buffers.strip.held.data());
        strip(Role::src).take({{step_select}, problem.mask});
    }
    if (recomputing_kernels_) recompute(binding, part, tile, buffers.recomputed.data());
    if (!rest.before.empty()) with_steps(problem.input()).run(rest.before);
    if (!kernel_reads_src()) tile.data.src = nullptr;

    kernel(tile);

    if (staged_.result && tile.data.result) {
        with_steps(Role::result).finish(rest, strip(Role::src), tensor(Role::result));
    } else {
        strip(Role::src).write(rest.stored);
    }
    if (staged_.extra && problem.backward && tile.data.extra)
        strip(Role::extra).write(tensor(Role::extra));
}

template <class Kernel>
void Pipeline::run(const Binding &binding, const Tile &tile, dim_t channel, dim_t position,
                   Array center, Buffers &buffers, const Kernel &kernel) const {
    if (!has_strips() && !fusion_.activation) return kernel(tile, 0);
    CoefficientArrays forward = buffers.forward_column_values.as(real_);
    if (binding.forward.arrays.gain.data && !reduction_.is_across)
        forward = by_lane(tile, binding.forward.from(channel), false, forward);
    if (!has_strips()) {
        Tile whole = tile;
        whole.forward = &forward;
        return kernel(whole, 0);
    }
    const dim_t values_per_run =
        tile.width * (view_.family == Family::columns ? tile.positions : 1);
    const auto run_part = [&](Range outer, Range positions, Range runs) {
        const dim_t skipped = outer.begin * tile.positions + positions.begin;
        const dim_t index = runs.begin * values_per_run;
        Part part{tile, channel + runs.begin * tile.width, position + skipped, forward + index,
                  center.data ? center + runs.begin * tile.width : center};
        part.tile.outer = length(outer);
        part.tile.positions = length(positions);
        part.tile.runs = length(runs);
        advance(part.tile, reduction_.layouts,
                tile.outer_stride * outer.begin + tile.run_stride * runs.begin +
                    contiguous(positions.begin * tile.width));
        part.tile.factors = after(tile.factors, real_, skipped);
        part.tile.terms = after(tile.terms, real_, skipped);
        if (!binding.stashes_in_result || !only_rearranges_gradient())
            return run_strips(binding, part, buffers, [&](const Tile &own) { kernel(own, index); });
        const Tile stashed = with_role(part.tile, Role::diff_dst, Role::result);
        window_of(part, stashed.run_stride.result, stashed.outer_stride.result)
            .copy(*reduction_.layouts.diff_dst, binding.data.diff_dst, stashed.data.diff_dst,
                  Window::Direction::into_buffer);
        kernel(stashed, index);
    };
    for_each_piece({0, tile.outer}, strip_outer_, [&](Range outer) {
        for_each_piece({0, tile.positions}, strip_positions_, [&](Range positions) {
            for_each_piece({0, tile.runs}, strip_runs_,
                           [&](Range runs) { run_part(outer, positions, runs); });
        });
    });
}

void Pipeline::stash(const Binding &binding, const Tile &tile, dim_t channel, dim_t position,
                     Buffers &buffers) const {
    run(binding, tile, channel, position, {}, buffers,
        [](const Tile & /*part*/, dim_t /*index*/) {});
}

void Pipeline::sum(const Binding &binding, Tile &tile, dim_t channel, dim_t position,
                   const Sums &sums, const Turn *first_visit, Buffers &buffers) const {
    complete(binding, tile, buffers);
    SumKernel kernel = sum_kernel_;
    CoefficientArrays forward;
    tile.forward = &forward;
    if (first_visit && first_visit->trailing) {
        kernel = trailing_kernel_;
        forward = bind_trailing(*first_visit, tile, channel);
    } else if (first_visit && adds()) {
        kernel = adding_kernel_;
        forward = bind_addends(binding, tile, channel, buffers);
    } else if (first_visit && fusion_.activation) {
        find_stash(binding, *first_visit, tile, channel, position, buffers);
    }

    const Sums by_column = buffers.column_sums.as(real_);
    Sums own = sums;
    if (spreads(tile)) {
        own.center = by_column.center;
        kernels_->spread(tile, sums.center.data, own.center.data);
    }
    const bool shares_channels = view_.family == Family::columns && tile.positions > 1;
    if (shares_channels) {
        const dim_t columns = round_up(tile.runs * tile.positions * tile.width, max_lanes);
        std::fill_n(own.first = by_column.first, columns, 0.0);
        std::fill_n(own.second = by_column.second, columns, 0.0);
    }
    run(binding, tile, channel, position, sums.center, buffers,
        [&](const Tile &part, dim_t index) { kernel(part, own + index); });
    if (!shares_channels) return;
    const ChannelKernels &math = set_.channel_kernels_in(real_);
    math.add_columns(tile, own.first, sums.first);
    math.add_columns(tile, own.second, sums.second);
}

void Pipeline::apply(const Binding &binding, Tile &tile, dim_t channel, dim_t position,
                     const CoefficientArrays &coefficients, const Turn &turn,
                     Buffers &buffers) const {
    complete(binding, tile, buffers);
    const ApplyKernel kernel = tile.weighs_src ? weighing_kernel_ : apply_kernel_;
    const CoefficientArrays own =
        by_lane(tile, coefficients, reduction_.problem.backward, buffers.column_values.as(real_));
    if (fusion_.activation && find_stash(binding, turn, tile, channel, position, buffers))
        return stashed_kernel_(with_role(tile, Role::diff_dst, Role::extra), own);
    if (binding.stashes_in_result) {
        tile.reach = std::min(tile.reach, Reach::far);
        return kernel(with_role(tile, Role::diff_dst, Role::result), own);
    }
    run(binding, tile, channel, position, {}, buffers,
        [&](const Tile &part, dim_t index) { kernel(part, own + index); });
}

}  // namespace bnorm::impl::cpu
