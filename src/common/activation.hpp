// What follows a normalization. It is plain data.
#pragma once

namespace bnorm::impl {

// NaN passes through every kind. A value is `blocked` if it is at most `low` or above `limit`, and
// its gradient is then multiplied by `slope`.
struct Activation {
    enum class Kind { none, relu, leaky_relu, clip };

    Kind kind;
    double slope;  // 0 unless it is leaky.
    double low;    // 0 unless it clips.
    double high;
    double limit;  // `high`, or the value below it in the type of the arithmetic.
};

}  // namespace bnorm::impl
