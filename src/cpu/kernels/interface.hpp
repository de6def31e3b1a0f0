// What drivers and kernels pass each other. It is plain data, because the two sides are compiled
// for different instruction sets and must share no code.
#pragma once

#include <cstdint>

#include "common/activation.hpp"
#include "common/tile.hpp"

namespace bnorm::impl::cpu {

// The lanes of the narrowest and the widest pack. Plans use these, never one target's own number,
// so that every target agrees on the layout of the mask.
constexpr dim_t min_lanes = 16;
constexpr dim_t max_lanes = 32;

// The most channels that one kernel call takes. Cutting rows shorter than this costs up to 40%,
// because the hardware prefetches past each piece. The price is some 140 KB of stack.
constexpr dim_t max_block = 2048;

// The longest row of a column kernel in which columns share channels.
constexpr dim_t max_shared_columns = 1024;

// Kernels may read a pack past the last channel, and add zeros to the sums there.
constexpr dim_t block_capacity = max_block + max_lanes;

// Sums over a block of channels, with d = src - center:
enum class Terms {
    values,      // first is the sum of src
    deviations,  // first is the sum of d, and second that of d * d
    gradients,   // first is the sum of g, and second that of g * d; g is diff_dst after the mask
};

struct alignas(64) Sums {
    float center[block_capacity];
    double first[block_capacity];
    double second[block_capacity];
};

// What the apply phase needs for a block of channels. formulas.hpp gives them their meaning.
struct alignas(64) Coefficients {
    float origin[block_capacity];
    float gain[block_capacity];
    float offset[block_capacity];
    float slope[block_capacity];
};

// The tensors of one execution, and what to do with them. A pointer that plays no part is null.
struct Job {
    const void *src;
    const void *diff_dst;
    void *result;    // dst, or diff_src.
    void *residual;  // src_1, laid out like dst; or diff_src_1, laid out like diff_dst.
    uint8_t *mask;
    Activation activation;
    bool frozen;     // Backward: the statistics are constants.
    bool streaming;  // The result is too large to be worth caching.
};

// The per-channel tensors of one execution. A pointer that plays no part is null.
struct Parameters {
    float *mean;
    float *variance;
    const float *scale;
    const float *shift;
    float *diff_scale;
    float *diff_shift;
    double epsilon;
    double count;  // Elements in each channel.
};

// Adds a tile's terms to the sums.
using SumKernel = void (*)(const Job &, const Tile &, Sums &);
// Writes a tile of the result, with its mask or residual gradient.
using ApplyKernel = void (*)(const Job &, const Tile &, const Coefficients &);

struct DataKernels {
    SumKernel values;
    SumKernel deviations;
    SumKernel gradients;
    ApplyKernel forward;
    ApplyKernel backward;
};

struct TypeKernels {
    DataKernels runs;     // For a width that divides min_lanes: a run keeps its channels in lanes.
    DataKernels columns;  // For contiguous groups: each element of an outer row has a lane.
};

// Arithmetic on a block of channels. `channels` says which of the parameters the block covers.
struct ChannelKernels {
    // Moves each center to the mean of the `count` elements summed so far.
    void (*recenter)(Sums &, dim_t channels, double count);
    // Adds sums over another `count` elements, about other centers.
    void (*merge)(Sums &total, const Sums &part, dim_t channels, double count);
    // Whether summing in f32 may have spoiled a channel, by overflow or by squares below `floor`.
    bool (*any_out_of_range)(const Sums &, Range block_channels, double floor);

    // These fill the coefficients, and write the statistics or gradients that were asked for.
    void (*from_moments)(const Parameters &, Range channels, Sums &, Coefficients &);
    void (*from_given_statistics)(const Parameters &, Range channels, Coefficients &);
    void (*from_gradients)(const Parameters &, Range channels, const Sums &, bool frozen,
                           Coefficients &);
};

// Everything that is built for one instruction set.
struct KernelSet {
    ChannelKernels channels;
    TypeKernels f32;
    TypeKernels bf16;
    TypeKernels f16;
};

}  // namespace bnorm::impl::cpu
