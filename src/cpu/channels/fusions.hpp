// The stages of a recipe that are not its steps: the addition before the statistics, the roundings,
// the blanking of masked elements, and the scale of each channel's result.
#pragma once

#include "common/norm/problem.hpp"
#include "cpu/execution/buffers.hpp"

namespace bnorm::impl::cpu {

// The output that can hold the sum in the place of src, from before the statistics until the result
// is written. If there is none it is null, and each phase has to add for itself.
const Operand *home_of_sum(const Problem &problem);

// Each function works on values in `real`, which the window says are elements of the tensors.
class Fusions {
public:
    Fusions(const Problem &problem, const KernelSet &set, bnorm_data_type_t real,
            const Arguments &args, ChainBuffers &buffers)
        : problem_(problem),
          stages_(set.stages_in(real)),
          real_(real),
          args_(args),
          buffers_(buffers),
          chain_(set, real, args, buffers) {}

    // The first turns src into the sum, and the second into what is normalized.
    void add(Span src, const Window &window) const;
    void round_sum(Span sum) const { round(sum, problem_.recipe.sum_rounding); }
    void write(const Operand &output, Span span, const Window &window) const;

    // If a recipe rounds the normalized values, kernels leave the scale and the shift to this.
    void round_and_scale(Span normalized, const Window &window) const;
    void add_gradient_of_sum(Span result, const Window &window) const;
    void divide_by_scales(Span result, const Window &window) const;

    // Gives the masked elements zero, or the values that lie at the same places in `blanks()`.
    void zero_masked(Span span, const Window &window) const;
    void blank_masked(Span span, const Window &window) const;
    Array blanks() const { return buffers_.held.as(real_); }

private:
    void combine(StepKind kind, const Operand &operand, Span span, const Window &window,
                 double alpha = 0) const;
    void round(Span span, bnorm_data_type_t type) const;

    const Problem &problem_;
    const StageKernels &stages_;
    bnorm_data_type_t real_;
    const Arguments &args_;
    ChainBuffers &buffers_;
    Chain chain_;
};

}  // namespace bnorm::impl::cpu
