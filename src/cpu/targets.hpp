// The builds of kernels/kernel_set.cpp. cmake/KernelTargets.cmake makes them.
#pragma once

#include "cpu/kernels/interface.hpp"

// clang-format off
namespace bnorm::impl::cpu {
namespace avx512_bf16 { extern const KernelSet kernels; }
namespace avx512 { extern const KernelSet kernels; }
namespace avx2 { extern const KernelSet kernels; }
namespace sve512 { extern const KernelSet kernels; }
namespace sve256 { extern const KernelSet kernels; }
namespace sve128 { extern const KernelSet kernels; }
namespace neon { extern const KernelSet kernels; }
namespace baseline { extern const KernelSet kernels; }
}  // namespace bnorm::impl::cpu
// clang-format on
