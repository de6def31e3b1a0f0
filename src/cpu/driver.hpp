// Runs the phases of a batch normalization over blocks of channels and over threads.
#pragma once

#include <memory>

#include "common/batch_norm.hpp"
#include "cpu/sweep.hpp"

namespace bnorm::impl::cpu {

class Driver final : public Implementation {
public:
    Driver(const BatchNorm &problem, std::unique_ptr<const Sweep> sweep,
           const ChannelKernels &math);

    dim_t scratch_bytes() const override;
    void execute(Stream &stream, const Arguments &args) const override;

private:
    const BatchNorm &problem_;
    std::unique_ptr<const Sweep> sweep_;
    const ChannelKernels &math_;
    Plan plan_;
    int planned_threads_;
    Split planned_split_;
};

}  // namespace bnorm::impl::cpu
