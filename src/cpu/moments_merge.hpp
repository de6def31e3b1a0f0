// Merges the moments of several shards.
#pragma once

#include "common/moments_merge.hpp"

namespace bnorm::impl::cpu {

Verdict merge_moments(const MomentsMerge &request);

}  // namespace bnorm::impl::cpu
