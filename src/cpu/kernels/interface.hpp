// What drivers and kernels pass each other. It is plain data, because the two sides are compiled
// for different instruction sets and must share no code.
//
// Kernels compute in `Real`: f64 if any tensor has that type, and otherwise f32.
#pragma once

#include <cstdint>

#include "common/activation.hpp"
#include "common/tile.hpp"

namespace bnorm::impl::cpu {

// The lanes of the narrowest and the widest pack. Plans use these, never one target's own number,
// so that every target agrees on the layout of the mask.
constexpr dim_t min_lanes = 16;
constexpr dim_t max_lanes = 32;

// A block is the channels, or the positions with values of their own, that one kernel call takes.
// Cutting rows shorter than this costs up to 40%, because the hardware prefetches past each piece.
// The price is most of the stack that the manual asks for.
constexpr dim_t max_block_bytes = 8192;
template <class Real>
constexpr dim_t max_block = max_block_bytes / sizeof(Real);

// The longest row of a column kernel in which columns share channels.
constexpr dim_t max_shared_columns = 1024;

// The most channels that one call of a channel kernel takes.
constexpr dim_t channel_batch = 256;

static constexpr dim_t bytes_of(bnorm_data_type_t type) {
    return type == bnorm_f64 ? 8 : type == bnorm_f32 ? 4 : type == bnorm_s8 ? 1 : 2;
}

// Elements of one type. `data` is null if they play no part.
struct Array {
    void *data;
    bnorm_data_type_t type;
};

static constexpr Array operator+(Array array, dim_t elements) {
    return {static_cast<char *>(array.data) + elements * bytes_of(array.type), array.type};
}

// Some elements of an array: at `offsets`, or if that is null, from `first` on.
struct Indices {
    dim_t first;
    dim_t count;
    const dim_t *offsets;
};

// What is summed, with d = src - center:
enum class Terms {
    deviations,           // first is the sum of d, and second that of d * d
    gradients,            // first is the sum of g, and second that of g * d; g is diff_dst
    masked_gradients,     // the same, with g where the mask is set
    leaky_gradients,      // the same, with g times the slope where it is not
    scaled_gradients,     // the same, with g times its position's factor
    parameter_gradients,  // as for gradients, with d normalized by its position's values
    count,
};

// For a block of channels. Kernels may read a pack past the last one, and add zeros to the sums
// there.
struct Sums {
    Array center;  // In Real.
    double *first;
    double *second;
};

static constexpr Sums operator+(const Sums &s, dim_t channels) {
    return {s.center + channels, s.first + channels, s.second + channels};
}

// What the apply phase needs for a block of channels, in Real. formulas.hpp gives their meaning.
struct Coefficients {
    Array origin;
    Array gain;
    Array offset;
    Array slope;
};

static constexpr Coefficients operator+(const Coefficients &c, dim_t channels) {
    return {c.origin + channels, c.gain + channels, c.offset + channels, c.slope + channels};
}

// The data tensors of one execution, and what to do with them.
struct Job {
    Array src;
    Array diff_dst;
    Array result;    // dst, or diff_src.
    Array residual;  // src_1, described like dst; or diff_src_1, described like diff_dst.
    uint8_t *mask;
    // Layer normalization's values for a block of positions, in Real: scale and shift, or for
    // Terms::parameter_gradients the gain and origin that normalize src.
    Array factor;
    Array term;
    Activation activation;
    bool frozen;          // Backward: the statistics are constants.
    bool streaming;       // The result is too large to be worth caching.
    bool parks_gradient;  // The reduce phase leaves a copy of diff_dst in the result.
};

// The tensors of one execution that have a value for each channel, and the options about them.
struct Parameters {
    Array mean;
    Array variance;
    Array inv_std;
    Array scale;
    Array shift;
    Array diff_scale;
    Array diff_shift;
    Array running_mean;
    Array running_variance;
    Array summary[3];  // The rows of MOMENTS or GRADIENT_SUMS.
    double epsilon;
    double count;  // Elements in each channel.
    double batch_weight;
    double running_limit;  // If not 0, an update that would go past this is skipped.
    bnorm_phase_t phase;
    bool frozen;
    bool about_zero;  // RMS normalization.
    bool unbiased;
};

// Adds a tile's terms to the sums.
using SumKernel = void (*)(const Job &, const Tile &, const Sums &);
// Writes a tile of the result, with its mask or residual gradient.
using ApplyKernel = void (*)(const Job &, const Tile &, const Coefficients &);
// Fills the coefficients, and writes the outputs that were asked for. It may change the sums.
using CoefficientKernel = void (*)(const Parameters &, const Indices &, const Sums &,
                                   const Coefficients &);

struct DataKernels {
    SumKernel sums[static_cast<int>(Terms::count)];
    ApplyKernel forward;
    ApplyKernel backward;
};

struct TypeKernels {
    DataKernels runs;     // For a width that divides min_lanes: a run keeps its channels in lanes.
    DataKernels columns;  // For contiguous groups: each element of an outer row has a lane.
};

// Arithmetic on channels. Those that take Indices take at most channel_batch.
struct ChannelKernels {
    // Moves each center to the mean of the `count` elements summed so far.
    void (*recenter)(const Sums &, dim_t channels, double count);
    // Does so only where the mean is far from a center of zero, and returns whether any was. If so
    // it empties all sums.
    bool (*center_far_channels)(const Sums &, dim_t channels, double count);
    // Adds sums over another `count` elements, about other centers.
    void (*merge)(const Sums &total, const Sums &part, dim_t channels, double count);
    // Whether summing in f32 may have spoiled a channel, by overflow or by squares below `floor`.
    bool (*any_out_of_range)(const Sums &, dim_t channels, double floor);
    // Converts an optional input to Real.
    void (*read)(Array from, const Indices &, double otherwise, Array to);

    CoefficientKernel from_moments;
    CoefficientKernel from_given_statistics;
    CoefficientKernel from_gradients;
    CoefficientKernel from_parameter_gradients;  // There are no coefficients to fill.
};

// Everything that is built for one instruction set.
struct KernelSet {
    ChannelKernels channels;
    ChannelKernels wide_channels;
    TypeKernels f32;
    TypeKernels bf16;
    TypeKernels f16;
    TypeKernels mixed;  // Any types but f64.
    TypeKernels wide;   // Any types, in f64.
};

}  // namespace bnorm::impl::cpu
