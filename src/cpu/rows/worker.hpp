// Takes one thread's rows through the row kernels.
#pragma once

#include "cpu/channels/planned_reduction.hpp"
#include "cpu/rows/plan.hpp"

namespace bnorm::impl::cpu {

// The `fallback` takes the rows that do not fit the range of f32. In a backward pass, the rows'
// terms are added to the sums of diff_shift and diff_scale if those are not null.
void run_rows(const RowPlan &plan, const PlannedReduction &fallback, const Execution &execution,
              Range rows, const Sums &parameter_sums, Buffers &buffers);

}  // namespace bnorm::impl::cpu
