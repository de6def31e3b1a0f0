// The problems that the options ask for.
#pragma once

#include <vector>

#include "options.hpp"
#include "report.hpp"

namespace bench {

// Rows that share their tensors, and differ only in the pass.
struct Group {
    Problem problem;
    Row row;
};

std::vector<Group> groups_of(const Options &options);

}  // namespace bench
