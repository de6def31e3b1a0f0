// The cache sizes that plans are made for.
#pragma once

#include "common/math.hpp"

namespace bnorm::impl::cpu {

struct Caches {
    dim_t core_bytes;    // The second level, which a core has to itself on most CPUs.
    dim_t last_bytes;    // One instance of the last level.
    dim_t last_sharers;  // The hardware threads that share such an instance.
};

// This machine's, or typical ones where the system does not tell.
const Caches &caches();

}  // namespace bnorm::impl::cpu
