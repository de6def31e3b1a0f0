// Makes the primitive that a call describes.
#pragma once

#include <map>

#include "call.hpp"

namespace bnorm::python {

using Descriptors = std::map<int, memory::desc>;  // By argument.

primitive_desc_base describe_primitive(const Settings &settings, const Descriptors &arguments);

}  // namespace bnorm::python
