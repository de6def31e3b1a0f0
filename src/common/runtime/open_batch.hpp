// A number of samples that is left to run time.
//
// The axes of the batch are the leading ones of src, up to the last that has a runtime size. A
// sample is one choice of indices along them. An operation plans for a fixed number of samples, and
// no sample's result depends on the others. So an execution runs the start of that plan, and a
// larger batch runs it slice by slice.
#pragma once

#include "common/runtime/argument_spec.hpp"

namespace bnorm::impl {

// The size of each axis of a batch.
using BatchSizes = std::array<dim_t, max_rank>;

class OpenBatch {
public:
    // All sizes are fixed, and the whole counts as one sample.
    OpenBatch() = default;
    // `src` must outlive it. Scratch memory grows with the channels and positions that are planned
    // for, so that is told which axes are `kept`, and whether there is a mask.
    OpenBatch(const MemoryDesc &src, AxisSet kept, bool has_mask);

    explicit operator bool() const { return rank_ > 0; }
    int rank() const { return rank_; }
    AxisSet axes() const { return {(1U << rank_) - 1}; }
    dim_t planned_samples() const { return planned_samples_; }

    // A layout that has the dims of src, with so many samples along the last axis of the batch.
    MemoryDesc with_samples(const MemoryDesc &layout, dim_t samples) const;

    // Notes how a tensor follows the samples, or fails if its layout is not one after another.
    void admit(ArgumentSpec &spec);

    // The rest is for executions. This gives the sizes whose runtime ones multiply to `samples`.
    void find_sizes(dim_t samples, BatchSizes &sizes) const;
    // Whether the memory for an argument that was admitted has these sizes, and no gaps along them.
    // Its offset is its own.
    bool fits(const MemoryDesc &given, const ArgumentSpec &spec, const BatchSizes &sizes) const;
    // How many samples of its own such an argument has, and which of them goes with one of src.
    dim_t count_samples(const ArgumentSpec &spec, const BatchSizes &sizes) const {
        dim_t count = 1;
        for (int axis = 0; axis < rank_; ++axis) count *= varies(spec, axis) ? sizes[axis] : 1;
        return count;
    }
    dim_t index_in(const ArgumentSpec &spec, const BatchSizes &sizes, dim_t sample) const;
    // The samples along which every argument steps evenly, or not at all. No slice crosses those.
    dim_t count_even_samples(const BatchSizes &sizes) const {
        dim_t count = 1;
        for (int axis = uneven_rank_; axis < rank_; ++axis) count *= sizes[axis];
        return count;
    }

private:
    static bool varies(const ArgumentSpec &spec, int axis) {
        return (spec.sample_axes >> axis & 1) != 0;
    }

    int rank_ = 0;
    int uneven_rank_ = 0;
    dim_t planned_samples_ = 1;
    dim_t most_samples_ = 1;  // More would overflow an address.
    const dim_t *dims_ = nullptr;
};

}  // namespace bnorm::impl
