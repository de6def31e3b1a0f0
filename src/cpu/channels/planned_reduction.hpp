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
    // A quantization takes all the positions of a channel, so one thread must have them.
    Split split_anew(int threads) const { return plan.split(threads, quantization == nullptr); }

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
