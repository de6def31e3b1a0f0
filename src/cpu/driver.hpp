// Runs the phases of a normalization over blocks of channels and over threads.
#pragma once

#include <memory>

#include "common/problem.hpp"
#include "cpu/sweep.hpp"

namespace bnorm::impl::cpu {

class Driver final : public Implementation {
public:
    // `parameter_pass` drives that of the problem, if it has one.
    Driver(const Problem &problem, std::unique_ptr<const Sweep> sweep, const ChannelKernels &math,
           std::shared_ptr<const Driver> parameter_pass);

    dim_t scratch_bytes() const override;
    void execute(Stream &stream, const Arguments &args) const override;

private:
    void run(const Arguments &args) const;

    const Problem &problem_;
    std::unique_ptr<const Sweep> sweep_;
    const ChannelKernels &math_;
    std::shared_ptr<const Driver> parameter_pass_;
    Plan plan_;
    int planned_threads_;
    Split planned_split_;
};

}  // namespace bnorm::impl::cpu
