// Merges the moments of several shards.
#pragma once

#include "common/ops/moments_merge.hpp"

namespace bnorm::impl::cpu {

Verdict merge_moments(const MomentsMerge &request);

}  // namespace bnorm::impl::cpu
