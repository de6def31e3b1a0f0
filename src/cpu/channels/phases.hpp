// What schedules ask of a reduction: its three phases, each on one block of channels. They reduce
// the data to sums, finish the channels, and apply the coefficients that this gives.
#pragma once

#include "cpu/channels/planned_reduction.hpp"
#include "cpu/execution/mask.hpp"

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

    // Whether a mask leaves no element at all, to channels that all have the same one.
    bool has_nothing_valid() const { return problem_.mask && vectors_.count == 0; }
    // Says that the caller puts the sum into its home, before it has any phase run.
    void skip_addition() { binding_.unsummed = nullptr; }

    // The sums of one chunk, and their merging in the order of the chunks.
    virtual void reduce(Range block, dim_t chunk, const Sums &sums, Buffers &buffers) const;
    void merge(Range block, dim_t chunk, const Sums &part, const Sums &total) const;

    // `total` has every chunk, if the work reduces at all. Of the threads that share a block, one
    // `writes` the outputs that have a value for each channel.
    virtual void finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                        bool writes) const = 0;

    // For a problem that has result scales. It comes before any of the block is applied.
    void find_result_scales(Range block, const CoefficientArrays &coefficients,
                            Buffers &buffers) const;
    void write_result_scales(Range channels, const float *scales) const;

    // Meanwhile it may fetch the data that lies `channels_ahead`, if that is not 0.
    void apply(Range block, Range chunks, const CoefficientArrays &coefficients,
               dim_t channels_ahead, Buffers &buffers) const;

protected:
    // What the sums are taken about.
    enum class Center { zero, given_mean, running_mean };
    static Center center_for(const Problem &problem);

    Phases(const PlannedReduction &planned, const Arguments &args, Reach reach, Center center);
    ~Phases() = default;

    // Sets the sums to those of some positions, for channels that have the same valid ones. Where
    // f32 overflows or underflows, it tries again in f64, so nothing may have overwritten the data.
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

    // Takes what a CoefficientKernel returned. A weight of 1 changes no bit, so it does not matter
    // when other threads learn of it.
    void note_weights(bool weighs_src) const {
        if (weighs_src) weighs_src_.store(true, std::memory_order_relaxed);
    }

    // For the scale. `to` may be the same array, and has room for a span's padding.
    void add_one(Array from, Array to, dim_t count) const;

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
    Mask mask_;
    Binding binding_;
    ChannelVectors vectors_;

private:
    template <class IsSettled>
    void sum_in_spans(Range block, Range positions, const Sums &sums, bool may_stop,
                      Buffers &buffers, const IsSettled &is_settled) const;
    void sum_again(Range block, Range positions, const Sums &sums, double floor, double gradients,
                   Buffers &buffers) const;

    template <class Visit>
    void with_values(const Binding &given, Range block, Range positions, bnorm_data_type_t real,
                     Buffers &buffers, const Visit &visit) const;

    Center center_;
    bool has_position_values_;
    bool recomputes_;
    std::vector<double> found_inv_std_;
    mutable std::atomic<bool> weighs_src_{false};
};

}  // namespace bnorm::impl::cpu
