// oneDNN's way to get a problem's result.
#pragma once

#include "problem.hpp"

namespace bench {

// Where it cannot fuse the residual of a forward pass, its binary add with a ReLU follows in place.
std::optional<Contender> make_onednn_rival(const Problem &problem, const Buffers &buffers);

}  // namespace bench
