// The table of fused kernels: which steps of a recipe each does in registers. Creation takes as
// many as match, and strips run the rest.
//
//   Kernels                 Before                          After
//   channels, adding        add a channel, narrow, store
//   channels, forward                                       add SRC_1, mark, ReLU
//   channels, backward      gate, store
//   channels, activating    slope                           add SRC_1, an activation
//   rows, adding            add, add a row, narrow, store
//   rows, forward                                           narrow, scale, shift, baked, quantize
//   rows, activating                                        scale, shift, baked, an activation
//   rows, backward                                          add
#pragma once

#include "common/norm/rest.hpp"
#include "cpu/execution/execution.hpp"

namespace bnorm::impl::cpu {

struct ChannelFusion {
    bool rectifies;  // The kernels do a ReLU or a gate that closes, and have the workspace.
    Rest rest;
    std::optional<Formula> activation{};  // For the kernels that activate, or take its slope.
};

// Unless they are for strips that `blank`, they meet no masked element.
ChannelFusion fuse_into_channel_kernels(const Problem &problem, bnorm_data_type_t real, bool blanks,
                                        bool may_activate);

// The stash of a forward pass is an output that can hold what the steps `before` make of src, until
// the result is written. If there is none, each phase has to run those steps for itself.
Operand stash_of(const Problem &problem);

// What those steps add, if that is all that they do and it has one value for each channel.
Operand channel_addend_of(const Problem &problem);

struct RowFusion {
    Rest rest;
    PerTensor<Operand> tensors;  // The extra is what the kernels add, to src or to diff_src.

    // If there is one, it writes src + extra + `terms`, and takes the first sums of that.
    const RowKernels *adder = nullptr;
    ByPosition terms{};
    Operand stash{};                 // Where it writes, if not to a buffer.
    bnorm_data_type_t input_type{};  // That of what is normalized.

    const RowKernels *kernels = nullptr;
    Affine affine{};
    // Steps of plain arithmetic that go into the scale and the shift, and so cost nothing for each
    // element. Their operands are the same for each set of so many rows.
    Steps baked{};
    dim_t baked_rows = 0;
    std::optional<Formula> activation{};
    std::optional<Step> quantization{};

    PerTensor<bool> staged{};  // These go through strips, and kernels see them in f32.
};

// Empty if the tables lack a kernel.
std::optional<RowFusion> fuse_into_row_kernels(const Problem &problem, const RowTables &tables);

// From row to row, if the rows are contiguous and evenly spaced.
std::optional<dim_t> row_stride_in(const MemoryDesc &layout, const IndexSpace &space);

}  // namespace bnorm::impl::cpu
