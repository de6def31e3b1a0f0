#include "cpu/rows/parameters.hpp"

#include <algorithm>
#include <cmath>

namespace bnorm::impl::cpu {
namespace {

const float *arranged(const RowKernels &kernels, const void *in_order, dim_t length, void *room) {
    if (kernels.arrange == nullptr) return static_cast<const float *>(in_order);
    kernels.arrange(static_cast<const float *>(in_order), length, static_cast<float *>(room));
    return static_cast<const float *>(room);
}

const float *prepared(const RowKernels &kernels, const Execution &execution,
                      const ByPosition &vector, Array room) {
    const dim_t length = execution.along.positions.count();
    return arranged(kernels, execution.values_of(vector, {0, length}, room).data, length,
                    room.data);
}

bool bake(const RowPlan &plan, const Execution &execution, dim_t row, Buffers &buffers,
          RowBatch &batch) {
    const Reduction &along = execution.along;
    const dim_t length = plan.length;
    const Workbench bench = execution.bench_in(bnorm_f32, buffers);
    const Window window{execution.set.copies,
                        {along.channels, {row, row + 1}, {1, 0, length}},
                        {along.positions, {0, length}, {length, 1, 0}}};
    const Strip scales{bench, window, buffers.rows.scale.as(bnorm_f32), length};
    const Strip shifts{bench, window, buffers.rows.shift.as(bnorm_f32), length};
    const auto &[rounding, scale, shift] = plan.fusion.affine;
    const Steps &steps = plan.fusion.baked;
    const auto multiplies = [](const Step &step) { return step.formula.kind >= step_multiply; };
    float largest[2] = {};

    execution.read(ByPosition::scale(along, scale), {0, length}, scales.values);
    for (const Step &step : steps) {
        if (multiplies(step)) scales.take(step);
    }
    scales.measure(largest);
    if (shift || !std::all_of(steps.begin(), steps.end(), multiplies)) {
        execution.read(ByPosition::shift(along, shift), {0, length}, shifts.values);
        shifts.run(steps);
        shifts.measure(largest + 1);
    }

    const auto in_lanes = [&](Array values) {
        return arranged(*plan.fusion.kernels, values.data, length, values.data);
    };
    batch.scale = in_lanes(scales.values);
    batch.shift = largest[1] != 0 ? in_lanes(shifts.values) : nullptr;
    return std::isfinite(largest[0]) && std::isfinite(largest[1]);
}

}  // namespace

const float *terms_for(const RowPlan &plan, const Execution &execution, Buffers &buffers) {
    const RowFusion &fusion = plan.fusion;
    if (!fusion.terms.operand) return nullptr;
    return prepared(*fusion.adder, execution, fusion.terms, buffers.rows.terms.as(bnorm_f32));
}

bool set_parameters(const RowPlan &plan, const Execution &execution, dim_t row, Buffers &buffers,
                    RowBatch &batch) {
    if (!plan.fusion.baked.empty()) return bake(plan, execution, row, buffers, batch);
    const Affine &affine = plan.fusion.affine;
    batch.scale =
        prepared(*plan.fusion.kernels, execution, ByPosition::scale(execution.along, affine.scale),
                 buffers.rows.scale.as(bnorm_f32));
    if (affine.shift) {
        batch.shift = prepared(*plan.fusion.kernels, execution,
                               ByPosition::shift(execution.along, affine.shift),
                               buffers.rows.shift.as(bnorm_f32));
    }
    return true;
}

}  // namespace bnorm::impl::cpu
