// Which steps of a recipe the kernels absorb. A chain runs the rest.
//
//   Pass       Before                        After
//   forward                                  narrow, scale, shift, add SRC_1, mark, an activation,
//                                            and last of all quantize and blank
//   backward   blank, gate or slope, store   blank
#pragma once

#include "common/norm/reduction.hpp"
#include "common/norm/rest.hpp"
#include "gpu/steps/chain.hpp"

namespace bnorm::impl::gpu {

struct Fusion {
    explicit Fusion(const Reduction &reduction);

    // Whether each value takes few registers.
    bool is_light() const;

    Rest rest;
    Affine affine{};
    Formula activation;
    std::optional<Step> quantization;
    Chain chain;
};

}  // namespace bnorm::impl::gpu
