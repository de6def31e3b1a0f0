// The OpenCL engine's normalizations, best first.
#pragma once

#include "common/runtime/engine.hpp"

namespace bnorm::impl::gpu {

ImplList<Problem> normalizations();

}  // namespace bnorm::impl::gpu
