// The CPU engine's implementations, best first.
#pragma once

#include "common/runtime/engine.hpp"

namespace bnorm::impl::cpu {

const ImplLists &impl_lists();

}  // namespace bnorm::impl::cpu
