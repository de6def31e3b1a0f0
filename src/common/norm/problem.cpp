#include "common/norm/problem.hpp"

#include <algorithm>

#include "common/base/data_type.hpp"

namespace bnorm::impl {
namespace {

// Constant statistics leave nothing to sum but the parameters' gradients.
Work work_of(const Problem &problem, bool result, bool extra, bool parameter_gradients) {
    if (problem.phase == bnorm_phase_reduce) return {true, false, false};
    const bool applies = result || (problem.backward && extra);
    if (problem.phase == bnorm_phase_apply) return {false, applies, false};
    const bool across = parameter_gradients && problem.parameters_follow_positions();
    return {(result && !problem.recipe.statistics_are_given) || (parameter_gradients && !across),
            applies, across};
}

}  // namespace

const MemoryDesc *placement_of(const MemoryDesc &layout, const Numbering &numbering) {
    return numbering.count() == 0 || numbering.is_linear_in(layout) ? nullptr : &layout;
}

DataLayouts Problem::layouts() const {
    DataLayouts layouts{};
    for (const Role role : all_roles) layouts[role] = data[role].layout;
    return layouts;
}

bnorm_data_type_t Problem::common_type() const {
    const bnorm_data_type_t type = data.src.layout->type;
    for (const Operand *operand : {&data.diff_dst, &data.result, &data.extra}) {
        if (*operand && operand->layout->type != type) return bnorm_data_type_undef;
    }
    return type;
}

// The operands that follow the channels differ in their types alone, so any of them can tell.
const MemoryDesc *Problem::channel_placement() const {
    if (space.groups) return nullptr;
    const Operand scales = recipe.operand_of(step_quantize);
    for (const Operand *operand : {&variance, &inv_std, &summary, &scales, &scale, &shift}) {
        if (*operand && operand->axes == space.kept)
            return placement_of(*operand->layout, space.channels);
    }
    return nullptr;
}

const MemoryDesc *Problem::position_placement() const {
    return parameter_layout && parameters_follow_positions()
               ? placement_of(*parameter_layout, space.positions)
               : nullptr;
}

dim_t Problem::samples() const {
    const MemoryDesc &src = *data.src.layout;
    if (!sums_each_sample() || src.dims[0] <= 1) return 1;
    for (int axis = 1; axis < src.ndims; ++axis) {
        if (src.dims[axis] > 1 && src.strides[axis] > src.strides[0]) return 1;
    }
    const auto cuts_samples = [&](Role role) {
        return data[role] && data[role].layout->axis(0).block > 1;
    };
    return std::any_of(std::begin(all_roles), std::end(all_roles), cuts_samples) ? 1 : src.dims[0];
}

Work Problem::most_work() const {
    return work_of(*this, static_cast<bool>(data.result), false, diff_scale || diff_shift);
}

Work Problem::work_for(const Arguments &args) const {
    return work_of(*this, data.result.in(args) != nullptr, data.extra.in(args) != nullptr,
                   diff_scale.in(args) || diff_shift.in(args));
}

bool Problem::fills_padding() const {
    const auto keeps_zeros = [&](const Step &step) {
        const StepKind kind = step.formula.kind;
        return kind <= step_leaky_relu || kind == step_mark || kind == step_blank ||
               (data.extra && step.operand.slot == data.extra.slot);
    };
    return !backward && data.result && data.result.layout->is_padded() &&
           (parameters_follow_positions() ||
            !std::all_of(recipe.after.begin(), recipe.after.end(), keeps_zeros));
}

std::array<const Argument *, 4> Problem::sums_of_nothing(const Arguments &args) const {
    const Argument *scales = recipe.operand_of(step_quantize).in(args);
    if (empty_statistics_are_zero)
        return {mean.in(args), variance.in(args), inv_std.in(args), scales};
    return {diff_scale.in(args), diff_shift.in(args), summary.in(args), scales};
}

// In f16 it is below the usual epsilon, where a denormal still has seven bits.
double Problem::smallest_variance() const {
    const bnorm_data_type_t type = variance.layout->type;
    return type == bnorm_f64 ? 0 : type == bnorm_f16 ? 0x1p-17 : 0x1p-126;
}

double Problem::running_limit() const {
    return running_mean && recipe.running_statistics_stay_finite
               ? largest_of(running_mean.layout->type)
               : 0;
}

double batch_weight_in(const Arguments &args) {
    const Argument *weight = args[BNORM_ARG_BATCH_WEIGHT];
    return weight ? read_value(host_data(weight), weight->md->type, 0) : 0;
}

}  // namespace bnorm::impl
