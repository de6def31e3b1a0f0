// The phases of a normalization whose channels share their statistics in groups.
//
// The data kernels know nothing of that. Finishing pools the sums of a group's channels, treats
// them as one channel's, and gives each member the coefficients with its own scale and shift.
#pragma once

#include "cpu/channels/phases.hpp"

namespace bnorm::impl::cpu {

class GroupNormalizer final : public Phases {
public:
    // Running statistics and the parameters' gradients are sums over the samples. Each sample
    // leaves its terms in `scratch`, which has this many bytes, so that their order is fixed.
    static dim_t sample_bytes(const Problem &problem);

    GroupNormalizer(const PlannedReduction &planned, const Arguments &args, Reach reach,
                    void *scratch);

    // The block is whole groups, unless the statistics are given.
    void finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                bool writes) const override;

    // 0 if the execution has no such sums. They are added once every block is finished.
    dim_t values_per_sample() const { return values_per_sample_; }
    void add_up_samples(Range values) const;

private:
    template <class Real>
    class Batch;

    // Calls `visit(batch, done)` for a Batch in `real` of each few groups.
    template <class Visit>
    void for_each_batch(Range block, bnorm_data_type_t real, const Visit &visit) const;
    void bind_forward_values(Range block, const CoefficientArrays &room,
                             Binding &binding) const override;

    Groups groups_;
    ChannelVectors of_groups_;
    dim_t values_per_sample_ = 0;
    Sums of_samples_{};  // By channel, or for running statistics by group.
};

}  // namespace bnorm::impl::cpu
