// Normalizations straight from their definition, in f64, with the documented error bounds.
#pragma once

#include <map>

#include "problem.hpp"

namespace test {

struct Expected {
    void add(Bounded next) {
        values.push_back(next.value);
        bounds.push_back(next.bound);
    }

    Values values;
    Values bounds;  // On the error of each.
};

struct ForwardTruth {
    std::map<int, Expected> outputs;
    Values before_activation;
    std::vector<Bounded> unscaled;  // With row scales, dst before it is divided by them.
};

ForwardTruth forward_oracle(const Problem &problem);

// dst, from the row scales that came with it.
Expected expect_quantized(const Problem &problem, const std::vector<Bounded> &unscaled,
                          const Values &scales);

// The gradients, from the statistics that the pass was given.
std::map<int, Expected> backward_oracle(const Problem &problem, const ForwardTruth &forward,
                                        const ValuesByArgument &given);

}  // namespace test
