// All that is decided about one reduction when its descriptor is made.
#pragma once

#include <memory>

#include "cpu/channels/walker.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace bnorm::impl::cpu {

struct PlannedReduction {
    PlannedReduction(const Reduction &direction, std::unique_ptr<const Walker> chosen,
                     const KernelSet &kernel_set);

    // The thread count may change between creation and execution.
    Split split_for(int threads) const {
        return threads == usual_threads ? usual_split : split_anew(threads);
    }
    // A channel's result scale takes all of its positions, so one thread must have them.
    Split split_anew(int threads) const {
        return plan.split(threads, !reduction.problem.result_scales);
    }

    Reduction reduction;
    std::unique_ptr<const Walker> walker;
    const KernelSet &set;
    Plan plan;
    int usual_threads;
    Split usual_split;
};

}  // namespace bnorm::impl::cpu
