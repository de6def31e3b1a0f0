// Chooses the kernel for a problem's layouts, and says what its units and steps are.
#pragma once

#include <optional>
#include <string>

#include "common/problem.hpp"
#include "gpu/kernels/launch.h"
#include "gpu/plan.hpp"

namespace bnorm::impl::gpu {

struct Mapping {
    const char *kernel;
    bool strided;
    Workload work;
    Launch launch;  // Without the grid, the phase and what the arguments tell.
};

// Empty unless the tensors merge into one tile.
std::optional<Mapping> dense_mapping(const Problem &problem);

Mapping strided_mapping(const Problem &problem);

// What the mapping's program is built with.
std::string defines_for(const Problem &problem, const Mapping &mapping);

// For a strided mapping, or channels that are scattered in the vectors.
Layouts layouts_of(const Problem &problem);

// A `real`, as a launch carries it.
Long bits_of(double value, bool wide);

}  // namespace bnorm::impl::gpu
