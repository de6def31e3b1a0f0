// The three phases of a normalization, on one block of channels: reduce, coefficients, apply.
#pragma once

#include "cpu/binding.hpp"
#include "cpu/sweep.hpp"

namespace bnorm::impl::cpu {

// Made for each execution, and shared by its threads.
class Phases {
public:
    Phases(const Problem &problem, const Plan &plan, const Sweep &sweep, const ChannelKernels &math,
           const Arguments &args, bool streaming);

    const Plan &plan() const { return plan_; }
    const Work &work() const { return work_; }
    bnorm_data_type_t real() const { return real_of(problem_); }

    // The sums of one chunk, and their merging in the order of the chunks.
    void reduce(Range block, dim_t chunk, const Sums &sums) const;
    void merge(Range block, dim_t chunk, const Sums &part, const Sums &total) const;

    // The steps of a backward reduce(). Its pieces of positions are those of the geometry.
    void clear(Range block, const Sums &sums) const;
    void add_gradients(Range block, Range positions, const Sums &sums) const {
        sum_gradients(sweep_, block, positions, sums);
    }

    // `total` has every chunk, if the work reduces at all. Of the threads that share a block, one
    // `writes` the per-channel outputs.
    void find_coefficients(Range block, const Sums &total, const Coefficients &coefficients,
                           bool writes) const;

    // Meanwhile it may fetch the data that lies `channels_ahead`, if that is not 0.
    void apply(Range block, Range chunks, const Coefficients &coefficients,
               dim_t channels_ahead) const;

private:
    void sum_gradients(const Sweep &sweep, Range block, Range positions, const Sums &sums) const;
    void reduce_with(const Sweep &sweep, Range block, Range positions, const Sums &sums) const;
    void sum_moments(const Sweep &sweep, Range block, Range positions, const Sums &sums) const;
    void redo_spoiled_channels(Range channels, const Sums &total) const;

    CoefficientKernel coefficient_kernel() const;

    template <class Visit>
    void with_position_values(Range positions, const Visit &visit) const;
    Job job_for(Range positions, const Coefficients &room) const;

    Range without_padding(Range block) const {
        return {block.begin, smaller(block.end, problem_.channels.count())};
    }

    const Problem &problem_;
    const Plan &plan_;
    const Sweep &sweep_;
    const ChannelKernels &math_;
    Work work_;
    Job job_;
    Parameters parameters_;
    Array position_scale_{};
    Array position_shift_{};
};

}  // namespace bnorm::impl::cpu
