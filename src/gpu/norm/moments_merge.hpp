// The OpenCL engine's merges of several shards' moments, best first.
#pragma once

#include "common/runtime/engine.hpp"

namespace bnorm::impl::gpu {

ImplList<MomentsMerge> moments_merges();

}  // namespace bnorm::impl::gpu
