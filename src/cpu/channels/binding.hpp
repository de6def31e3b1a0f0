// Turns the arguments of an execution into what walkers and kernels take.
#pragma once

#include <atomic>

#include "common/norm/reduction.hpp"
#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

inline bnorm_data_type_t real_of(const Problem &problem) {
    return problem.wide ? bnorm_f64 : bnorm_f32;
}

// What a reduction sums, if it leaves any workspace to a stage.
Terms terms_of(const Reduction &reduction);

// Whether its kernels take a factor, and perhaps a term, for each position.
bool has_position_values(const Reduction &reduction);

// Values for the channels, or the positions, from number `first` on.
struct NumberedCoefficients {
    CoefficientArrays from(dim_t number) const { return arrays + (number - first); }

    CoefficientArrays arrays;
    dim_t first;
};

class Mask;

// The data tensors of one execution.
struct Binding {
    PerTensor<void *> data;
    Array factors;  // As in Tile, for a block of positions.
    Array terms;
    // If the problem recomputes: the forward coefficients of its channels, and in sums across them
    // its scale and shift, as a gain and an offset.
    NumberedCoefficients forward;
    NumberedCoefficients parameters;
    const Arguments *args;
    Reach reach;
    bool parks_gradient;  // The reduce phase leaves a copy of diff_dst in the result.
    void *unsummed;       // If not null, this is src, and `data.src` the home of the sum.
    const Mask *mask;
    const std::atomic<bool> *weighs_src;  // Whether any forward coefficients so far need that.
    // If not null, the apply phase writes nothing, and finds each channel's largest magnitude.
    float *largest;
    dim_t first_measured;
};

Array array_of(const Operand &operand, const Arguments &args);
Binding bind_data(const Reduction &reduction, const Arguments &args, Reach reach);

// The statistics, and the parameters too if they follow the channels.
ChannelVectors bind_channel_vectors(const Problem &problem, const Arguments &args);
// The same for a thread that must leave the writing to another.
ChannelVectors without_outputs(const Problem &problem, ChannelVectors vectors);

// For walkers that visit real elements only.
void zero_output_padding(const Problem &problem, const Binding &binding);

// Calls `visit(indices, done)` for each batch of a range of channels or positions, which vectors
// keep as `placement` says.
template <class Visit>
void for_each_batch_of(const Numbering &numbering, const MemoryDesc *placement, Range range,
                       const Visit &visit) {
    dim_t offsets[channel_batch];
    for_each_piece(range, channel_batch, [&](Range batch) {
        if (placement) numbering.offsets(*placement, batch, offsets);
        visit(Indices{batch.begin, length(batch), placement ? offsets : nullptr},
              batch.begin - range.begin);
    });
}

// The same for the statistics of some channels, which a group shares.
template <class Visit>
void for_each_batch_of_statistics(const Reduction &reduction, Range channels, const Visit &visit) {
    const dim_t size = reduction.problem.space.groups.size;
    if (size == 1)
        return for_each_batch_of(reduction.channels, reduction.channel_placement, channels, visit);
    dim_t offsets[channel_batch];
    Division next = divide(channels.begin, size);
    for_each_piece(channels, channel_batch, [&](Range batch) {
        for (dim_t i = 0; i < length(batch); ++i) {
            offsets[i] = next.quotient;
            if (++next.remainder == size) next = {next.quotient + 1, 0};
        }
        visit(Indices{batch.begin, length(batch), offsets}, batch.begin - channels.begin);
    });
}

}  // namespace bnorm::impl::cpu
