// The tables that the kernel sources fill.
//
// Each source is compiled once for each instruction set, with BNORM_TARGET naming the namespace.
// Nothing that it includes may leave a function outside that namespace for the linker to share, or
// baseline code could end up calling wide instructions.
#pragma once

#include "cpu/kernels/row_interface.hpp"
#include "cpu/kernels/step_interface.hpp"

#define BNORM_DECLARE_TABLES(target)                       \
    namespace bnorm::impl::cpu::target {                   \
    extern const ByType<DataKernels> run_kernels;          \
    extern const ByType<DataKernels> column_kernels;       \
    extern const ByFamily<DataKernels> activating_kernels; \
    extern const ByType<RowKernel> activating_row_kernels; \
    extern const CopyKernels copy_kernels;                 \
    extern const RowTables row_kernels;                    \
    extern const RowMath row_math;                         \
    extern const ByReal<StageKernels> stages;              \
    extern const ByReal<StepKernels> step_kernels;         \
    extern const ByReal<GroupKernels> group_kernels;       \
    extern const ByReal<ChannelKernels> channel_kernels;   \
    }

#ifdef BNORM_TARGET
BNORM_DECLARE_TABLES(BNORM_TARGET)
#endif
