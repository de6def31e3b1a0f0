// Times contenders against each other.
#pragma once

#include <vector>

#include "problem.hpp"

namespace bench {

// The median seconds of one run of each contender, given about `budget` seconds each.
std::vector<double> time_in_turns(const std::vector<Contender> &contenders, double budget);

// The same for single runs, each after other data has taken every cache.
std::vector<double> time_cold(const std::vector<Contender> &contenders, double budget);

}  // namespace bench
