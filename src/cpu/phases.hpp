// The three phases of a batch normalization, on one block of channels: reduce, coefficients, apply.
#pragma once

#include "common/arguments.hpp"
#include "common/batch_norm.hpp"
#include "cpu/sweep.hpp"

namespace bnorm::impl::cpu {

// Made for each execution, and shared by its threads.
class Phases {
public:
    Phases(const BatchNorm &problem, const Plan &plan, const Sweep &sweep,
           const ChannelKernels &math, const Arguments &args, bool streaming);

    // The sums of one chunk, and their merging in the order of the chunks.
    void reduce(Range block, dim_t chunk, Sums &sums) const;
    void merge(Range block, dim_t chunk, const Sums &part, Sums &total) const;

    // `total` has every chunk, if the plan reduces at all. Also writes the per-channel outputs.
    void find_coefficients(Range block, Sums &total, Coefficients &coefficients) const;

    void apply(Range block, Range chunks, const Coefficients &coefficients) const;

private:
    void clear(Range block, Sums &sums) const;
    void reduce_with(const Sweep &sweep, Range block, Range positions, Sums &sums) const;
    void redo_spoiled_channels(Range channels, Sums &total) const;
    Range without_padding(Range block) const {
        return {block.begin, smaller(block.end, problem_.channels())};
    }

    const BatchNorm &problem_;
    const Plan &plan_;
    const Sweep &sweep_;
    const ChannelKernels &math_;
    Job job_;
    Parameters parameters_;
};

}  // namespace bnorm::impl::cpu
