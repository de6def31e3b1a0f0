// Our kernels for PyTorch's own operators.
#pragma once

#include "bindings.hpp"
#include "torch/abi.hpp"

namespace bnorm::python::torch {

// While it lives, it replaces the CPU kernels of some operators.
class Registration {
public:
    // By each operator's name, a function that runs the kernel that is replaced.
    explicit Registration(const nb::dict &originals);

private:
    std::unique_ptr<OpaqueLibrary, Status (*)(LibraryHandle)> library_;
};

}  // namespace bnorm::python::torch
