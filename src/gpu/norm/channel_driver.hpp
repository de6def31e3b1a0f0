// Runs any normalization on the channel kernels.
#pragma once

#include "common/norm/problem.hpp"
#include "common/runtime/implementation.hpp"

namespace bnorm::impl::gpu {

// A work-group owns its channels, or there is nothing to sum.
Verdict in_one_launch(const Problem &problem);

// Work-groups sum parts, which are merged and then applied.
Verdict in_three_launches(const Problem &problem);

// Either of those, for any layout.
Verdict element_by_element(const Problem &problem);

}  // namespace bnorm::impl::gpu
