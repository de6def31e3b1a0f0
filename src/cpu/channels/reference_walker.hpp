// Walks any layouts and types, one element at a time and in f64. It is the last implementation in
// the list.
#pragma once

#include "cpu/channels/walker.hpp"

namespace bnorm::impl::cpu {

class ReferenceWalker final : public Walker {
public:
    explicit ReferenceWalker(const Reduction &reduction);

    Geometry geometry() const override;
    bool may_overflow() const override { return false; }
    void prepare(Binding &binding, bool reduces) const override;
    void sum(const Binding &binding, Range channels, Range positions, const Sums &sums,
             const Turn *first_visit, Buffers &buffers) const override;
    void apply(const Binding &binding, Range channels, Range positions,
               const CoefficientArrays &coefficients, const Turn &turn,
               Buffers &buffers) const override;

private:
    Reduction reduction_;
    Rest rest_;
};

}  // namespace bnorm::impl::cpu
