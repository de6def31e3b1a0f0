// Runs a problem whose channels share their statistics in groups.
#pragma once

#include <memory>

#include "common/runtime/implementation.hpp"
#include "cpu/kernels/kernel_set.hpp"
#include "cpu/norm/walker.hpp"

namespace bnorm::impl::cpu {

Verdict drive_groups(const Problem &problem, const KernelSet &set,
                     std::unique_ptr<const Walker> walker);

}  // namespace bnorm::impl::cpu
