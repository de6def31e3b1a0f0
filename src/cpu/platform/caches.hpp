// The cache sizes that plans are made for.
#pragma once

#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

struct Caches {
    dim_t core_bytes;    // The second level, which a core has to itself on most CPUs.
    dim_t last_bytes;    // One instance of the last level.
    dim_t last_sharers;  // The hardware threads that share such an instance.
    // On the mesh of Intel's servers, a core reads the last level barely faster than memory, and
    // needs several streams at once to do even that.
    bool last_is_fast;
    // A core with 512-bit vectors outruns the last level unless it prefetches. A narrower one is
    // short of instructions there, and prefetching slows it down.
    bool outruns_last;

    dim_t last_level_for(int threads) const {
        return last_bytes * divide_up(threads, last_sharers);
    }
};

// This machine's, or typical ones where the system does not tell.
const Caches &caches();

// Where tensors of this many bytes fit, when these threads share them.
Reach reach_of(dim_t bytes, int threads, const Caches &caches);

// Less traffic than this is done before a thread could be woken for it.
constexpr dim_t min_bytes_per_thread = 65536;

}  // namespace bnorm::impl::cpu
