// The host's side of kernels/packs.cl: the tensors that kernels find by the numbers of their
// channels and positions.
#pragma once

#include <array>

#include "common/norm/reduction.hpp"
#include "gpu/kernels/launch.h"

namespace bnorm::impl::gpu {

// In the order of the kernels. Sums across the channels have none.
std::array<Operand, side_count> sides_of(const Problem &problem);
std::array<Operand, side_count> sides_of(const Reduction &reduction);

// Whether the kernels read the sides or the quantization of `Layouts`.
bool has_sides(const Problem &problem);

Side describe_side(const Reduction &reduction, const MemoryDesc &layout);

// The bits of Options::side_access, for packs of so many lanes and channels.
int side_access_for(const Reduction &reduction, dim_t lanes, dim_t channels);

}  // namespace bnorm::impl::gpu
