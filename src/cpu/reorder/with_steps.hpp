// A reorder with scales, zero points or a sum.
#pragma once

#include "common/ops/reorder.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace bnorm::impl::cpu {

Verdict reorder_with_steps(const Reorder &request, const KernelSet &set);

}  // namespace bnorm::impl::cpu
