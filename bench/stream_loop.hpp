// The yardstick: a plain threaded loop that reads each input once and writes the output once.
#pragma once

#include <cstddef>

#include "problem.hpp"

// A loop by hand gets the same vectors as its rivals.
#if defined(__x86_64__) && defined(__linux__)
#define ON_WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define ON_WIDEST_VECTORS
#endif

namespace bench {

Contender make_stream_loop(Pass pass, const Buffers &buffers, size_t bytes);

// The same for two inputs and two outputs: it rewrites SRC_1 from SRC, and copies it to DST.
Contender make_double_stream_loop(const Buffers &buffers, size_t bytes);

int thread_count();

}  // namespace bench
