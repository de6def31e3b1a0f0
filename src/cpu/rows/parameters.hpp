// The vectors that the row kernels take for each position, in f32 and in the order of their lanes.
#pragma once

#include "cpu/rows/plan.hpp"

namespace bnorm::impl::cpu {

// What the adder adds to every row, or null.
const float *terms_for(const RowPlan &plan, const Execution &execution, Buffers &buffers);

// Gives a batch its scale and shift, with the baked steps of this row in them. It fails if that
// makes one of them other than finite.
bool set_parameters(const RowPlan &plan, const Execution &execution, dim_t row, Buffers &buffers,
                    RowBatch &batch);

}  // namespace bnorm::impl::cpu
