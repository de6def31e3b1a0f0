// Passes tensors between Python and the stable ABI. The caller holds the GIL.
#pragma once

#include <vector>

#include "bindings.hpp"
#include "torch/tensor.hpp"

namespace bnorm::python::torch {

// The two functions of torch._C._aoti that turn a list of tensors into handles, and back.
void use_converters(nb::handle to_handles, nb::handle to_tensors);

// None and an absent tensor stand for each other.
std::vector<OwnedTensor> from_python(nb::handle tensors);
nb::list to_python(std::initializer_list<TensorHandle> taken_over);

}  // namespace bnorm::python::torch
