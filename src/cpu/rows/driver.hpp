// Runs a normalization whose channels are short contiguous rows, as in most layer normalizations.
#pragma once

#include "common/norm/problem.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace bnorm::impl::cpu {

// It declines any other problem.
Verdict drive_rows(const Problem &problem, const KernelSet &set);

}  // namespace bnorm::impl::cpu
