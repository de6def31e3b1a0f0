// Runs layer and RMS normalizations whose rows fit the registers of a work-group.
#pragma once

#include "common/norm/problem.hpp"
#include "common/runtime/implementation.hpp"

namespace bnorm::impl::gpu {

Verdict in_rows(const Problem &problem);

}  // namespace bnorm::impl::gpu
