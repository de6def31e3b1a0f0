#include "cpu/rows/plan.hpp"

#include <algorithm>

#include "cpu/channels/fusions.hpp"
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

// Adaptive layer normalization and fixed scales then cost nothing for each element.
RowPlan::Folding find_folding(const Problem &problem) {
    constexpr dim_t fewest_rows = 4;
    const Numbering &rows = problem.space.channels;
    RowPlan::Folding folding{0, rows.count()};
    for (const Step &step : problem.recipe.steps) {
        if (step.formula.kind < step_add || step.formula.kind > step_divide) break;
        dim_t alike = 1;
        for (int i = 0; i < rows.rank() && !step.operand.axes[rows.axis(i)]; ++i)
            alike *= rows.size(i);
        if (alike < fewest_rows) break;
        folding = {folding.steps + 1, smaller(folding.rows, alike)};
    }
    return folding;
}

// From row to row, if the rows are contiguous and evenly spaced.
std::optional<dim_t> row_stride_in(const MemoryDesc &layout, const IndexSpace &space) {
    return space.positions.is_linear_in(layout) ? space.channels.stride_in(layout) : std::nullopt;
}

struct Choice {
    const RowKernels *wide;
    bnorm_data_type_t type;  // Of src, as the kernels see it.
    PerTensor<bool> staged;
    RowPlan::Addition addition;
};

// The stride of an addend that the wide kernels for the type of src can take as it lies.
std::optional<dim_t> stride_of_addend(const Problem &problem, const Operand &addend) {
    if (!addend || addend.layout->type != problem.data.src.layout->type) return std::nullopt;
    return row_stride_in(*addend.layout, problem.space);
}

// Says how the kernels come by src, with any addend in it.
Choice choose_source(const Problem &problem, const RowTables &tables, bool is_wide,
                     RowPlan::Folding folding) {
    const MemoryDesc &src = *problem.data.src.layout;
    Choice choice{nullptr, src.type, {}, {}};
    if (!problem.addend) return choice;
    const std::optional<dim_t> stride = stride_of_addend(problem, problem.addend);
    const bool is_direct = is_wide && stride && row_stride_in(src, problem.space) &&
                           (problem.bias.axes & problem.space.kept).none();
    const bnorm_data_type_t rounding = problem.recipe.sum_rounding;
    const bool keeps_type =
        is_direct && src.type == (rounding == bnorm_data_type_undef ? bnorm_f32 : rounding);
    if (is_direct) {
        // A folding may fail, and then the channel driver's code needs the addend again.
        const bool is_at_home = problem.sum && home_of_sum(problem) && folding.steps == 0;
        choice.addition = {of_type(keeps_type ? tables.wide : tables.to_f32, src.type), *stride,
                           is_at_home};
    }
    choice.staged.src = !keeps_type;
    choice.type = keeps_type ? src.type : bnorm_f32;
    return choice;
}

// The kernels for the tensors' own types if there are any, and else those for f32.
Choice choose_kernels(const Problem &problem, const RowTables &tables, RowPlan::Folding folding) {
    const Recipe &recipe = problem.recipe;
    const bool is_wide = problem.space.positions.count() > tables.longest_narrow;
    Choice choice = choose_source(problem, tables, is_wide, folding);
    const auto take = [&](const ByType<RowKernels> &table) {
        choice.wide = of_type(table, choice.type);
        return choice.wide && choice.wide->forward;
    };
    const bool has_steps = folding.steps < recipe.steps.size();
    const bnorm_data_type_t result = problem.data.result.layout->type;

    if (problem.backward) {
        const std::optional<dim_t> stride = stride_of_addend(problem, problem.diff_sum);
        if (!has_steps && (!problem.diff_sum || (is_wide && stride)) &&
            problem.common_type() == choice.type && take(tables.wide)) {
            if (stride) choice.addition = {choice.wide, *stride, false};
            return choice;
        }
    } else {
        if (!has_steps && result == choice.type && take(tables.wide)) return choice;
        const ByType<RowKernels> *quantizers = tables.to_bytes(result);
        if (!has_steps && is_wide && quantizers && take(*quantizers)) return choice;
        choice.staged.result = has_steps || result != bnorm_f32;
        if (is_wide && take(tables.to_f32)) return choice;
    }

    for (const Role role : all_roles)
        choice.staged[role] |= problem.data[role] && problem.data[role].layout->type != bnorm_f32;
    choice.staged.diff_dst |= problem.recomputes();
    choice.staged.result |= static_cast<bool>(problem.diff_sum);
    return {&tables.wide.f32, bnorm_f32, choice.staged, choice.addition};
}

// A batch fits the first-level cache. In a backward pass its size decides the roundings.
constexpr dim_t short_batch_bytes = 16384;

