// A data kernel with the stages around it, for one phase of one reduction.
//
// Kernels are built for a few types, one layout and no activation but ReLU. Whatever else a problem
// has is done by stages, strip by strip, in buffers that stay in the first-level cache.
#pragma once

#include <vector>

#include "cpu/channels/binding.hpp"
#include "cpu/channels/fusions.hpp"
#include "cpu/channels/strip.hpp"
#include "cpu/channels/view.hpp"

namespace bnorm::impl::cpu {

class Pipeline {
public:
    // The first puts the sum into its home, and has no kernel.
    enum class Phase { add, sum, apply };

    // Chooses the kernel and lists the stages. They compute in `real`. If it `blanks`, they also
    // apply the problem's mask.
    Pipeline(const Reduction &reduction, const View &view, const KernelSet &set, Phase phase,
             bnorm_data_type_t real, bool blanks);

    // Whether its only stage copies diff_dst to the layout of the result.
    bool only_rearranges_gradient() const;

    // `channel` and `position` are the numbers of the tile's first. The tile has the tensors as
    // they lie, and the sums and coefficients are by channel.
    void add(const Binding &binding, const Tile &tile, dim_t channel, dim_t position,
             Buffers &buffers) const;
    void sum(const Binding &binding, Tile &tile, dim_t channel, dim_t position, const Sums &sums,
             Buffers &buffers) const;
    void apply(const Binding &binding, Tile &tile, dim_t channel, dim_t position,
               const CoefficientArrays &coefficients, Buffers &buffers) const;

    bool has_stages() const { return !stages_.empty(); }

private:
    struct Stage {
        enum class Kind {
            read,
            add,
            blank,
            gate,
            recompute,
            kernel,
            round_and_scale,
            mark,
            chain,
            add_gradient,
            quantize,
            write_sum,
            write,
            activate_and_write
        };

        Kind kind;
        Role role;
        LoadStage load;
        StoreStage store;
    };

    void choose_kernel();
    void list_stages();
    void list_stages_before_kernel();
    void list_stages_after_kernel();
    void add_stage(Stage::Kind kind, Role role) {
        stages_.push_back({kind, role, nullptr, nullptr});
    }
    void add_transfer(Stage::Kind kind, Role role, bool needs_buffer);
    void choose_strips();

    bool uses(Role role) const;
    bool kernel_reads_src() const;
    void complete(const Binding &binding, Tile &tile, Buffers &buffers) const;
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
    void run_stages(const Binding &binding, Strip &strip, const CoefficientArrays &forward,
                    Array center, Buffers &buffers, const Kernel &kernel) const;
    void run_fusion(const Stage &stage, const Strip &strip, Array center,
                    const Fusions &fusions) const;
    // Writes the input of the activation, laid out like the strip's diff_dst.
    void recompute(const Binding &binding, const Strip &strip, const CoefficientArrays &forward,
                   void *inputs) const;

    const Reduction &reduction_;
    const View &view_;
    const KernelSet &set_;
    const StageKernels &stage_kernels_;
    const ChannelKernels &math_;
    Phase phase_;
    bnorm_data_type_t real_;
    Formula activation_;
    bool kernel_rectifies_;  // The kernel does a ReLU or its gradient, and has the workspace.
    bool has_staged_steps_;
    bool adds_;
    bool blanks_;
    bool finishes_;  // Stages other than the steps work on the result.

    bnorm_data_type_t kernel_type_ = bnorm_data_type_undef;
    const DataKernels *kernels_ = nullptr;
    SumKernel sum_kernel_ = nullptr;
    ApplyKernel apply_kernel_ = nullptr;
    ApplyKernel weighing_kernel_ = nullptr;  // For a tile that weighs src.
    const DataKernels *recomputing_kernels_ = nullptr;

    std::vector<Stage> stages_;  // Empty if the kernel needs none.
    // The largest strip. It does not depend on the tile, so the roundings of sums do not either.
    dim_t strip_outer_ = 0;
    dim_t strip_runs_ = 0;
    dim_t strip_positions_ = 0;
};

// The part of a tile that starts `offsets` on.
void advance(Tile &tile, const DataLayouts &layouts, const Offsets &offsets);

}  // namespace bnorm::impl::cpu
