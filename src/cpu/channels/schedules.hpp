// The orders in which threads take the phases of a plan. All give the same bits.
#pragma once

#include "cpu/channels/exchange.hpp"
#include "cpu/channels/normalizer.hpp"
#include "cpu/channels/parameter_sums.hpp"
#include "cpu/execution/team.hpp"

namespace bnorm::impl::cpu {

// Takes some channels through all phases, on the calling thread.
void run_channels(const Phases &phases, Range channels, Buffers &buffers);

// No thread needs another's sums, so each takes a block through all phases while it is in cache.
void run_independently(const Team &team, const Phases &phases, const Split &split);

// Threads share channels, so all of them finish each phase of a wave before any starts the next.
void run_together(const Team &team, const Phases &phases, const Split &split,
                  const Exchange &exchange);

// One of those two, as the split and the scratchpad allow.
void run_reduction(const Team &team, const Phases &phases, const Split &split,
                   const Arguments &args);

// A backward pass and its sums across the channels, with one read of memory. Each thread has whole
// chunks of those sums, and adds each piece of them just before it takes that piece's channels.
void run_with_parameters(const Team &team, const Normalizer &normalizer,
                         const ParameterSums &parameters, int parts, const Exchange &exchange);

}  // namespace bnorm::impl::cpu
