// All that is decided about one reduction when its descriptor is made.
#pragma once

#include <memory>

#include "cpu/channels/walker.hpp"
#include "cpu/kernels/kernel_set.hpp"
#include "cpu/platform/threads.hpp"

namespace bnorm::impl::cpu {

struct PlannedReduction {
    PlannedReduction(const Reduction &direction, std::unique_ptr<const Walker> chosen,
                     const KernelSet &kernel_set);

    // For `plan` or a slice of it. The thread count may change between creation and execution.
    Split split_for(const Plan &slice, const Threads &threads) const;

    // Whether sums go through an exchange: threads share channels, or a group outgrows the buffers.
    bool exchanges(dim_t position_parts) const {
        return plan.geometry().reduces &&
               (position_parts > 1 ||
                plan.largest_block() > max_block_of(reduction.problem.real()));
    }

    Reduction reduction;
    std::unique_ptr<const Walker> walker;
    const KernelSet &set;
    const Step *quantization;  // Null if the recipe has none.
    Plan plan;
    int usual_threads;
    Split usual_split;
};

}  // namespace bnorm::impl::cpu
