// oneDNN's way to get a problem's result.
#pragma once

#include "problem.hpp"

namespace bench {

// Where it cannot fuse the residual of a forward pass, its binary add with a ReLU follows in place.
std::optional<Contender> make_onednn_rival(const Problem &problem, const Buffers &buffers);

// A library's forward pass without its activation, and then oneDNN's. Empty for any other problem.
using MakeContender = std::optional<Contender> (*)(const Problem &, const Buffers &);
std::optional<Contender> with_onednn_activation(MakeContender make, const Problem &problem,
                                                const Buffers &buffers);

}  // namespace bench
