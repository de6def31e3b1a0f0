// What drivers and kernels pass each other. It is plain data, because the two sides are compiled
// for different instruction sets and must share no code.
//
// Kernels compute in `Real`, which is f32 or f64.
#pragma once

#include <cstdint>

#include "common/base/type_size.hpp"
#include "common/norm/formula.hpp"
#include "common/norm/per_tensor.hpp"

namespace bnorm::impl::cpu {

// The lanes of the narrowest and the widest pack. Plans use these, never one target's own number,
// so that every target agrees on the layout of the workspace.
constexpr dim_t min_lanes = 16;
constexpr dim_t max_lanes = 32;

// The most bytes of Real values, one for each channel or position, that a kernel call takes.
// Cutting rows shorter than this costs up to 40%, because the hardware prefetches past each part.
constexpr dim_t max_block_bytes = 8192;
static constexpr dim_t max_block_of(bnorm_data_type_t real) {
    return max_block_bytes / (real == bnorm_f64 ? 8 : 4);
}

// The most channels that one call of a channel kernel takes.
constexpr dim_t channel_batch = 128;

// The arithmetic that converts between two types without rounding twice.
static constexpr bnorm_data_type_t real_for(bnorm_data_type_t from, bnorm_data_type_t to) {
    const bool is_wide =
        from == bnorm_f64 || to == bnorm_f64 || from == bnorm_s32 || to == bnorm_s32;
    return is_wide ? bnorm_f64 : bnorm_f32;
}

// Elements of one type. `data` is null if they play no part.
struct Array {
    void *data;
    bnorm_data_type_t type;
};

static constexpr Array operator+(Array array, dim_t elements) {
    return {static_cast<char *>(array.data) + elements * size_of(array.type), array.type};
}

// Some elements of an array: at `offsets`, or if that is null, from `first` on.
struct Indices {
    dim_t first;
    dim_t count;
    const dim_t *offsets;
};

// What is summed, with d = src - center:
enum class Terms {
    deviations,            // first is the sum of d, and second that of d * d
    gradients,             // first is the sum of g, and second that of g * d; g is diff_dst
    gated_gradients,       // the same, with g where the workspace is set
    scaled_gradients,      // the same, with g times its position's factor
    normalized_gradients,  // as for gradients, with d normalized by its position's values
    count,
};

// For a block of channels. Kernels may read a pack past the last one, and add to the sums there.
struct Sums {
    Array center;  // In Real.
    double *first;
    double *second;
};

static constexpr Sums operator+(const Sums &s, dim_t channels) {
    return {s.center + channels, s.first + channels, s.second + channels};
}

// What the apply phase needs of a channel, with r = 1 / sqrt(variance + epsilon):
//
//            forward                             backward
//   origin   -mean / 2                           -mean / 2
//   gain     2 * scale * r                       scale * r
//   offset   shift, and what Real cut off mean   -average(g)
//   slope                                        -2 * r * r * average(g * (src - mean))
//   weight   1, as a factor of src              1, as a factor of g
//
// Where channels share r but not the scale, the backward pass has the scale as the weight.
// coefficient_range.hpp gives the weight a power of two where the others would not fit f32.
template <class Value>
struct Coefficients {
    Value origin;
    Value gain;
    Value offset;
    Value slope;
    Value weight;
};

// For a block of channels, in Real.
using CoefficientArrays = Coefficients<Array>;

static constexpr CoefficientArrays operator+(const CoefficientArrays &c, dim_t channels) {
    return {c.origin + channels, c.gain + channels, c.offset + channels, c.slope + channels,
            c.weight + channels};
}

constexpr Array CoefficientArrays::*each_coefficient[] = {
    &CoefficientArrays::origin, &CoefficientArrays::gain, &CoefficientArrays::offset,
    &CoefficientArrays::slope, &CoefficientArrays::weight};

// Where the tensors of an execution fit.
enum class Reach {
    near,    // In caches that keep up with the cores, where prefetching only costs instructions.
    far,     // In a shared cache that does not keep up.
    memory,  // In no cache, so the result goes around them where it can.
};

// The data of one kernel call, as [outer][runs][positions][width]. The last two are contiguous.
//
// A run kernel takes sums and coefficients by channel, which is run * width + the index along the
// width. For a column kernel the runs are contiguous too, and it takes them by column.
struct Tile {
    dim_t outer;
    dim_t runs;
    dim_t positions;
    dim_t width;
    // The first elements, all of the kernel's type. Each is null if it plays no part.
    PerTensor<void *> data;
    Offsets outer_stride;
    Offsets run_stride;
    // Null, or values in Real for each position: scale and any shift, or for
    // Terms::normalized_gradients the gain and origin that normalize src.
    const void *factors;
    const void *terms;
    bool relu;
    // For the kernels that activate. Backward, they compute the activation's input with the
    // forward coefficients, and a sum leaves its gradients in any extra, in f32 and in the order
    // of its lanes. Their `plain_backward` takes those as diff_dst.
    const Formula *activation;
    const CoefficientArrays *forward;
    bool frozen;      // The statistics are constants.
    bool weighs_src;  // Forward kernels otherwise take every weight as 1. Only a fused one looks.
    Reach reach;
    bool in_streams;  // Whether several distant rows are read faster than adjacent ones.
    dim_t lookahead;  // To the elements that will be read next, if these are in cache already.
    void *lane_sums;  // Room for two values in Real for each column, in whole packs.
};

// The vectors of one execution that have a value for each channel, and the options about them.
struct ChannelVectors {
    Array mean;
    Array variance;
    Array inv_std;
    Array found_inv_std;  // Laid out like the variance, in f64. It counts wherever it is not 0.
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
    bool frozen;      // The statistics are given.
    bool about_zero;  // The mean is taken to be zero.
    bool unbiased;
};

// Strips run the other activations.
static constexpr bool has_activating_kernels(int kind) {
    return (kind >= step_relu && kind <= step_clip) || kind == step_hardswish ||
           (kind >= step_swish && kind <= step_gelu_erf);
}

// Adds a tile's terms to the sums.
using SumKernel = void (*)(const Tile &, const Sums &);
// Writes a tile of the result.
using ApplyKernel = void (*)(const Tile &, const CoefficientArrays &);
// Gives each column of a tile the value of its channel, in the order of the kernels' lanes.
using SpreadKernel = void (*)(const Tile &, const void *by_channel, void *by_column);

// The kernels for one type and one family. Any of them may be null.
struct DataKernels {
    SumKernel sums[static_cast<int>(Terms::count)];
    // These sum deviations too. Their extra lies like src, and they take the forward coefficients.
    SumKernel add_and_sum;    // It first makes src the extra plus the offset.
    SumKernel apply_and_sum;  // Meanwhile it does `plain_forward` on the extra.
    // These have nothing to test as they go.
    ApplyKernel plain_forward;
    ApplyKernel plain_backward;
    // These also take values by position, an extra, a ReLU and its workspace, and missing tensors.
    ApplyKernel fused_forward;
    ApplyKernel fused_backward;
    SpreadKernel spread;
    bool lanes_are_in_order;  // Then a column that is a channel needs no spreading.
};

template <class Kernels>
struct ByType {
    Kernels f32;
    Kernels bf16;
    Kernels f16;
    Kernels f64;
    Kernels s8;
};

template <class Kernels>
struct ByFamily {
    ByType<Kernels> runs;
    ByType<Kernels> columns;
};

template <class Kernels>
struct ByReal {
    Kernels f32;
    Kernels f64;
};

// Stages are plain loops over `count` consecutive values in Real.
using LoadStage = void (*)(const void *from, void *values, dim_t count);
using StoreStage = void (*)(const void *values, void *to, dim_t count, bool streaming);

struct StageKernels {
    // In f32 these give null for f64.
    LoadStage (*load_of)(bnorm_data_type_t);
    StoreStage (*store_of)(bnorm_data_type_t);
    // The first writes a rectifier's workspace from its inputs, and the second applies it to
    // gradients.
    void (*mark)(void *inputs, dim_t count, const Formula &, uint8_t *workspace);
    void (*gate)(void *gradients, dim_t count, const Formula &, uint8_t *workspace);
};

// Element (i, j) of a matrix with these rows and columns becomes element (j, i). Strides are from
// row to row.
using Transposition = void (*)(const void *from, dim_t from_stride, void *to, dim_t to_stride,
                               dim_t rows, dim_t columns);

struct CopyKernels {
    // Strides are in bytes. Each line is either apart from its copy or exactly in its place.
    void (*copy_lines)(const void *from, dim_t from_stride, void *to, dim_t to_stride, dim_t lines,
                       dim_t bytes);
    Transposition (*transposition_for)(dim_t element_bytes);  // Null for a size that no type has.
};

// Fills the coefficients, and writes the outputs that were asked for. It may change the sums:
// `from_moments` leaves the mean as `center + first`, and the variance in `second`. It returns
// whether the forward kernels must weigh src.
using CoefficientKernel = bool (*)(const ChannelVectors &, const Indices &, const Sums &,
                                   const CoefficientArrays &);

// Arithmetic on channels. Those that take Indices take at most channel_batch.
// Consecutive channels of some groups. Groups and channels are counted from the first of each.
struct Members {
    dim_t count;
    dim_t size;     // Of a whole group.
    dim_t skipped;  // The channels of the first group that come before these.
    const void *scale;
};

// All but the first take at most channel_batch members.
struct GroupKernels {
    // Gives whole groups the sums of their members, which have `count` elements each.
    void (*pool_moments)(const Members &, const Sums &, double count, const Sums &pooled);
    // Adds the members' sums, each times its scale, to those of their groups.
    void (*pool_gradients)(const Members &, const Sums &, const Sums &pooled);
    // These give each member its group's coefficients, with its own scale and shift. The first
    // returns what a CoefficientKernel does.
    bool (*share_forward)(const Members &, const CoefficientArrays &of_groups, const void *shift,
                          const CoefficientArrays &out);
    // It also multiplies `second_sums`, unless that is null, by the inverse standard deviation.
    void (*share_backward)(const Members &, const CoefficientArrays &of_groups, bool frozen,
                           double *second_sums, const CoefficientArrays &out);
};

struct ChannelKernels {
    // Moves each center to the mean of the `count` elements summed so far.
    void (*recenter)(const Sums &, dim_t channels, double count);
    // Does so only where the mean is far from a center of zero, and returns whether any was. If so
    // it empties all sums.
    bool (*center_far_channels)(const Sums &, dim_t channels, double count);
    // Adds sums over another `count` elements, about other centers, to those over `counted`. Each
    // center moves towards the other by the share of the new elements.
    void (*merge)(const Sums &total, const Sums &part, dim_t channels, double counted,
                  double count);
    // Whether summing in f32 may have spoiled a channel, by overflow, by a second sum below
    // `floor`, or by faint gradients. `gradients` counts those, and is 0 in a forward pass.
    bool (*any_out_of_range)(const Sums &, dim_t channels, double floor, double gradients);
    bool (*any_variance_is_lost)(const ChannelVectors &, const Indices &, double smallest);
    // Adds the sum of each column of a tile to that of its channel.
    void (*add_columns)(const Tile &, const double *by_column, double *by_channel);
    // Converts an optional input to Real.
    void (*read)(Array from, const Indices &, double otherwise, void *values);
    void (*write)(const void *values, Array to, const Indices &);
    // The sums are diff_shift and diff_scale.
    void (*write_parameter_gradients)(const ChannelVectors &, const Indices &, const Sums &);
    void (*update_running_statistics)(const ChannelVectors &, const Indices &, const double *mean,
                                      const double *variance);

    CoefficientKernel from_moments;
    CoefficientKernel from_given_statistics;
    CoefficientKernel from_gradients;
    const GroupKernels &groups;
};

}  // namespace bnorm::impl::cpu
