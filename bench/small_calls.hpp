// The cost of a call: one row of RMS normalization, beside the loop that anyone would write.
#pragma once

#include "options.hpp"

namespace bench {

void run_small_calls(const Options &options);

}  // namespace bench
