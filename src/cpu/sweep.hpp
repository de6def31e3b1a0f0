// A way to walk the data. The driver decides what is walked when, and by which thread.
#pragma once

#include "cpu/kernels/interface.hpp"
#include "cpu/plan.hpp"

namespace bnorm::impl::cpu {

// The first of `channels` has index 0 in the sums and coefficients, and the first of `positions` in
// the job's factors and terms.
class Sweep {
public:
    virtual ~Sweep() = default;

    virtual Geometry geometry() const = 0;

    // Called once in each execution that applies, before any thread starts.
    virtual void prepare(Job &job, bool reduces) const = 0;

    virtual void sum(const Job &job, Terms terms, Range channels, Range positions,
                     const Sums &sums) const = 0;
    virtual void apply(const Job &job, Range channels, Range positions,
                       const Coefficients &coefficients, dim_t channels_ahead) const = 0;
};

}  // namespace bnorm::impl::cpu
