// Batch normalization straight from its definition, in f64, with the documented error bounds.
#pragma once

#include <map>

#include "problem.hpp"

namespace test {

// Finds the elements of each channel among values in logical order.
struct Channels {
    explicit Channels(const Dims &dims)
        : count(dims[1]),
          plane(count_of({dims.begin() + 2, dims.end()})),
          length(dims[0] * plane) {}

    size_t index(int64_t channel, int64_t position) const {
        return (position / plane * count + channel) * plane + position % plane;
    }

    int64_t count;
    int64_t plane;
    int64_t length;
};

struct Expected {
    Values values;
    Values bounds;  // On the error of each.
};

struct ForwardTruth {
    std::map<int, Expected> outputs;
    Values before_activation;
};

ForwardTruth forward_oracle(const Problem &problem);

// Checks the outputs of run(). Gradients are judged from the statistics that they were given.
void check_against_oracle(const Problem &problem, const ForwardTruth &truth,
                          const ValuesByArgument &outputs);

// Does that on every implementation.
void check_every_implementation(const Problem &problem);

// Fails, showing the first value that is further than its bound from the expected one.
void check_values(const Values &actual, const Expected &expected);

}  // namespace test
