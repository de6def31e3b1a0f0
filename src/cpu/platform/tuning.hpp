// Every figure of a plan that belongs to a machine. None of them changes a bit of any result.
#pragma once

#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

struct Tuning {
    const char *name;
    // Whether a block may fill its thread's share of the last cache, beside the next block.
    // Otherwise it keeps to the core's own.
    bool blocks_use_last_cache;
    // Whether kernels prefetch from the last cache. That slows a core that is short of
    // instructions.
    bool prefetches_from_last_cache;
    // Whether column kernels write several distant rows at once, and not in the order of memory.
    bool writes_in_streams;
    // Tensors that are more times as large as the cores' own caches are streamed to memory.
    dim_t most_core_caches;
    // A batch of rows that is only read twice.
    dim_t plain_batch_bytes;

    // Costs, as the bytes that could have been moved in the same time. The hardware prefetches past
    // a cut between the channels of two threads, and so from under the other one.
    dim_t most_cached_cut_cost;
    dim_t run_cut_cost = 256;
    dim_t column_cut_cost = 3072;
    dim_t barrier_cost = 30000;
    dim_t coefficient_cost = 64;
    dim_t thread_cost = 65536;

    // These are typical, for a system that does not tell.
    dim_t core_bytes = 1 << 20;   // The second level, which a core has to itself on most CPUs.
    dim_t last_bytes = 32 << 20;  // One instance of the last level.
    dim_t last_sharers = 16;      // The hardware threads that share such an instance.

    dim_t last_level_for(int threads) const {
        return last_bytes * divide_up(threads, last_sharers);
    }
    // Where tensors of this many bytes fit, when these threads share them.
    Reach reach_of(dim_t bytes, int threads) const;
    // How many threads are worth waking for this much traffic.
    dim_t threads_for(dim_t bytes) const { return larger(divide(bytes, thread_cost).quotient, 1); }
};

// For vectors of under 512 bits. It was measured on Zen 3.
constexpr Tuning narrow_cores{"narrow", true, false, false, 1024, 65536, 3072};
// Measured on Zen 4 and Zen 5.
constexpr Tuning wide_cores{"wide", true, true, false, 1024, 16384, 256};
// On the mesh of Intel's servers a core reads the last cache barely faster than memory, and needs
// several streams to do even that. A virtual machine shows its few cores all of that cache.
constexpr Tuning mesh_cores{"mesh", false, true, true, 3, 16384, 256};

// That of this machine, with its caches, or else what BNORM_CPU_TUNING asks for.
const Tuning &tuning();

}  // namespace bnorm::impl::cpu
