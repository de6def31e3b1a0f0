#include "cpu/execution/execution.hpp"

#include "cpu/copy/strided.hpp"
#include "cpu/execution/lost_variances.hpp"

namespace bnorm::impl::cpu {

Execution::Execution(const Reduction &along_positions, const KernelSet &kernel_set,
                     const Arguments &arguments, Reach data_reach)
    : along(along_positions),
      problem(along.problem),
      set(kernel_set),
      args(arguments),
      extent(problem.extent_in(args)),
      work(problem.work_for(args)),
      reach(data_reach),
      mask(problem, args) {
    bind_vectors();
    if (!problem.checks_variances()) return;
    found_inv_std_ = find_lost_variances(*this);
    if (!found_inv_std_.empty()) vectors.found_inv_std = {found_inv_std_.data(), bnorm_f64};
}

void Execution::bind_vectors() {
    const Recipe &recipe = problem.recipe;
    ChannelVectors &v = vectors;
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
        v.summary[row] = array_of(problem.summary, args) + row * along.channels.count();
    v.epsilon = recipe.epsilon;
    const bool has_one_mask = problem.mask && !problem.space.groups;
    v.count = static_cast<double>(has_one_mask ? count_valid(0) : extent.positions);
    v.phase = problem.phase;
    v.frozen = recipe.statistics_are_given;
    v.about_zero = recipe.statistics == Statistics::mean_square;
    v.unbiased = recipe.running_variance_is_unbiased;
}

void Execution::read(const ByPosition &vector, Range positions, Array room) const {
    const Array values = array_of(vector.operand, args);
    for_each_batch_of(along.positions, vector.placement, positions,
                      [&](const Indices &at, dim_t done) {
                          math_in(room.type).read(values, at, vector.otherwise, (room + done).data);
                      });
    if (vector.adds_one)
        set.steps_in(room.type).activate({step_linear, 1, 1}, {room.data, length(positions)}, {});
}

Array Execution::values_of(const ByPosition &vector, Range positions, Array room) const {
    const Array values = array_of(vector.operand, args);
    if (values.data && values.type == room.type && !vector.placement && !vector.adds_one)
        return values + positions.begin;
    read(vector, positions, room);
    return room;
}

void Execution::write_parameter_gradients(Range parameters, const Sums &sums) const {
    ChannelVectors gradients{};
    gradients.diff_scale = array_of(problem.diff_scale, args);
    gradients.diff_shift = array_of(problem.diff_shift, args);
    for_each_batch_of(along.positions, along.position_placement, parameters,
                      [&](const Indices &at, dim_t done) {
                          math_in(problem.real())
                              .write_parameter_gradients(
                                  gradients, at, {{}, sums.first + done, sums.second + done});
                      });
}

void Execution::zero_padding_of(const Operand &output) const {
    if (output.in(args) && output.layout->is_padded())
        zero_padding(problem.layout_in(output, args), data_of(output));
}

}  // namespace bnorm::impl::cpu
