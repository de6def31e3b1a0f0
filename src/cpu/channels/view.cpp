#include "cpu/channels/view.hpp"

#include <algorithm>
#include <numeric>

#include "cpu/execution/mask.hpp"

namespace bnorm::impl::cpu {
namespace {

// Columns share channels only if this many hold whole bytes of workspace, so that even a block in
// f64 can.
constexpr dim_t max_shared_columns = max_block_of(bnorm_f64);

// How many pixels of `channels` each to join into a row, so that it is whole packs, or failing
// that whole bytes of workspace with only one partial pack in many.
dim_t pixels_per_row(dim_t channels) {
    const dim_t whole_packs = std::lcm(channels, max_lanes);
    const dim_t whole_bytes = std::lcm(channels, dim_t{8});
    if (whole_packs <= max_shared_columns) return whole_packs / channels;
    return whole_bytes <= max_shared_columns
               ? round_down(max_shared_columns, whole_bytes) / channels
               : 1;
}

void join_pixels(MergedAxes &axes) {
    const dim_t channels = axes.tile_channels();
    const dim_t pixels = pixels_per_row(channels);
    if (pixels == 1 || axes.positions > 1 || !(axes.outer.stride == contiguous(channels)) ||
        axes.has_further(false)) {
        return;
    }
    axes.outer = {divide_up(axes.outer.size, pixels), contiguous(pixels * channels)};
    axes.runs = {};
    axes.positions = pixels;
    axes.width = channels;
}

// A run kernel pays for each run, and a column kernel for each column.
bool prefers_columns(const MergedAxes &axes, bool values_by_position) {
    const dim_t run = axes.run_length();
    if (axes.runs.size > 1 && !(axes.runs.stride == contiguous(run))) return false;
    if (values_by_position) return axes.positions == 1;
    if (axes.positions == 1 || run < min_lanes) return true;
    constexpr dim_t enough_rows = 8;
    return run % min_lanes != 0 && run * 8 <= max_shared_columns && axes.outer.size >= enough_rows;
}

// Threads cut the channels at multiples of 8, which must be so within each tile too.
bool workspace_is_in_bytes(const View &view) {
    const MergedAxes &axes = view.axes;
    dim_t multiples = axes.outer.stride.workspace;
    for (int i = 0; i < axes.further_rank; ++i) multiples |= axes.further[i].stride.workspace;
    if (view.family == Family::runs) {
        multiples |= axes.runs.stride.workspace;
    } else if (axes.has_further(true) && axes.runs.size > 1) {
        multiples |= axes.runs.size;
    }
    return multiples % 8 == 0;
}

// With every tensor as it lies.
std::optional<View> direct_view(const DataLayouts &layouts, AxisSet kept, bool values_by_position) {
    const std::optional<MergedAxes> axes =
        merge_axes(layouts, kept, values_by_position ? 1 : min_lanes);
    if (!axes) return std::nullopt;
    View view{
        prefers_columns(*axes, values_by_position) ? Family::columns : Family::runs, *axes, {}};
    if (view.family == Family::columns && !values_by_position) join_pixels(view.axes);
    if (layouts.workspace && !workspace_is_in_bytes(view)) return std::nullopt;
    return view;
}

// The layout that the kernels see: that of src, or a plain and dense stand-in for it. That is for a
// src that would leave their vectors mostly empty, or pad its workspace by more than a seventh.
//
// Strips number channels and positions in the order of src, so a stand-in may not change the order
// among the kept axes or among the others.
class SeenLayout {
public:
    SeenLayout(const MemoryDesc &src, AxisSet kept, bool values_by_position, bool has_workspace)
        : src_(src), kept_(kept), values_by_position_(values_by_position), view_(view_alone(src)) {
        if (view_ && src.nblocks > 0) return;
        const auto wastes_workspace = [&] {
            return has_workspace && divide_up(line_length(), 8) * 7 > line_length();
        };
        if (line_length() < min_lanes || wastes_workspace())
            consider(unblocked_like(src), 2 * line_length());
        // Callers count on at most a byte of padding for each plane.
        if (wastes_workspace() && line_length() < plane_size())
            consider(unblocked_like(src, kept), line_length() + 1);
    }

    bool stands_in() const { return stand_in_.has_value(); }
    const MemoryDesc &layout() const { return stand_in_ ? *stand_in_ : src_; }
    dim_t line_length() const { return view_ ? view_->line_length() : 0; }

private:
    dim_t plane_size() const {
        dim_t size = 1;
        for (int axis = 1; axis < src_.ndims; ++axis) size *= kept_[axis] ? 1 : src_.dims[axis];
        return size;
    }

    std::optional<View> view_alone(const MemoryDesc &layout) const {
        return direct_view({&layout, nullptr, nullptr, nullptr, nullptr}, kept_,
                           values_by_position_);
    }

    void consider(const MemoryDesc &stand_in, dim_t min_line_length) {
        const std::optional<View> view = view_alone(stand_in);
        if (view->line_length() < min_line_length) return;
        stand_in_ = stand_in;
        view_ = view;
    }

