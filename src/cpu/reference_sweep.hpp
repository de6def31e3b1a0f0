// Walks any layouts and types, one element at a time and in f64. It is the last implementation
// in the list, and it redoes for the others any channel whose sums do not fit f32.
#pragma once

#include "common/problem.hpp"

#include "cpu/sweep.hpp"

namespace bnorm::impl::cpu {

class ReferenceSweep final : public Sweep {
public:
    explicit ReferenceSweep(const Problem &problem) : problem_(problem) {}

    Geometry geometry() const override;
    void prepare(Job &job, bool reduces) const override;
    void sum(const Job &job, Terms terms, Range channels, Range positions,
             const Sums &sums) const override;
    void apply(const Job &job, Range channels, Range positions, const Coefficients &coefficients,
               dim_t channels_ahead) const override;

private:
    const Problem &problem_;
};

}  // namespace bnorm::impl::cpu
