// Copies on a device, and between it and the host.
#pragma once

#include "gpu/runtime/compiled.hpp"
#include "gpu/runtime/stream.hpp"

namespace bnorm::impl::gpu {

ImplList<Reorder> reorders();

// Its kernel is "reorder".
Defines reorder_program(bool wide);

// With that kernel, each is one command that sets the padding of a blocked tensor to zero, or all
// of a tensor.
void zero_padding(Submission &submission, Kernel &kernel, const MemoryDesc &layout,
                  const Argument &tensor);
void zero_elements(Submission &submission, Kernel &kernel, const Argument &tensor);

}  // namespace bnorm::impl::gpu
