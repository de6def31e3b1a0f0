// Walks a view with the vector kernels.
#pragma once

#include "common/batch_norm.hpp"
#include "cpu/sweep.hpp"
#include "cpu/view.hpp"

namespace bnorm::impl::cpu {

class VectorSweep final : public Sweep {
public:
    VectorSweep(const BatchNorm &problem, const View &view, const TypeKernels &kernels);

    Geometry geometry() const override;
    void sum(const Job &job, Terms terms, Range channels, Range positions,
             Sums &sums) const override;
    void apply(const Job &job, Range channels, Range positions,
               const Coefficients &coefficients) const override;

private:
    template <class Visit>
    void for_each_tile(Range channels, Range positions, dim_t most_rows, const Visit &visit) const;

    const BatchNorm &problem_;
    View view_;
    const DataKernels &kernels_;
};

}  // namespace bnorm::impl::cpu
