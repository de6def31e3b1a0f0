// Takes one thread's rows through the row kernels, a batch at a time.
#pragma once

#include "cpu/channels/fusions.hpp"
#include "cpu/channels/normalizer.hpp"
#include "cpu/rows/plan.hpp"

namespace bnorm::impl::cpu {

class RowWorker {
public:
    // `careful` has the execution's arguments, and takes the rows that do not fit the range of f32.
    RowWorker(const RowPlan &plan, const Normalizer &careful, Buffers &buffers);

    // In a backward pass, the rows' terms are added to the sums of diff_shift and diff_scale if
    // those are not null.
    void run(Range rows, const Sums &parameter_sums);

private:
    const float *arrange(const RowKernels &kernels, const void *in_order, float *room) const;
    void prepare_bias();
    // Folds steps into the parameters for the rows from this one on. It fails if one is not finite.
    bool fold_parameters(dim_t row);
    void run_batches(Range rows, const Sums &parameter_sums);

    bool is_copied(Role role) const;
    Rows in_tensor(Role role, dim_t start, dim_t ahead) const;
    Rows locate(Role role, dim_t start, dim_t ahead) const;
    Rows locate_following(dim_t start, dim_t rows) const;
    Rows locate_addend(const Operand &addend, dim_t rows_ahead) const;
    bool rounds_sum_in_stage() const;
    Rows add_to_src(const Rows &src, dim_t start, dim_t rows_ahead);
    Rows copy_of(Role role) const;
    void copy_in(Role role) const;
    // Here and below, a part is some rows of the batch.
    Window window_of(Range part) const;
    void copy_out(Range part, void *values);
    void find_result_scales(Range part, const RowBatch &batch, void *values);
    void write_sum(Range part) const;
    Chain chain() const;
    Fusions fusions() const;

    void center_on_zero();
    RowFindings find_moments();
    void forward();
    void backward(const Sums &parameter_sums);
    void take_found_statistics();
    void pass_back_through_activation();
    void write_results(RowKernel kernel, bool has_out_of_range);
    void defer_rows_that_are_finite();
    void apply(Range part, RowKernel kernel);

    const RowPlan &plan_;
    const Normalizer &careful_;
    const Problem &problem_;
    const ChannelKernels &channel_math_;
    Buffers &buffers_;
    RowOptions options_;
    RowValues &values_;
    PerTensor<void *> tensors_;
    const float *bias_ = nullptr;  // For the kernel that adds.
    RowBatch batch_{};
    dim_t first_row_ = 0;            // Of the batch.
    bool was_summed_early_ = false;  // While the batch before it was written.
};

}  // namespace bnorm::impl::cpu
