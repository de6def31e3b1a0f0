// What the sources for Linux share.
#pragma once

#include <string>

#include "common/base/text.hpp"

namespace bnorm::impl::system {

// One of the kernel's small files, or "" if it cannot be read.
std::string contents_of(const std::string &path);

}  // namespace bnorm::impl::system
