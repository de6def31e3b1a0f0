// How the rows of a problem are cut up. Only the sizes decide, so the bits do not follow the
// threads.
#pragma once

#include <optional>

#include "cpu/execution/fused_steps.hpp"

namespace bnorm::impl::cpu {

struct RowPlan {
    // Empty unless the problem takes its own statistics in f32, has a scale and a shift for each
    // position, and has channels that are rows or are best copied into rows.
    static std::optional<RowPlan> of(const Problem &problem, const KernelSet &set);

    bool transposes() const { return length < min_wide_row_length; }
    // That of a tensor as the kernels see it.
    bnorm_data_type_t type_of(Role role) const {
        const Operand &tensor = fusion.tensors[role];
        return fusion.staged[role] || !tensor ? bnorm_f32 : tensor.layout->type;
    }
    Range rows_of(dim_t chunk) const { return even_part(rows, chunks, chunk); }

    RowFusion fusion;
    RowKernel forward;  // With any activation.
    const RowMath &math;
    MergedAxes axes;  // A row is a run.
    // The tensors whose rows the axes do not describe. Each batch of them is copied.
    PerTensor<bool> copied;
    dim_t rows;
    dim_t length;
    dim_t batch_rows;
    // Threads take whole chunks of rows. Each has its own sums of the parameters' gradients.
    dim_t chunks;
    bool only_normalizes;  // It is a forward pass with no adder, quantization or strip.
    bool overlaps;         // A batch may be summed while the one before it is written.
};

// `has_sums` says that each chunk has its own sums of the parameters' gradients.
dim_t count_row_chunks(dim_t rows, dim_t length, bool has_sums);

}  // namespace bnorm::impl::cpu
