// The CPU engine's implementations, best first.
#pragma once

#include "common/engine.hpp"

namespace bnorm::impl::cpu {

const Engine::ImplList<BatchNorm> &batch_norm_impl_list();
const Engine::ImplList<Reorder> &reorder_impl_list();

}  // namespace bnorm::impl::cpu
