#include "cpu/rows/plan.hpp"

#include <algorithm>
#include <utility>

#include "cpu/channels/view.hpp"
#include "cpu/platform/tuning.hpp"

namespace bnorm::impl::cpu {
namespace {

bool has_only_row_work(const Problem &problem) {
    return problem.parameters_follow_positions() && !problem.wide &&
           problem.phase == bnorm_phase_all && !problem.running_mean &&
           !problem.recipe.statistics_are_given &&
           std::none_of(std::begin(all_roles), std::end(all_roles), [&](Role role) {
               return problem.data[role] && problem.data[role].layout->nblocks > 0;
           });
}

// A batch fits the first-level cache. In a backward pass its size decides the roundings.
constexpr dim_t short_batch_bytes = 16384;

// A backward batch has enough rows to be worth moving the parameters' sums to f64.
dim_t count_batch_rows(const Problem &problem, dim_t batch_bytes, dim_t row_bytes, bool has_strips,
                       dim_t room_for_each) {
    const dim_t fewest = problem.backward ? 8 : 1;
    const dim_t rows =
        std::clamp(floor_power_of_two(batch_bytes / row_bytes / (problem.backward ? 2 : 1)), fewest,
                   smaller(max_batch_rows, max_batch_room / room_for_each));
    return has_strips ? smaller(rows, max_copied_batch_bytes / row_bytes) : rows;
}

// An odd number of packs, or all positions would fall into the same sets of the cache.
dim_t count_transposed_rows(dim_t row_bytes) {
    const dim_t packs = smaller(short_batch_bytes / row_bytes, max_batch_rows) / max_lanes;
    return ((packs - 1) | 1) * max_lanes;
}

// Whether the channel driver's kernels would leave their vectors mostly empty.
bool fills_few_lanes(const Problem &problem) {
    const std::optional<View> view = view_of(Reduction::along_positions(problem));
    return view && view->line_length() < min_lanes;
}

// Marks the tensors whose rows are not contiguous and evenly spaced, and gives the strides of the
// rest.
MergedAxes as_one_tile(const IndexSpace &space, const DataLayouts &layouts,
                       PerTensor<bool> &copied) {
    MergedAxes axes;
    axes.positions = space.positions.count();
    axes.runs.size = space.channels.count();
    for (const Role role : all_roles) {
        const MemoryDesc *layout = layouts[role];
        if (layout == nullptr) continue;
        const std::optional<dim_t> stride = row_stride_in(*layout, space);
        copied[role] = !stride;
        axes.runs.stride[role] = stride.value_or(0);
    }
    return axes;
}

}  // namespace

// The sums of a chunk are about 1% of its data, but a few threads can have shorter ones.
dim_t count_row_chunks(dim_t rows, dim_t length, bool has_sums) {
    constexpr dim_t max_chunks = 1024;
    constexpr dim_t min_elements = 16384;
    const dim_t worthwhile = rows * length / min_elements;
    if (!has_sums) return std::clamp<dim_t>(worthwhile, 1, smaller(rows, max_chunks));
    const dim_t affordable = larger(rows / 256, smaller(rows / 16, rows < 512 ? 4 : 8));
    return floor_power_of_two(std::min({worthwhile, affordable, max_chunks}));
}

std::optional<RowPlan> RowPlan::of(const Problem &problem, const KernelSet &set) {
    const dim_t length = problem.space.positions.count();
    const dim_t rows = problem.space.channels.count();
    if (!set.rows || length < 2 || length > max_row_length || !has_only_row_work(problem))
        return std::nullopt;
    std::optional<RowFusion> fusion = fuse_into_row_kernels(problem, *set.rows);
    if (!fusion) return std::nullopt;
    const RowKernels &kernels = *fusion->kernels;
    const PerTensor<bool> staged = fusion->staged;
    const bnorm_data_type_t type = fusion->input_type;

    const bool transposes = length < min_wide_row_length;
    const dim_t vector = set.rows->vector_lanes;
    const bool has_strips = transposes || staged.src || staged.diff_dst || staged.result ||
                            type != problem.data.src.layout->type || !fusion->rest.before.empty();
    const dim_t row_bytes = length * size_of(has_strips ? bnorm_f32 : type);
    dim_t batch_rows =
        transposes ? count_transposed_rows(row_bytes)
                   : count_batch_rows(problem, short_batch_bytes, row_bytes, has_strips, vector);
    const bool can_copy = batch_rows * row_bytes <= max_copied_batch_bytes;
    PerTensor<bool> copied{};
    DataLayouts layouts = problem.layouts();
    layouts.extra = fusion->tensors.extra.layout;
    std::optional<MergedAxes> axes = merge_axes(layouts, problem.space.kept, 1);
    const bool has_rows = axes && axes->positions == length;
    if (!has_rows && !(can_copy && fills_few_lanes(problem))) return std::nullopt;
    if (can_copy && (!has_rows || (axes->further_rank > 0 && 2 * axes->runs.size <= batch_rows)))
        axes = as_one_tile(problem.space, layouts, copied);

    const bool only_normalizes = !problem.backward && !fusion->adder && !kernels.measure &&
                                 !has_strips && !copied.src && !copied.result;
    if (only_normalizes)
        batch_rows =
            count_batch_rows(problem, tuning().plain_batch_bytes, row_bytes, false, vector);
    const bool overlaps = only_normalizes && kernels.forward_and_sum && !fusion->activation &&
                          fusion->affine.rounding == bnorm_data_type_undef;

    const RowKernel forward =
        fusion->activation ? *of_type(set.rows->activating, type) : kernels.forward;

    return RowPlan{std::move(*fusion),
                   forward,
                   set.rows->math,
                   *axes,
                   copied,
                   rows,
                   length,
                   batch_rows,
                   count_row_chunks(rows, length, problem.most_work().sums_parameters),
                   only_normalizes,
                   overlaps};
}

}  // namespace bnorm::impl::cpu
