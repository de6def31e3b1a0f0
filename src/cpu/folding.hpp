// Folds a batch normalization into a layer's weights and bias.
#pragma once

#include "common/ops/folding.hpp"

namespace bnorm::impl::cpu {

Verdict fold(const Folding &request);

}  // namespace bnorm::impl::cpu
