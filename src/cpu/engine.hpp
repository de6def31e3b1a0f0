// The CPU engine.
#pragma once

#include <memory>

#include "common/runtime/engine.hpp"

namespace bnorm::impl::cpu {

std::shared_ptr<Engine> create_engine();

}  // namespace bnorm::impl::cpu
