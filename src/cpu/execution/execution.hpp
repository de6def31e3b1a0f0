// One execution of a normalization: its arguments, as every driver and thread sees them.
#pragma once

#include <atomic>
#include <vector>

#include "common/norm/reduction.hpp"
#include "cpu/execution/buffers.hpp"
#include "cpu/execution/mask.hpp"

namespace bnorm::impl::cpu {

// An optional input that has a value for each position.
struct ByPosition {
    static ByPosition scale(const Reduction &along, const Operand &operand) {
        return {operand, along.position_placement, 1, along.problem.recipe.adds_one_to_scale};
    }
    static ByPosition shift(const Reduction &along, const Operand &operand) {
        return {operand, along.position_placement, 0, false};
    }

    Operand operand;
    const MemoryDesc *placement;
    double otherwise;
    bool adds_one;
};

class Execution {
public:
    // It reads the mask, and checks a backward pass's variances. It writes nothing.
    Execution(const Reduction &along_positions, const KernelSet &kernel_set,
              const Arguments &arguments, Reach data_reach);
    Execution(const Execution &) = delete;
    Execution &operator=(const Execution &) = delete;

    void *data_of(const Operand &operand) const { return host_data(operand.in(args)); }
    const ChannelKernels &math_in(bnorm_data_type_t real) const {
        return set.channel_kernels_in(real);
    }
    Workbench bench_in(bnorm_data_type_t real, Buffers &buffers) const {
        return {set, real, args, buffers.strip};
    }
    bool streams() const { return reach == Reach::memory; }
    dim_t count_valid(dim_t channel) const { return mask.of(channel).count({0, extent.positions}); }

    // Some of the values, in the type of `room`. The second copies them only if it has to.
    void read(const ByPosition &vector, Range positions, Array room) const;
    Array values_of(const ByPosition &vector, Range positions, Array room) const;

    // The sums are those of diff_shift and diff_scale, from the first of these parameters on.
    void write_parameter_gradients(Range parameters, const Sums &sums) const;
    // The output may be absent.
    void zero_padding_of(const Operand &output) const;
    // A store visits no padding, so that is zeroed beforehand.
    void zero_stored_padding() const { zero_padding_of(problem.recipe.operand_of(step_store)); }

    // Takes what a CoefficientKernel returned. A weight of 1 changes no bit, so it does not matter
    // when other threads learn of it.
    void note_weights(bool weighs) const {
        if (weighs) weighs_src_.store(true, std::memory_order_relaxed);
    }
    bool weighs_src() const { return weighs_src_.load(std::memory_order_relaxed); }

    const Reduction &along;
    const Problem &problem;
    const KernelSet &set;
    const Arguments &args;
    Extent extent;
    Work work;
    Reach reach;
    Mask mask;
    ChannelVectors
        vectors{};  // The statistics, and the parameters too if they follow the channels.

private:
    void bind_vectors();

    std::vector<double> found_inv_std_;
    mutable std::atomic<bool> weighs_src_{false};
};

// Calls `visit(indices, done)` for each batch of a range of channels or positions, which vectors
// keep as `placement` says.
template <class Visit>
void for_each_batch_of(const Numbering &numbering, const MemoryDesc *placement, Range range,
                       const Visit &visit) {
    dim_t offsets[channel_batch];
    for_each_piece(range, channel_batch, [&](Range batch) {
        if (placement) numbering.offsets(*placement, batch, offsets);
        visit(Indices{batch.begin, length(batch), placement ? offsets : nullptr},
              batch.begin - range.begin);
    });
}

// The same for some channels of a reduction.
template <class Visit>
void for_each_batch_of(const Reduction &reduction, Range channels, const Visit &visit) {
    for_each_batch_of(reduction.channels, reduction.channel_placement, channels, visit);
}

}  // namespace bnorm::impl::cpu
