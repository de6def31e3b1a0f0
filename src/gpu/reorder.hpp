// Copies on a device, and between it and the host.
#pragma once

#include "gpu/engine.hpp"
#include "gpu/stream.hpp"

namespace bnorm::impl::gpu {

const Engine::ImplList<Reorder> &reorder_impl_list();

Kernel &reorder_kernel(GpuEngine &engine);

// Sets the padding of a blocked tensor to zero, with that kernel.
void zero_padding(Submission &submission, Kernel &kernel, const Memory &tensor);

}  // namespace bnorm::impl::gpu