// A backward batch has enough rows to be worth moving the parameters' sums to f64.
dim_t count_batch_rows(const Problem &problem, dim_t batch_bytes, dim_t row_bytes, bool has_stages,
                       dim_t room_for_each) {
    const dim_t fewest = problem.backward ? 8 : 1;
    const dim_t rows =
        std::clamp(floor_power_of_two(batch_bytes / row_bytes / (problem.backward ? 2 : 1)), fewest,
                   smaller(max_batch_rows, max_batch_room / room_for_each));
    return has_stages ? smaller(rows, max_copied_batch_bytes / row_bytes) : rows;
}

// The sums of a chunk are about 1% of its data, but a few threads can have shorter ones.
dim_t count_chunks(dim_t rows, dim_t length, bool has_sums) {
    constexpr dim_t max_chunks = 1024;
    constexpr dim_t min_elements = 16384;
    const dim_t worthwhile = rows * length / min_elements;
    if (!has_sums) return std::clamp<dim_t>(worthwhile, 1, smaller(rows, max_chunks));
    const dim_t affordable = larger(rows / 256, smaller(rows / 16, rows < 512 ? 4 : 8));
    return floor_power_of_two(std::min({worthwhile, affordable, max_chunks}));
}

// Whether the channel driver's kernels would leave their vectors mostly empty.
bool fills_few_lanes(const Problem &problem) {
    const std::optional<View> view = view_of(Reduction::along_positions(problem));
    return view && view->line_length() < min_lanes;
}

// Marks the tensors whose rows are not contiguous and evenly spaced, and gives the strides of the
// rest.
MergedAxes as_one_tile(const Problem &problem, PerTensor<bool> &copied) {
    const IndexSpace &space = problem.space;
    MergedAxes axes;
    axes.positions = space.positions.count();
    axes.runs.size = space.channels.count();
    for (const Role role : {Role::src, Role::diff_dst, Role::result}) {
        const MemoryDesc *layout = problem.data[role].layout;
        if (layout == nullptr) continue;
        const std::optional<dim_t> stride = row_stride_in(*layout, space);
        copied[role] = !stride;
        axes.runs.stride[role] = stride.value_or(0);
    }
    return axes;
}

}  // namespace

std::optional<RowPlan> RowPlan::of(const Problem &problem, const KernelSet &set) {
    const dim_t length = problem.space.positions.count();
    const dim_t rows = problem.space.channels.count();
    if (!set.rows || length < 2 || length > max_row_length || !has_only_row_work(problem))
        return std::nullopt;
    const Folding folding = find_folding(problem);
    const auto [wide, type, staged, addition] = choose_kernels(problem, *set.rows, folding);
    if (!wide->forward || (addition.kernels && !addition.kernels->add)) return std::nullopt;

    const dim_t vector = set.rows->longest_narrow;
    const dim_t narrow_stride = length <= vector ? 2 * floor_power_of_two(length - 1) : 0;
    // An activation's slope would be taken of the padding too, where it may not be finite.
    if (problem.recomputes() && narrow_stride > length) return std::nullopt;
    const bool has_stages = staged.src || staged.diff_dst || staged.result;
    const dim_t row_bytes = length * size_of(has_stages ? bnorm_f32 : type);
    dim_t batch_rows = count_batch_rows(problem, short_batch_bytes, row_bytes, has_stages,
                                        narrow_stride > 0 ? narrow_stride : vector);
    const bool can_copy = batch_rows * row_bytes <= max_copied_batch_bytes;
    PerTensor<bool> copied{};
    std::optional<MergedAxes> axes = merge_axes(problem.layouts(), problem.space.kept, 1);
    const bool has_rows = axes && axes->positions == length;
    if (!has_rows && !(can_copy && fills_few_lanes(problem))) return std::nullopt;
    if (can_copy && (!has_rows || (axes->further_rank > 0 && 2 * axes->runs.size <= batch_rows)))
        axes = as_one_tile(problem, copied);

    const bool only_normalizes = !problem.backward && !problem.addend && !wide->measure &&
                                 !has_stages && !copied.src && !copied.result && narrow_stride == 0;
    if (only_normalizes)
        batch_rows =
            count_batch_rows(problem, tuning().plain_batch_bytes, row_bytes, false, vector);
    const bool overlaps = only_normalizes && wide->forward_and_sum &&
                          length >= shortest_about_zero &&
                          problem.recipe.normalized_rounding == bnorm_data_type_undef;

    return RowPlan{narrow_stride > 0 ? *of_type(set.rows->narrow, type) : *wide,
                   addition,
                   set.rows->math,
                   folding,
                   staged,
                   *axes,
                   copied,
                   rows,
                   length,
                   narrow_stride,
                   batch_rows,
                   count_chunks(rows, length, problem.most_work().sums_parameters),
                   overlaps};
}

// Narrow chunks start on whole packs, so that their rows can be used as they lie.
Range RowPlan::rows_of(dim_t chunk) const {
    const dim_t unit = is_narrow() ? max_lanes : 1;
    const Range units = even_part(divide_up(rows, unit), chunks, chunk);
    return {smaller(units.begin * unit, rows), smaller(units.end * unit, rows)};
}

}  // namespace bnorm::impl::cpu
