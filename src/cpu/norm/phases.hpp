// What schedules ask of a reduction: its three phases, each on one block of channels. They reduce
// the data to sums, finish the channels, and apply the coefficients that this gives.
#pragma once

#include "cpu/norm/planned_reduction.hpp"

namespace bnorm::impl::cpu {

// Made for each execution, and shared by its threads. This class has the summing, and those that
// derive from it say what becomes of the sums.
class Phases {
public:
    Phases(const Phases &) = delete;
    Phases &operator=(const Phases &) = delete;

    const Plan &plan() const { return planned_.plan; }
    const Reduction &reduction() const { return reduction_; }
    const KernelSet &kernel_set() const { return planned_.set; }
    const Binding &binding() const { return binding_; }
    const ChannelVectors &vectors() const { return vectors_; }
    const Work &work() const { return work_; }
    bnorm_data_type_t real() const { return real_of(problem_); }
    bool streams() const { return binding_.reach == Reach::memory; }

    // The sums of one chunk, and their merging in the order of the chunks.
    virtual void reduce(Range block, dim_t chunk, const Sums &sums, Buffers &buffers) const;
    void merge(Range block, dim_t chunk, const Sums &part, const Sums &total) const;

    // `total` has every chunk, if the work reduces at all. Of the threads that share a block, one
    // `writes` the outputs that have a value for each channel.
    virtual void finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                        bool writes) const = 0;

    // Meanwhile it may fetch the data that lies `channels_ahead`, if that is not 0.
    void apply(Range block, Range chunks, const CoefficientArrays &coefficients,
               dim_t channels_ahead, Buffers &buffers) const;

protected:
    // What the sums are taken about.
    enum class Center { zero, given_mean, running_mean };
    static Center center_for(const Problem &problem);

    Phases(const PlannedReduction &planned, const Arguments &args, Reach reach, Center center);
    ~Phases() = default;

    // Sets the sums to those of some positions. Where f32 overflows or underflows, it tries again
    // in f64, so nothing may have overwritten the data yet.
    void sum(Range block, Range positions, const Sums &sums, Buffers &buffers) const;
    // Sets the sums to those of no positions.
    void clear(Range block, const Sums &sums) const;
    // Gives any padding coefficients that turn its zeros into zeros.
    void zero_padding_of(Range block, const CoefficientArrays &coefficients) const;

    // Gives a binding the values of a block of positions. They may go in `room`.
    virtual void bind_position_values(Range /*positions*/, const CoefficientArrays & /*room*/,
                                      Binding & /*binding*/) const {}
    // Gives it what it needs of a block of channels to compute an activation's input again.
    virtual void bind_forward_values(Range block, const CoefficientArrays &room,
                                     Binding &binding) const = 0;

    const ChannelKernels &math_in(bnorm_data_type_t real) const {
        return planned_.set.channel_kernels_in(real);
    }
    Range without_padding(Range block) const {
        return {block.begin, smaller(block.end, reduction_.channels.count())};
    }

    const PlannedReduction &planned_;
    const Reduction &reduction_;
    const Problem &problem_;
    Work work_;
    Binding binding_;
    ChannelVectors vectors_;

private:
    template <class IsSettled>
    void sum_in_spans(Range block, Range positions, const Sums &sums, bool may_stop,
                      Buffers &buffers, const IsSettled &is_settled) const;
    void sum_again(Range block, Range positions, const Sums &sums, double floor,
                   Buffers &buffers) const;

    template <class Visit>
    void with_values(Range block, Range positions, bnorm_data_type_t real, Buffers &buffers,
                     const Visit &visit) const;

    Center center_;
    bool has_position_values_;
    bool recomputes_;
};

}  // namespace bnorm::impl::cpu
