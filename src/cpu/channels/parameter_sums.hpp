// The gradients of a scale and a shift that follow the positions. They are sums across the
// channels, so here a block is some of those parameters, and a chunk is some of the problem's
// channels.
#pragma once

#include "cpu/channels/phases.hpp"

namespace bnorm::impl::cpu {

class ParameterSums final : public Phases {
public:
    ParameterSums(const PlannedReduction &planned, const Execution &execution)
        : Phases(planned, planned.plan, execution, Center::zero) {}

    void reduce(Range block, dim_t chunk, const Sums &sums, const Turn &turn,
                Buffers &buffers) const override;

    // The parts of reduce(). A piece of a chunk stays in cache, and is never read again once it has
    // been added, so a schedule may then overwrite it.
    dim_t piece_size() const;
    void add_piece(Range block, Range piece, const Sums &sums, Buffers &buffers) const;

    void finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                bool writes) const override;

private:
    void bind_position_values(Range positions, const CoefficientArrays &room,
                              Binding &binding) const override;
    void bind_forward_values(Range block, const CoefficientArrays &room,
                             Binding &binding) const override;
};

}  // namespace bnorm::impl::cpu
