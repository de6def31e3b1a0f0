// Runs a problem whose channels share their statistics in groups.
#pragma once

#include <memory>

#include "common/runtime/implementation.hpp"
#include "cpu/channels/walker.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace bnorm::impl::cpu {

Verdict drive_groups(const Problem &problem, const KernelSet &set,
                     std::unique_ptr<const Walker> walker);

}  // namespace bnorm::impl::cpu
