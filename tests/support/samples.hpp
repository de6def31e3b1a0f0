// Random problems whose samples do not depend on each other, and parts of their batches.
#pragma once

#include "dice.hpp"

namespace test {

// Those that have a value for each element, or broadcast to that.
std::vector<Desc *> descriptors_of(Problem &problem);

// It has no gaps. The samples are outermost, and the other axes keep their order and their blocks.
Desc with_samples(const Desc &md, int64_t samples);

// It has more than one sample, and all its inputs.
Problem random_batch(Dice &dice, unsigned seed, int64_t max_elements);

// For each of the `actual` outputs.
void check_same_bits(const ValuesByArgument &actual, const ValuesByArgument &expected);

}  // namespace test
