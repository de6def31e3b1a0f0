// Turns the arguments of an execution into those of the normalization kernels.
#pragma once

#include <array>

#include "common/problem.hpp"
#include "gpu/kernels/launch.h"
#include "gpu/stream.hpp"

namespace bnorm::impl::gpu {

// The size of a struct of launch.h that holds `real`.
template <class Struct>
dim_t bytes_in(const Problem &problem) {
    return dim_t{sizeof(Struct)} * (problem.wide ? 2 : 1);
}

// Fails on the few placements that the kernels' wider accesses cannot take.
void check_alignment(const Problem &problem, const Arguments &args);

class Binding {
public:
    // `layouts` may be null.
    Binding(const Problem &problem, const Launch &planned, const Arguments &args, cl_mem layouts);

    Launch &launch() { return launch_; }
    void enqueue(Submission &submission, Kernel &kernel, Launch launch, const Grid &grid) const;

private:
    Launch launch_;
    dim_t sums_bytes_;
    std::array<cl_mem, 17> buffers_;  // In the order of the kernels' arguments.
};

}  // namespace bnorm::impl::gpu
