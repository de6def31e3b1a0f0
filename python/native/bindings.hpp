// The parts of the module bnorm._core. bnorm/_core.pyi describes them.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "call.hpp"

namespace bnorm::python {

namespace nb = nanobind;

// Its threads are the library's own.
const stream &usual_stream();

// An empty name is no activation.
Activation activation_named(std::string_view name, double alpha);

void bind_constants(nb::module_ &module);
void bind_replays(nb::module_ &module);
void bind_torch(nb::module_ module);

}  // namespace bnorm::python