    const MemoryDesc &src_;
    AxisSet kept_;
    bool values_by_position_;
    std::optional<View> view_;
    std::optional<MemoryDesc> stand_in_;
};

std::optional<View> rearranged_view(const Reduction &reduction, const DataLayouts &layouts,
                                    bool values_by_position) {
    const AxisSet kept = reduction.kept;
    const MemoryDesc *ordered = reduction.problem.space.numbered_like;
    const SeenLayout seen(ordered ? *ordered : *layouts.src, kept, values_by_position,
                          layouts.workspace != nullptr);
    const dim_t shortest_line = smaller(seen.line_length(), min_lanes);
    // An extra is laid out like diff_dst if there is one, and otherwise like the result.
    for (const auto &[diff_dst, result] :
         {std::pair{false, false}, {false, true}, {true, false}, {true, true}}) {
        PerTensor<bool> rearranged{false, diff_dst, result, layouts.diff_dst ? diff_dst : result,
                                   false};
        DataLayouts direct = layouts;
        for (const Role role : all_roles) {
            rearranged[role] = rearranged[role] && layouts[role];
            if (rearranged[role]) direct[role] = nullptr;
        }
        direct.src = &seen.layout();
        rearranged.src = ordered != nullptr || seen.stands_in();

        std::optional<View> view = direct_view(direct, kept, values_by_position);
        if (!view || view->line_length() < shortest_line) continue;
        view->rearranged = rearranged;
        view->sample_runs = view->axes.runs.size;
        return view;
    }
    return std::nullopt;
}

// Samples continue the runs where they can, so that small ones share the kernel calls.
void add_samples(const Reduction &reduction, View &view) {
    MergedAxes &axes = view.axes;
    const Offsets continued =
        axes.runs.size > 1 ? axes.runs.stride * axes.runs.size : contiguous(axes.run_length());
    MergedAxis samples{reduction.samples(), continued, true};
    for (const Role role : all_roles) {
        if (reduction.layouts[role] && !view.rearranged[role])
            samples.stride[role] = reduction.layouts[role]->strides[0];
    }
    const bool is_runs = axes.further_rank == 0 && axes.positions == reduction.positions.count();
    const bool continues = samples.stride == continued;
    if (is_runs && axes.runs.size > 1 && continues) {
        axes.runs.size *= samples.size;
    } else if (is_runs && axes.runs.size == 1 && (continues || view.family == Family::runs)) {
        axes.runs = samples;
    } else {
        axes.further[axes.further_rank++] = samples;
    }
}

std::optional<View> view_of_batch(const Reduction &reduction, bool values_by_position) {
    if (reduction.samples() == 1)
        return rearranged_view(reduction, reduction.layouts, values_by_position);
    PerTensor<MemoryDesc> first;
    DataLayouts layouts{};
    for (const Role role : all_roles) {
        if (reduction.layouts[role] == nullptr) continue;
        first[role] = *reduction.layouts[role];
        first[role].dims[0] = first[role].padded_dims[0] = 1;
        layouts[role] = &first[role];
    }
    std::optional<View> view = rearranged_view(reduction, layouts, values_by_position);
    if (view) add_samples(reduction, *view);
    return view;
}

}  // namespace

std::optional<View> view_of(const Reduction &reduction) {
    const Problem &problem = reduction.problem;
    const std::optional<View> view =
        view_of_batch(reduction, problem.parameters_follow_positions());
    // Samples that have their own masks are walked apart, so no run may hold two.
    const bool mixes_samples = view && masks_each_sample(problem) &&
                               problem.space.groups.sample_channels % view->axes.width != 0;
    return mixes_samples ? view_of_batch(reduction, true) : view;
}

Geometry cuts_of(const View &view, bnorm_data_type_t real) {
    const MergedAxes &axes = view.axes;
    const dim_t run = axes.run_length();
    Geometry g{};
    g.channels = axes.count_along_further(true) * axes.tile_channels();
    g.row = axes.positions;
    g.width = axes.width;
    if (view.family == Family::runs) {
        g.channel_unit = axes.width;
        g.block_limit = max_block_of(real);
        g.position_unit =
            run <= long_run && axes.outer.size >= 4 ? axes.positions : max_lanes / axes.width;
        g.first_span = 4 * long_run / axes.width;
        if (view.rearranges()) {
            g.channel_unit = rearranged_channels;
            g.block_limit = 2 * rearranged_channels;
        }
    } else {
        constexpr dim_t cached_rows = 128;
        const dim_t whole_packs = std::lcm(run, max_lanes);
        const dim_t max_columns = max_block_of(real);
        g.channel_unit =
            (whole_packs <= max_columns ? whole_packs : std::lcm(run, dim_t{8})) / axes.positions;
        g.block_limit = max_columns / axes.positions;
        g.position_unit = axes.positions;
        g.first_span = cached_rows * axes.positions;
        g.interleaved = true;
        if (axes.has_further(true)) g.tile_channels = axes.tile_channels();
    }
    return g;
}

MemoryDesc workspace_layout_for(const MemoryDesc &src, AxisSet kept) {
    if (src.elements() == 0) return bits_like(src, 0);
    const SeenLayout seen(src, kept, false, true);
    return bits_like(seen.layout(), seen.line_length());
}

}  // namespace bnorm::impl::cpu
