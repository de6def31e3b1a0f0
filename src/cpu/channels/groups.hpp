// How a block is finished if its channels share their statistics in groups.
//
// The data kernels know nothing of that. Finishing pools the sums of a group's channels, treats
// them as one channel's, and gives each member the coefficients with its own scale and shift.
#pragma once

#include "cpu/execution/execution.hpp"
#include "cpu/execution/ordered_sums.hpp"

namespace bnorm::impl::cpu {

// Running statistics and the parameters' gradients are sums with a term for each sample. These are
// empty if the problem has neither.
OrderedSums sums_over_samples(const Problem &problem);

// Without sums, the statistics are given.
void finish_groups_forward(const Execution &execution, Range channels, const Sums *sums,
                           const CoefficientArrays &coefficients, const OrderedSums &samples);
void finish_groups_backward(const Execution &execution, Range channels, const Sums &sums,
                            const CoefficientArrays &coefficients, const OrderedSums &samples);

// Takes some of the totals over the samples, once every block is finished.
void finish_samples(const Execution &execution, Range values, const Sums &totals);

}  // namespace bnorm::impl::cpu
