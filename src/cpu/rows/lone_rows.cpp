#include "cpu/rows/lone_rows.hpp"

namespace bnorm::impl::cpu {
namespace {

// A batch has a fixed cost, but finishes many rows at once, and other threads can share it.
dim_t most_lone_rows(dim_t length) {
    constexpr dim_t most_rows = 8;
    constexpr dim_t most_elements = 16384;
    return smaller(most_rows, most_elements / length);
}

bool has_type(const Operand &operand, bnorm_data_type_t type) {
    return !operand || operand.layout->type == type;
}

}  // namespace

LoneRows LoneRows::of(const Problem &problem, const RowPlan &plan) {
    const RowFusion &fusion = plan.fusion;
    const Affine &affine = fusion.affine;
    const auto has_parameters_in = [&](bnorm_data_type_t type) {
        return has_type(affine.scale, type) && has_type(affine.shift, type);
    };
    const bool lies_plainly =
        plan.axes.further_rank == 0 && !problem.channel_placement() &&
        !problem.position_placement() && has_type(problem.variance, bnorm_f32) &&
        (has_parameters_in(bnorm_f32) || has_parameters_in(fusion.input_type));
    if (!plan.only_normalizes || !fusion.kernels->lone || fusion.activation ||
        !fusion.baked.empty() || !lies_plainly)
        return {};

    LoneRows lone;
    lone.sample_rows_ = plan.rows / problem.batch->planned_samples();
    lone.most_samples_ = most_lone_rows(plan.length) / lone.sample_rows_;
    lone.kernel_ = fusion.kernels->lone;
    size_t next = 0;
    for (const Operand &operand : {problem.data.src, problem.data.result, affine.scale,
                                   affine.shift, problem.mean, problem.variance, problem.inv_std})
        lone.slots_[next++] = static_cast<uint8_t>(operand.slot);
    const Recipe &recipe = problem.recipe;
    lone.form_ = {plan.length,
                  plan.axes.runs.stride.src,
                  plan.axes.runs.stride.result,
                  1 / static_cast<float>(plan.length),
                  static_cast<float>(recipe.epsilon),
                  affine.rounding,
                  recipe.statistics == Statistics::mean_square,
                  recipe.statistics == Statistics::moments,
                  recipe.adds_one_to_scale,
                  has_parameters_in(fusion.input_type)};
    return lone;
}

}  // namespace bnorm::impl::cpu
