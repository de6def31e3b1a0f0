// Awkward problems that users really have, each beside the ordinary problem of its size.
#pragma once

#include "options.hpp"

namespace bench {

void run_cliffs(const Options &options);

}  // namespace bench
