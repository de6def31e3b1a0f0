// A data kernel with the strips around it, for one phase of one reduction.
//
// Kernels are built for a few types and one layout, and absorb few steps. A tile that needs more is
// cut into strips, which hold its tensors as the kernel takes them and run the other steps.
#pragma once

#include "cpu/channels/binding.hpp"
#include "cpu/channels/view.hpp"
#include "cpu/execution/fused_steps.hpp"

namespace bnorm::impl::cpu {

class Pipeline {
public:
    // The first only runs the steps `before` into the stash, and has no kernel.
    enum class Phase { stash, sum, apply };

    // It computes in `real`. If it `blanks`, it applies the problem's mask to each element.
    Pipeline(const Reduction &reduction, const View &view, const KernelSet &set, Phase phase,
             bnorm_data_type_t real, bool blanks);

    bool has_strips() const {
        return staged_.src || staged_.diff_dst || staged_.result || staged_.extra;
    }
    // Where what it makes of diff_dst is worth keeping for the apply phase. A thread's buffer has
    // room for so many channels, which may be none.
    dim_t buffered_channels() const { return buffered_channels_; }
    bool can_stash_in_result() const;
    // What a sum can do on its first visit: fill the stash, or do another pipeline's work on a
    // trailing block.
    bool adds() const { return adding_kernel_ != nullptr; }
    bool can_apply_for(const Pipeline &applying) const;

    // `channel` and `position` are the numbers of the tile's first. The tile has the tensors as
    // they lie, and the sums and coefficients are by channel.
    void stash(const Binding &binding, const Tile &tile, dim_t channel, dim_t position,
               Buffers &buffers) const;
    void sum(const Binding &binding, Tile &tile, dim_t channel, dim_t position, const Sums &sums,
             const Turn *first_visit, Buffers &buffers) const;
    void apply(const Binding &binding, Tile &tile, dim_t channel, dim_t position,
               const CoefficientArrays &coefficients, const Turn &turn, Buffers &buffers) const;

private:
    static constexpr Role data_roles[] = {Role::src, Role::diff_dst, Role::result, Role::extra};

    // A tile that fits the strips, with the values of its channels that they may need.
    struct Part {
        Tile tile;
        dim_t channel;
        dim_t position;
        CoefficientArrays forward;
        Array center;
    };

    bool uses(Role role) const;
    bool kernel_reads_src() const;
    bool has_steps_on(Role role) const;
    bool only_rearranges_gradient() const;
    bool has_costly_slope() const;
    // In a thread's buffer, each run of stashed gradients is whole packs.
    dim_t buffered_run() const { return round_up(view_.axes.run_length(), max_lanes); }
    void fuse(bool blanks, bool may_activate);
    void choose_kernel();
    void choose_backward_kernels();
    void choose_writing_sums();
    void choose_strips();

    void complete(const Binding &binding, Tile &tile, Buffers &buffers) const;
    // These three prepare a tile for a kernel that writes as it sums. The first returns whether the
    // gradient has a stash, and makes that the extra.
    bool find_stash(const Binding &binding, const Turn &turn, Tile &tile, dim_t channel,
                    dim_t position, Buffers &buffers) const;
    CoefficientArrays bind_trailing(const Turn &turn, Tile &tile, dim_t channel) const;
    CoefficientArrays bind_addends(const Binding &binding, Tile &tile, dim_t channel,
                                   Buffers &buffers) const;
    bool spreads(const Tile &tile) const;
    // The coefficients as the kernels take them. They may go in `room`.
    CoefficientArrays by_lane(const Tile &tile, const CoefficientArrays &by_channel, bool backward,
                              const CoefficientArrays &room) const;

    // Calls `kernel(tile, index)`, with the index of the tile's first channel or column. Sums
    // have a `center` for each channel.
    template <class Kernel>
    void run(const Binding &binding, const Tile &tile, dim_t channel, dim_t position, Array center,
             Buffers &buffers, const Kernel &kernel) const;
    template <class Kernel>
    void run_strips(const Binding &binding, const Part &part, Buffers &buffers,
                    const Kernel &kernel) const;
    // The tile as the kernel sees it, with the staged tensors dense in their buffers.
    Tile in_strips(Tile tile, Buffers &buffers) const;
    // The strides are those of the copy.
    Window window_of(const Part &part, dim_t run_stride, dim_t outer_stride) const;
    Tensor tensor_of(const Binding &binding, const Tile &tile, Role role) const;
    Upcoming upcoming_after(const Tile &tile) const;
    // Writes the input of the activation, laid out like the tile's diff_dst.
    void recompute(const Binding &binding, const Part &part, Tile tile, void *inputs) const;

    const Reduction &reduction_;
    const View &view_;
    const KernelSet &set_;
    Phase phase_;
    bnorm_data_type_t real_;
    ChannelFusion fusion_;
    bool centers_masked_;  // Masked elements of src move to where they add nothing to the sums.

    bnorm_data_type_t kernel_type_ = bnorm_data_type_undef;
    const DataKernels *kernels_ = nullptr;
    SumKernel sum_kernel_ = nullptr;
    SumKernel adding_kernel_ = nullptr;
    SumKernel trailing_kernel_ = nullptr;
    Operand addend_;
    const MemoryDesc *addend_placement_ = nullptr;
    ApplyKernel apply_kernel_ = nullptr;
    ApplyKernel weighing_kernel_ = nullptr;  // For a tile that weighs src.
    ApplyKernel stashed_kernel_ = nullptr;   // For a gradient that has been through its slope.
    dim_t buffered_channels_ = 0;
    const DataKernels *recomputing_kernels_ = nullptr;

    PerTensor<bool> staged_{};  // These go through strips.
    // The largest strip. It does not depend on the tile, so the roundings of sums do not either.
    dim_t strip_outer_ = 0;
    dim_t strip_runs_ = 0;
    dim_t strip_positions_ = 0;
};

// The part of a tile that starts `offsets` on.
void advance(Tile &tile, const DataLayouts &layouts, const Offsets &offsets);

}  // namespace bnorm::impl::cpu
