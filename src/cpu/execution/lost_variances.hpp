// Finds again, for a backward pass, the variances that their type could not hold.
#pragma once

#include <vector>

#include "cpu/execution/execution.hpp"

namespace bnorm::impl::cpu {

// What ChannelVectors::found_inv_std should hold. It is empty unless a variance was lost.
std::vector<double> find_lost_variances(const Execution &execution);

}  // namespace bnorm::impl::cpu
