// What the CPU can run, and how much of that the user allows.
#pragma once

#include "bnorm_types.h"

namespace bnorm::impl::cpu {

// Fails for an unknown level, or once the limit has been set or used.
void limit_isa(bnorm_cpu_isa_t isa);

// These fix the limit.
bnorm_cpu_isa_t effective_isa() noexcept;
bool isa_is_allowed(bnorm_cpu_isa_t isa) noexcept;

bool cpu_has(bnorm_cpu_isa_t isa) noexcept;
bool cpu_is_intel() noexcept;

// The length of the CPU's SVE vectors, or 0 without SVE.
int sve_bits() noexcept;

}  // namespace bnorm::impl::cpu
