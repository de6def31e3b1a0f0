// Plans a normalization, and at each execution chooses its schedule.
#pragma once

#include <memory>

#include "cpu/phases.hpp"
#include "cpu/threads.hpp"

namespace bnorm::impl::cpu {

class Driver final : public Implementation {
public:
    // `parameter_pass` drives that of the problem, if it has one.
    Driver(const Problem &problem, std::unique_ptr<const Sweep> sweep, const ChannelKernels &math,
           std::shared_ptr<const Driver> parameter_pass);

    dim_t scratch_bytes() const override;
    void execute(Stream &stream, const Arguments &args) const override;

private:
    Split split_for(int threads) const;
    Phases phases_for(const Arguments &args, const Split &split) const;
    bool run_in_one_sweep(const Threads &threads, const Phases &rows, const Phases &parameters,
                          const Split &split, const Arguments &args) const;
    void run(const Threads &threads, const Phases &phases, const Split &split,
             const Arguments &args) const;

    const Problem &problem_;
    std::unique_ptr<const Sweep> sweep_;
    const ChannelKernels &math_;
    std::shared_ptr<const Driver> parameter_pass_;
    Plan plan_;
    int planned_threads_;
    Split planned_split_;
};

}  // namespace bnorm::impl::cpu
