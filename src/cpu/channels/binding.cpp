#include "cpu/channels/binding.hpp"

#include "cpu/copy/strided.hpp"
#include "cpu/platform/host_storage.hpp"

namespace bnorm::impl::cpu {

Terms terms_of(const Reduction &reduction) {
    if (reduction.is_across) return Terms::normalized_gradients;
    if (!reduction.problem.backward) return Terms::deviations;
    return has_position_values(reduction) ? Terms::scaled_gradients : Terms::gradients;
}

bool has_position_values(const Reduction &reduction) {
    const Problem &problem = reduction.problem;
    return reduction.is_across ||
           (problem.parameters_follow_positions() && (problem.scale || problem.shift) &&
            problem.recipe.normalized_rounding == bnorm_data_type_undef);
}

Array array_of(const Operand &operand, const Arguments &args) {
    const Memory *memory = operand.in(args);
    return {host_data(memory), memory ? memory->md.type : bnorm_f32};
}

Binding bind_data(const Reduction &reduction, const Arguments &args, Reach reach) {
    Binding binding{};
    for (const Role role : all_roles) {
        if (reduction.layouts[role])
            binding.data[role] = host_data(reduction.problem.data[role].in(args));
    }
    binding.args = &args;
    binding.reach = reach;
    return binding;
}

ChannelVectors bind_channel_vectors(const Problem &problem, const Arguments &args) {
    const Recipe &recipe = problem.recipe;
    ChannelVectors v{};
    v.mean = array_of(problem.mean, args);
    v.variance = array_of(problem.variance, args);
    v.inv_std = array_of(problem.inv_std, args);
    if (!problem.parameters_follow_positions()) {
        v.scale = array_of(problem.scale, args);
        v.shift = array_of(problem.shift, args);
        v.diff_scale = array_of(problem.diff_scale, args);
        v.diff_shift = array_of(problem.diff_shift, args);
    }
    if (problem.running_mean) {
        v.running_mean = array_of(problem.running_mean, args);
        v.running_variance = array_of(problem.running_variance, args);
        v.batch_weight = batch_weight_in(args);
        v.running_limit = problem.running_limit();
    }
    for (int row = 0; problem.summary.in(args) && row < summary_rows; ++row)
        v.summary[row] = array_of(problem.summary, args) + row * problem.space.channels.count();
    v.epsilon = recipe.epsilon;
    v.count = static_cast<double>(problem.space.positions.count());
    v.phase = problem.phase;
    v.frozen = recipe.statistics_are_given;
    v.about_zero = recipe.statistics == Statistics::mean_square;
    v.unbiased = recipe.running_variance_is_unbiased;
    return v;
}

ChannelVectors without_outputs(const Problem &problem, ChannelVectors vectors) {
    ChannelVectors &v = vectors;
    v.diff_scale = v.diff_shift = v.running_mean = v.running_variance = {};
    if (!problem.backward && !v.frozen) v.mean = v.variance = v.inv_std = {};
    return vectors;
}

void zero_output_padding(const Problem &problem, const Binding &binding) {
    if (binding.data.result) zero_padding(*problem.data.result.layout, binding.data.result);
    if (problem.backward && binding.data.extra)
        zero_padding(*problem.data.extra.layout, binding.data.extra);
    if (problem.sum) zero_padding(*problem.sum.layout, host_data(problem.sum.in(*binding.args)));
}

}  // namespace bnorm::impl::cpu
