// Chooses the kernel for a problem's layouts, and says what its units and steps are.
#pragma once

#include <optional>

#include "common/batch_norm.hpp"
#include "gpu/kernels/launch.h"
#include "gpu/plan.hpp"

namespace bnorm::impl::gpu {

struct Mapping {
    const char *kernel;
    Workload work;
    Launch launch;                   // Without the grid, the phase and the buffers' starts.
    std::optional<Layouts> layouts;  // For the strided kernel.
};

// Empty unless the tensors have one type and merge into one tile.
std::optional<Mapping> dense_mapping(const BatchNorm &problem);

Mapping strided_mapping(const BatchNorm &problem);

}  // namespace bnorm::impl::gpu
