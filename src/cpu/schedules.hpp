// The orders in which threads take the phases of a plan. All give the same bits.
#pragma once

#include "cpu/exchange.hpp"
#include "cpu/phases.hpp"
#include "cpu/threads.hpp"

namespace bnorm::impl::cpu {

// No thread needs another's sums, so each takes a block through all phases while it is in cache.
void run_independently(const Threads &threads, const Phases &phases, const Split &split);

// Threads share channels, so all of them finish each phase of a wave before any starts the next.
void run_together(const Threads &threads, const Phases &phases, const Split &split,
                  const Exchange &exchange);

// Layer normalization's backward pass in one sweep. Each thread has whole chunks of the parameter
// pass, which are rows, and sums each piece of them just before it takes those rows.
void run_with_parameters(const Threads &threads, const Phases &rows, const Phases &parameters,
                         int parts, const Exchange &exchange);

}  // namespace bnorm::impl::cpu
