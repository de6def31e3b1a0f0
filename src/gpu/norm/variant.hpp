// What a program of the normalization kernels is compiled for. It holds no size but a row's length,
// so a new batch size or sequence length needs no new program.
#pragma once

#include "gpu/kernels/launch.h"
#include "gpu/norm/fused_steps.hpp"

namespace bnorm::impl::gpu {

// kernels/operands.cl explains these.
struct Variant {
    bool operator==(const Variant &other) const;

    int view;
    dim_t lanes;
    dim_t channels;
    dim_t loads;
    dim_t group;
    Options options;
};

// Without the options that depend on the layouts of the data.
Options options_for(const Reduction &reduction);

dim_t real_bytes(const Problem &problem);

// Whether the options become constants. The strided view is too slow to gain from that.
bool is_specialized(const Problem &problem, int view);

// Whether a program's kernels take the arguments of a chain. Every general program does.
bool takes_chain(const Problem &problem, const Variant &variant);

// The caller adds the defines that choose kernels.
Defines defines_for(const Reduction &reduction, const Variant &variant);

}  // namespace bnorm::impl::gpu
