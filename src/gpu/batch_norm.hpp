// The OpenCL engine's batch normalizations, best first.
#pragma once

#include "common/engine.hpp"

namespace bnorm::impl::gpu {

const Engine::ImplList<BatchNorm> &batch_norm_impl_list();

}  // namespace bnorm::impl::gpu
