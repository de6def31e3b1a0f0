// Runs any normalization on the channel kernels.
#pragma once

#include <memory>

#include "common/norm/problem.hpp"
#include "gpu/runtime/compiled.hpp"

namespace bnorm::impl::gpu {

// A work-group owns its channels, or there is nothing to sum.
Verdict in_one_launch(const Problem &problem);

// Work-groups sum parts, which are merged and then applied.
Verdict in_three_launches(const Problem &problem);

// Either of those, for any layout.
Verdict element_by_element(const Problem &problem);

// Stands in for a driver whose scratchpad is already fixed, so it needs none. It takes work-groups
// of any size, and any problem whose scale and shift follow the positions.
std::unique_ptr<Compiled> without_scratchpad(const Problem &problem);

}  // namespace bnorm::impl::gpu
