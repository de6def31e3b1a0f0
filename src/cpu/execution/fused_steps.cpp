#include "cpu/execution/fused_steps.hpp"

#include <algorithm>
#include <utility>

namespace bnorm::impl::cpu {
namespace {

// The type that holds the values which some steps give.
bnorm_data_type_t type_after(const Steps &steps, bnorm_data_type_t real) {
    return !steps.empty() && steps.back().formula.kind == step_narrow ? steps.back().formula.type
                                                                      : real;
}

std::optional<Formula> take_activation(Steps &steps) {
    if (steps.empty() || !has_activating_kernels(steps[0].formula.kind)) return std::nullopt;
    const Formula activation = steps[0].formula;
    steps.erase(steps.begin());
    return activation;
}

// Adaptive layer normalization and fixed scales are such steps. Baking changes the roundings, so
// only the rows within a sample count towards making it worthwhile.
void bake(const IndexSpace &space, RowFusion &fusion) {
    constexpr dim_t fewest_rows = 4;
    const Numbering &rows = space.channels;
    Steps &steps = fusion.rest.after;
    fusion.baked_rows = rows.count();
    while (!steps.empty() && steps[0].formula.kind >= step_add &&
           steps[0].formula.kind <= step_divide) {
        const Operand &operand = steps[0].operand;
        dim_t alike = 1;
        dim_t in_sample = 1;
        for (int i = 0; i < rows.rank() && !operand.axes[rows.axis(i)]; ++i) {
            alike *= rows.size(i);
            if (rows.axis(i) > 0) in_sample *= rows.size(i);
        }
        if (in_sample < fewest_rows && !operand.is_one_value) break;
        fusion.baked_rows = smaller(fusion.baked_rows, alike);
        fusion.baked.push_back(steps[0]);
        steps.erase(steps.begin());
    }
}

// Whether the wide kernels for the type of src can walk an operand as their extra.
bool lies_like_src(const Problem &problem, const Operand &operand) {
    const MemoryDesc &layout = *operand.layout;
    return layout.type == problem.data.src.layout->type && layout.nblocks == 0 &&
           problem.space.positions.is_linear_in(layout);
}

// For a forward pass that has steps before its statistics. With the adder or without, the same
// kernels sum the same values.
void fuse_input(const Problem &problem, const RowTables &tables, bool is_wide, RowFusion &fusion) {
    const MemoryDesc &src = *problem.data.src.layout;
    Steps steps = fusion.rest.before;
    const bool keeps_type = type_after(steps, bnorm_f32) == src.type;
    fusion.input_type = keeps_type ? src.type : bnorm_f32;
    const Operand addend = take_first(steps, step_add).value_or(Step{}).operand;
    const Operand bias = take_first(steps, step_add).value_or(Step{}).operand;
    if (keeps_type) take_first(steps, step_narrow);
    const bool adds = is_wide && addend && lies_like_src(problem, addend) &&
                      row_stride_in(src, problem.space) &&
                      (bias.axes & problem.space.kept).none() && (steps.empty() || !keeps_type);
    fusion.staged.src = !adds;
    if (!adds) return;

    fusion.rest.before = steps;
    fusion.adder = of_type(keeps_type ? tables.wide : tables.to_f32, src.type);
    fusion.tensors.extra = addend;
    if (bias) fusion.terms = {bias, placement_of(*bias.layout, problem.space.positions), 0, false};
    // Baking may fail, and then the channel kernels need the operands again.
    if (stash_of(problem) && fusion.baked.empty())
        fusion.stash = std::exchange(fusion.rest.stored, {});
}

// Returns whether the table has kernels for the type of what is normalized.
bool try_kernels(const ByType<RowKernels> &table, RowFusion &fusion) {
    fusion.kernels = of_type(table, fusion.input_type);
    return fusion.kernels && fusion.kernels->forward;
}

// These two return false unless there are kernels for the tensors' own types.
bool fuse_forward(const Problem &problem, const RowTables &tables, bool is_wide,
                  RowFusion &fusion) {
    Steps &after = fusion.rest.after;
    const bnorm_data_type_t result = problem.data.result.layout->type;
    if (is_wide && result == fusion.input_type && try_kernels(tables.wide, fusion)) {
        if (after.size() == 1 && fusion.affine.rounding == bnorm_data_type_undef)
            fusion.activation = take_activation(after);
        if (after.empty()) return true;
    }
    const ByType<RowKernels> *quantizers = is_wide ? tables.to_bytes(result) : nullptr;
    const bool only_quantizes = after.empty() || after[0].formula.kind == step_quantize;
    if (only_quantizes && quantizers && try_kernels(*quantizers, fusion)) {
        fusion.quantization = take_first(after, step_quantize);
        return true;
    }
    fusion.staged.result = !after.empty() || result != bnorm_f32;
    return is_wide && try_kernels(tables.to_f32, fusion);
}

bool fuse_backward(const Problem &problem, const RowTables &tables, bool is_wide,
                   RowFusion &fusion) {
    Steps after = fusion.rest.after;
    const Operand diff_sum = take_first(after, step_add).value_or(Step{}).operand;
    if (is_wide && fusion.rest.before.empty() && after.empty() &&
        (!diff_sum || lies_like_src(problem, diff_sum)) &&
        problem.common_type() == fusion.input_type && try_kernels(tables.wide, fusion)) {
        fusion.tensors.extra = diff_sum;
        fusion.rest.after.clear();
        return true;
    }
    fusion.staged.diff_dst = !fusion.rest.before.empty();
    fusion.staged.result = !fusion.rest.after.empty();
    return false;
}

}  // namespace

ChannelFusion fuse_into_channel_kernels(const Problem &problem, bnorm_data_type_t real, bool blanks,
                                        bool may_activate) {
    Rest rest(problem.recipe, real);
    if (!blanks) rest.drop_blanks();
    if (problem.backward) {
        rest.stored = {};
        const Step *slope = problem.recipe.find(step_slope);
        if (slope && may_activate && has_activating_kernels(slope->formula.activation) &&
            !problem.parameters_follow_positions()) {
            rest.before.pop_back();
            return {false, rest, activation_of(slope->formula)};
        }
        const Step *gate = problem.recipe.find(step_gate);
        const bool gates = gate && gate->formula.alpha == 0;
        if (gates) rest.before.pop_back();
        return {gates, rest};
    }
    if (problem.data.extra) take_first(rest.after, step_add);
    Steps after = rest.after;
    take_first(after, step_mark);
    if (take_first(after, step_relu)) {
        rest.after = after;
        return {true, rest};
    }
    const std::optional<Formula> activation =
        may_activate ? take_activation(rest.after) : std::nullopt;
    return {false, rest, activation};
}

Operand stash_of(const Problem &problem) {
    const Recipe &recipe = problem.recipe;
    if (problem.backward || recipe.before.empty() || recipe.statistics_are_given) return {};
    const Rest rest(recipe, problem.real());
    const MemoryDesc &src = *problem.data.src.layout;
    const Operand stash = rest.stored ? rest.stored : problem.data.result;
    // The stash may be in place of an operand that is as large, and is still to be read.
    const auto is_smaller = [&](const Step &step) {
        for (int axis = std::max(problem.batch->rank(), 1); axis < src.ndims; ++axis) {
            if (src.dims[axis] > 1 && !step.operand.axes[axis]) return true;
        }
        return !step.operand.is_from_attribute();
    };
    const bool keeps_operands = std::all_of(recipe.after.begin(), recipe.after.end(), is_smaller);
    const bool fits = type_after(rest.before, problem.real()) == src.type &&
                      stash.layout->type == src.type && same_layout(*stash.layout, src);
    return fits && keeps_operands ? stash : Operand();
}

Operand channel_addend_of(const Problem &problem) {
    Steps steps = Rest(problem.recipe, problem.real()).before;
    const Operand addend = take_first(steps, step_add).value_or(Step{}).operand;
    take_first(steps, step_narrow);
    return steps.empty() && (addend.axes & ~problem.space.kept).none() ? addend : Operand();
}

std::optional<RowFusion> fuse_into_row_kernels(const Problem &problem, const RowTables &tables) {
    const bool is_wide = problem.space.positions.count() >= min_wide_row_length;
    RowFusion fusion{Rest(problem.recipe, bnorm_f32), problem.data};
    fusion.input_type = problem.data.src.layout->type;
    fusion.affine = take_affine(problem, fusion.rest);
    if (!problem.backward) bake(problem.space, fusion);
    if (!problem.backward && !fusion.rest.before.empty())
        fuse_input(problem, tables, is_wide, fusion);

    if (!(problem.backward ? fuse_backward : fuse_forward)(problem, tables, is_wide, fusion)) {
        for (const Role role : all_roles)
            fusion.staged[role] |=
                problem.data[role] && problem.data[role].layout->type != bnorm_f32;
        fusion.input_type = bnorm_f32;
        if (!try_kernels(tables.wide, fusion)) return std::nullopt;
        if (!is_wide) fusion.kernels = &tables.transposed;
    }
    // A strip rounds as it converts the input for the kernels.
    if (fusion.input_type != bnorm_f32) take_last(fusion.rest.before, step_narrow);
    if (fusion.adder && !fusion.adder->add) return std::nullopt;
    return fusion;
}

std::optional<dim_t> row_stride_in(const MemoryDesc &layout, const IndexSpace &space) {
    return space.positions.is_linear_in(layout) ? space.channels.stride_in(layout) : std::nullopt;
}

}  // namespace bnorm::impl::cpu
