// The first launch of a backward pass that is given variances. It leaves inverse deviations at the
// start of the scratchpad, which the other launches take as if the caller had given them.
#pragma once

#include "gpu/norm/binding.hpp"

namespace bnorm::impl::gpu {

class LostVariances {
public:
    // Empty unless the problem checks its variances.
    static std::optional<LostVariances> of(const Problem &problem);

    const Defines &program() const { return program_; }
    void find_kernels(Programs &programs);
    void enqueue(Submission &submission, const Arguments &args) const;

private:
    LostVariances(const Reduction &reduction, const Mapping &mapping);

    Reduction reduction_;
    Defines program_;
    Grid grid_;
    Command command_;
    Fusion fusion_;
    OwnedBuffer layouts_;
};

}  // namespace bnorm::impl::gpu
