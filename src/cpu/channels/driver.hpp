// Runs a normalization block by block of channels, and at each execution chooses the schedule.
#pragma once

#include "common/norm/problem.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace bnorm::impl::cpu {

// With the kernels of a set. It declines what they cannot walk.
Verdict drive_channels(const Problem &problem, const KernelSet &set);
// With the reference, and the arithmetic on channels of a set.
Verdict drive_reference(const Problem &problem, const KernelSet &set);

// All that there is to do for an empty batch.
void zero_sums_of_nothing(const Problem &problem, const Arguments &args);

}  // namespace bnorm::impl::cpu
