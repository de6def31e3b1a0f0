// What schedules ask of a reduction: its three phases, each on one block of channels. They reduce
// the data to sums, finish the channels, and apply the coefficients that this gives.
#pragma once

#include "cpu/channels/planned_reduction.hpp"

namespace bnorm::impl::cpu {

// Made for each execution, and shared by its threads. This class has the summing, and those that
// derive from it say what becomes of the sums.
class Phases {
public:
    Phases(const Phases &) = delete;
    Phases &operator=(const Phases &) = delete;

    const PlannedReduction &planned() const { return planned_; }
    const Plan &plan() const { return plan_; }
    const Work &work() const { return work_; }
    bnorm_data_type_t real() const { return problem_.real(); }
    bool streams() const { return binding_.reach == Reach::memory; }

    // Whether a block may be left for the reduce phase of the next to apply.
    bool may_trail() const { return binding_.may_trail && !execution_.weighs_src(); }

    // The sums of one chunk, and their merging in the order of the chunks.
    virtual void reduce(Range block, dim_t chunk, const Sums &sums, const Turn &turn,
                        Buffers &buffers) const;
    void merge(Range block, dim_t chunk, const Sums &part, const Sums &total) const;

    // `total` has every chunk, if the work reduces at all. Of the threads that share a block, one
    // `writes` the outputs that have a value for each channel.
    virtual void finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                        bool writes) const = 0;

    // For a recipe that quantizes. It comes before any of the block is applied.
    void find_scales(Range block, const CoefficientArrays &coefficients, Buffers &buffers) const;

    void apply(Range block, Range chunks, const CoefficientArrays &coefficients, const Turn &turn,
               Buffers &buffers) const;

protected:
    // What the sums are taken about.
    enum class Center { zero, given_mean, running_mean };

    // `plan` is that of `planned`, or a slice of it.
    Phases(const PlannedReduction &planned, const Plan &plan, const Execution &execution,
           Center center);
    ~Phases() = default;

    // Sets the sums to those of some positions, for channels that have the same valid ones. Where
    // f32 overflows or underflows, it tries again in f64, so nothing may have overwritten the data.
    void sum(Range block, Range positions, const Sums &sums, const Turn &turn,
             Buffers &buffers) const;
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

    const ChannelKernels &math_in(bnorm_data_type_t real) const { return execution_.math_in(real); }
    Range without_padding(Range block) const {
        return {block.begin, smaller(block.end, reduction_.channels.count())};
    }

    const PlannedReduction &planned_;
    const Plan &plan_;
    const Reduction &reduction_;
    const Problem &problem_;
    const Execution &execution_;
    Work work_;

private:
    template <class IsSettled>
    void sum_in_spans(Range block, Range positions, const Sums &sums, const Turn *first_visit,
                      bool may_stop, Buffers &buffers, const IsSettled &is_settled) const;
    void sum_again(Range block, Range positions, const Sums &sums, double floor, double gradients,
                   Buffers &buffers) const;

    template <class Visit>
    void with_values(const Binding &given, Range block, Range positions, bnorm_data_type_t real,
                     Buffers &buffers, const Visit &visit) const;

    const Mask &mask_;
    Binding binding_;
    Center center_;
    bool has_position_values_;
    bool recomputes_;
};

}  // namespace bnorm::impl::cpu
