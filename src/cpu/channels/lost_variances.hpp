// Finds again, for a backward pass, the variances that their type could not hold.
#pragma once

#include <vector>

#include "common/norm/reduction.hpp"
#include "cpu/execution/mask.hpp"
#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

// What ChannelVectors::found_inv_std should hold. It is empty unless a variance was lost.
std::vector<double> find_lost_variances(const Reduction &reduction, const Arguments &args,
                                        const ChannelVectors &vectors, const Mask &mask,
                                        const ChannelKernels &math);

}  // namespace bnorm::impl::cpu
