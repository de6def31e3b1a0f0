// The orders in which threads take the phases of a plan. All give the same bits.
#pragma once

#include "cpu/channels/normalizer.hpp"
#include "cpu/channels/parameter_sums.hpp"
#include "cpu/execution/team.hpp"

namespace bnorm::impl::cpu {

// Takes some channels through all phases, on the calling thread.
void run_channels(const Phases &phases, Range channels, Buffers &buffers);

// On the team. `scratch` has room for an exchange, if the split needs one.
void run_reduction(const Team &team, const Phases &phases, const Split &split, void *scratch);

// A backward pass and its sums across the channels, with one read of memory. Each thread has whole
// chunks of those sums, and adds each piece of them just before it takes that piece's channels.
void run_with_parameters(const Team &team, const Normalizer &normalizer,
                         const ParameterSums &parameters, int parts, const OrderedSums &sums);

}  // namespace bnorm::impl::cpu
