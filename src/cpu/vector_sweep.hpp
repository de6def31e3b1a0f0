// Walks a view with the vector kernels.
#pragma once

#include "common/problem.hpp"
#include "cpu/staging.hpp"
#include "cpu/sweep.hpp"

namespace bnorm::impl::cpu {

class VectorSweep final : public Sweep {
public:
    // The kernels of `src_kernels` need only suit src.
    VectorSweep(const Problem &problem, const View &view, Staged staged, const TypeKernels &kernels,
                const TypeKernels &src_kernels);

    Geometry geometry() const override;
    void prepare(Job &job, bool reduces) const override;
    void sum(const Job &job, Terms terms, Range channels, Range positions,
             const Sums &sums) const override;
    void apply(const Job &job, Range channels, Range positions, const Coefficients &coefficients,
               dim_t channels_ahead) const override;

private:
    template <class Visit>
    void for_each_tile(const Job &job, Range channels, Range positions, dim_t most_rows,
                       bool applies, const Visit &visit) const;

    const Problem &problem_;
    View view_;
    Staging staging_;
    const DataKernels &sum_kernels_;
    ApplyKernel apply_kernel_;
};

}  // namespace bnorm::impl::cpu
