// The phases of a normalization, forward or backward.
#pragma once

#include "cpu/channels/phases.hpp"

namespace bnorm::impl::cpu {

class Normalizer final : public Phases {
public:
    Normalizer(const PlannedReduction &planned, const Arguments &args, Reach reach);

    void finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                bool writes) const override;

    bool has_shift() const { return shift_.data != nullptr; }
    // Some positions of the parameters that follow them, in the type of `room`. They are copied
    // there unless they can be used as they lie.
    Array scale_at(Range positions, Array room) const;
    Array shift_at(Range positions, Array room) const {
        return by_position(shift_, positions, 0, room);
    }

private:
    Array by_position(Array values, Range positions, double otherwise, Array room) const;
    void bind_position_values(Range positions, const CoefficientArrays &room,
                              Binding &binding) const override;
    void bind_forward_values(Range block, const CoefficientArrays &room,
                             Binding &binding) const override;

    Array scale_;
    Array shift_;
};

}  // namespace bnorm::impl::cpu
