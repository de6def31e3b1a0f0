// The fusions of the benchmark, and bnorm's descriptors for them.
#pragma once

#include <bnorm.hpp>
#include <utility>

#include "fusions.hpp"

namespace bench {

// A shape of rank 2 gives the fusions of rows, one of rank 3 masks, and one of rank 4 an add before
// a group normalization.
std::vector<Fusion> fusions_of(const Options &options);

// As describe_problem().
std::pair<bnorm::primitive_desc, bnorm::primitive_desc> describe_fusion(
    const Fusion &fusion, const bnorm::engine &device);

}  // namespace bench
