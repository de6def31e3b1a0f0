#include "cpu/rows/parameters.hpp"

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
    float *scale = buffers.rows.scale.floats();
    float *shift = buffers.rows.shift.floats();
    const Strip scales{bench, window, {scale, bnorm_f32}, length};
    const Strip shifts{bench, window, {shift, bnorm_f32}, length};
    execution.read(ByPosition::scale(along, plan.fusion.affine.scale), {0, length}, scales.values);
    execution.read(ByPosition::shift(along, plan.fusion.affine.shift), {0, length}, shifts.values);
    for (const Step &step : plan.fusion.baked) {
        if (step.formula.kind >= step_multiply) scales.take(step);
        shifts.take(step);
    }

    float zero = 0;
    int32_t any_shift = 0;
#pragma omp simd reduction(+ : zero) reduction(| : any_shift)
    for (dim_t i = 0; i < length; ++i) {
        zero += scale[i] * 0 + shift[i] * 0;
        any_shift |= shift[i] != 0 ? 1 : 0;
    }
    batch.scale = arranged(plan.kernels, scale, length, scale);
    batch.shift = any_shift != 0 ? arranged(plan.kernels, shift, length, shift) : nullptr;
    return zero == 0;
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
        prepared(plan.kernels, execution, ByPosition::scale(execution.along, affine.scale),
                 buffers.rows.scale.as(bnorm_f32));
    if (affine.shift) {
        batch.shift =
            prepared(plan.kernels, execution, ByPosition::shift(execution.along, affine.shift),
                     buffers.rows.shift.as(bnorm_f32));
    }
    return true;
}

}  // namespace bnorm::impl::cpu
