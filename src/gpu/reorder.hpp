// Copies on a device, and between it and the host.
#pragma once

#include "gpu/engine.hpp"
#include "gpu/stream.hpp"

namespace bnorm::impl::gpu {

ImplList<Reorder> reorders();

Kernel &reorder_kernel(GpuEngine &engine, bool wide);

// With that kernel, set the padding of a blocked tensor to zero, or all of a tensor. It may be
// null.
void zero_padding(Submission &submission, Kernel &kernel, const Memory *tensor);
void zero_elements(Submission &submission, Kernel &kernel, const Memory *tensor);

}  // namespace bnorm::impl::gpu
