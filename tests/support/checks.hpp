// Assertions that compare what the library computes with what is expected.
#pragma once

#include "oracle.hpp"

namespace test {

// Checks the outputs of run(). Gradients are judged from the statistics that they were given.
void check_against_oracle(const Problem &problem, const ForwardTruth &truth,
                          const ValuesByArgument &outputs);

// Does that on every implementation.
void check_every_implementation(const Problem &problem);

// The same, with seeded values for the missing inputs. The best implementation must be a vector
// one.
void check_on_vector_kernels(Problem problem, unsigned seed);

// Every implementation must give the same values in place as out of place.
void check_in_place_changes_nothing(Problem problem);

// `pattern` repeats for as long as `actual` is, and has seven or eight digits.
void check_repeats(const Values &actual, const Values &pattern, Type type = Type::f32);

// dst for four consecutive integers, and their diff_src for a diff_dst of 1, 0, 0, 0.
inline const Values y4 = {-1.3416354, -0.4472118, 0.4472118, 1.3416354};
inline const Values dx4 = {0.2683303, -0.3577684, -0.0894434, 0.1788815};

// Fails, showing the first value that is further than its bound from the expected one.
void check_values(const Values &actual, const Expected &expected);

}  // namespace test
