// What a walker is given of an execution, beside the sums and the coefficients.
#pragma once

#include "cpu/execution/execution.hpp"

namespace bnorm::impl::cpu {

// Whether a reduction's kernels take a factor, and perhaps a term, for each position.
inline bool has_position_values(const Reduction &reduction) {
    const Problem &problem = reduction.problem;
    return reduction.is_across ||
           (problem.parameters_follow_positions() && (problem.scale || problem.shift));
}

// What it sums, if it leaves any workspace to a step.
inline Terms terms_of(const Reduction &reduction) {
    if (reduction.is_across) return Terms::normalized_gradients;
    if (!reduction.problem.backward) return Terms::deviations;
    return has_position_values(reduction) ? Terms::scaled_gradients : Terms::gradients;
}

// Values for the channels, or the positions, from number `first` on.
struct NumberedCoefficients {
    CoefficientArrays from(dim_t number) const { return arrays + (number - first); }

    CoefficientArrays arrays;
    dim_t first;
};

// A block that one thread takes through all phases. It is empty where threads share the channels.
struct Turn {
    Range block;
    // If not null, the reduce phase applies these to the block before, which is as large.
    const CoefficientArrays *trailing;
    dim_t channels_ahead;  // If not 0, the apply phase may fetch the data that lies so far on.
};

struct Binding {
    const Execution *execution;
    Reach reach;
    PerTensor<void *> data{};
    Array factors{};  // As in Tile, for a block of positions.
    Array terms{};
    // If the problem recomputes: the forward coefficients of its channels, and in sums across them
    // its scale and shift, as a gain and an offset.
    NumberedCoefficients forward{};
    NumberedCoefficients parameters{};
    void *unstashed = nullptr;  // If not null, this is src, and `data.src` is the stash.
    bool may_trail = false;     // Whether the walker takes a trailing block.
    // Where the reduce phase may leave what it made of diff_dst, for the apply phase to read.
    bool stashes_in_buffer = false;
    bool stashes_in_result = false;
    // If not null, the apply phase writes nothing, and finds each channel's largest magnitude.
    float *largest = nullptr;
    dim_t first_measured = 0;
};

}  // namespace bnorm::impl::cpu
