// The phases of a normalization, forward or backward.
#pragma once

#include "cpu/norm/phases.hpp"

namespace bnorm::impl::cpu {

class Normalizer final : public Phases {
public:
    Normalizer(const PlannedReduction &planned, const Arguments &args, Reach reach);

    void finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                bool writes) const override;

    Array scale() const { return scale_; }
    Array shift() const { return shift_; }
    // Some positions of an optional parameter that follows them, in the type of `room`. They are
    // copied there unless they can be used as they lie.
    Array by_position(Array values, Range positions, double otherwise, Array room) const;

private:
    void bind_position_values(Range positions, const CoefficientArrays &room,
                              Binding &binding) const override;
    void bind_forward_values(Range block, const CoefficientArrays &room,
                             Binding &binding) const override;

    Array scale_;
    Array shift_;
};

}  // namespace bnorm::impl::cpu
