// Copies between any two layouts and types in host memory.
#pragma once

#include "common/ops/reorder.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace bnorm::impl::cpu {

// With the kernels of a set. It declines to convert a type that has no stage.
Verdict reorder_in_tiles(const Reorder &request, const KernelSet &set);
// One element at a time, through f64.
Verdict reorder_by_reference(const Reorder &request);

}  // namespace bnorm::impl::cpu
