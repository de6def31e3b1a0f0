// What follows a normalization.
#pragma once

namespace bnorm::impl {

// NaN passes through every kind.
struct Activation {
    enum class Kind { none, relu, leaky_relu };

    Kind kind;
    float slope;
};

}  // namespace bnorm::impl
