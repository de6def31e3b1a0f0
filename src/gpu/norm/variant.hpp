// What a program of the normalization kernels is compiled for. It holds no size but a row's length,
// so a new batch size or sequence length needs no new program.
#pragma once

#include "common/norm/reduction.hpp"
#include "gpu/kernels/launch.h"
#include "gpu/steps/chain.hpp"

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

// Without the options that depend on the layouts of the data. A pack has these lanes and channels.
Options options_for(const Reduction &reduction, dim_t lanes, dim_t channels);

dim_t real_bytes(const Problem &problem);

// Whether the options become constants. The strided view is too slow to gain from that.
bool is_specialized(const Problem &problem, int view);

// The steps after the one that Options has.
Chain chain_of(const Problem &problem);
// Whether a program's kernels take its arguments. Every general forward program does.
bool takes_chain(const Problem &problem, const Variant &variant);

// The caller adds the defines that choose kernels.
Defines defines_for(const Reduction &reduction, const Variant &variant);

}  // namespace bnorm::impl::gpu
