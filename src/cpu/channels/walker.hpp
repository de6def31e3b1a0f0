// A way to walk the data. Schedules decide what is walked when, and by which thread.
#pragma once

#include "cpu/channels/binding.hpp"
#include "cpu/channels/plan.hpp"

namespace bnorm::impl::cpu {

// The first of `channels` has index 0 in the sums and coefficients, and the first of `positions` in
// the binding's factors and terms.
class Walker {
public:
    virtual ~Walker() = default;

    // Where it allows cuts. The sizes of the problem are left to the caller.
    virtual Geometry geometry() const = 0;
    // Whether it sums in f32 when the centers are f32. If so, it also takes f64 ones.
    virtual bool may_overflow() const = 0;

    // Called once in each execution that applies, before any thread starts.
    virtual void prepare(Binding &binding, bool reduces) const = 0;

    // Elements may be summed again. Only the `first_visit`, which is null later, writes a stash or
    // a trailing block.
    virtual void sum(const Binding &binding, Range channels, Range positions, const Sums &sums,
                     const Turn *first_visit, Buffers &buffers) const = 0;
    virtual void apply(const Binding &binding, Range channels, Range positions,
                       const CoefficientArrays &coefficients, const Turn &turn,
                       Buffers &buffers) const = 0;
};

// For walkers that visit real elements only.
inline void zero_result_padding(const Binding &binding) {
    binding.execution->zero_padding_of(binding.execution->problem.data.result);
}

}  // namespace bnorm::impl::cpu
