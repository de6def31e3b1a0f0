// How the rows of a problem are cut up. Only the sizes decide, so the bits do not follow the
// threads.
#pragma once

#include <optional>

#include "common/norm/problem.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace bnorm::impl::cpu {

// Of rows shorter than this, one in most batches would be far from zero by chance.
constexpr dim_t shortest_about_zero = 16;

struct RowPlan {
    // Empty unless the problem takes its own statistics in f32, has a scale and a shift for each
    // position, and has channels that are rows or are best copied into rows.
    static std::optional<RowPlan> of(const Problem &problem, const KernelSet &set);

    bool is_narrow() const { return narrow_stride > 0; }
    // That of a tensor as the kernels see it.
    bnorm_data_type_t type_of(Role role, const Problem &problem) const {
        return staged[role] || !problem.data[role] ? bnorm_f32 : problem.data[role].layout->type;
    }
    Range rows_of(dim_t chunk) const;

    // The first steps may be folded into the scale and the shift. Their operands are the same for
    // each set of so many rows.
    struct Folding {
        size_t steps;
        dim_t rows;
    };

    // How the batch of a tensor gets its addend, if the problem has one: src in the forward pass,
    // and the result in the backward one.
    struct Addition {
        const RowKernels *kernels;  // Null if stages do it, on a copy in f32.
        dim_t stride;               // From row to row of the addend.
        bool is_at_home;            // The kernels write the sum where the caller wants it.
    };

    const RowKernels &kernels;
    Addition addition;
    const RowMath &math;
    Folding folding;
    // The tensors that the kernels see in f32, because of their own type or of a step.
    PerTensor<bool> staged;
    MergedAxes axes;  // A row is a run.
    // The tensors whose rows the axes do not describe. Each batch of them is copied.
    PerTensor<bool> copied;
    dim_t rows;
    dim_t length;
    dim_t narrow_stride;  // From row to row in the narrow kernels, or 0 if the wide ones are used.
    dim_t batch_rows;
    // Threads take whole chunks of rows. Each has its own sums of the parameters' gradients.
    dim_t chunks;
    bool overlaps;  // A batch may be summed while the one before it is written.
};

}  // namespace bnorm::impl::cpu
