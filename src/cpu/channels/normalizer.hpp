// The phases of a normalization, forward or backward.
#pragma once

#include "cpu/channels/phases.hpp"
#include "cpu/execution/ordered_sums.hpp"

namespace bnorm::impl::cpu {

class Normalizer final : public Phases {
public:
    // Groups leave their terms in `samples`, unless that is empty.
    Normalizer(const PlannedReduction &planned, const Plan &plan, const Execution &execution,
               const OrderedSums &samples = {});

    // The block is whole groups, unless the statistics are given.
    void finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                bool writes) const override;

private:
    static Center center_for(const Problem &problem);

    void finish_channels(Range channels, const Sums &total, const CoefficientArrays &coefficients,
                         const ChannelVectors &vectors) const;
    void bind_position_values(Range positions, const CoefficientArrays &room,
                              Binding &binding) const override;
    void bind_forward_values(Range block, const CoefficientArrays &room,
                             Binding &binding) const override;

    OrderedSums samples_;
};

}  // namespace bnorm::impl::cpu
