// The arguments of the kernels, compiled both as C++ and as OpenCL C. Fields are ordered by size,
// so that every compiler lays them out alike.
//
// Kernels compute in `real`, which is f64 in a program built with WIDE. The host knows the structs
// that hold it at their narrow size, which that doubles.
#ifndef BNORM_GPU_LAUNCH_H
#define BNORM_GPU_LAUNCH_H

#ifdef __cplusplus
#include <cstdint>
namespace bnorm::impl::gpu {
using Long = int64_t;
using real = float;
#elif WIDE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef long Long;
typedef double real;
#else
typedef long Long;
typedef float real;
#endif

enum {
    max_axes = 12,
    loads_in_flight = 4,  // For each work-item and input.
};

// The values of bnorm_data_type_t, Problem::Kind and Activation::Kind.
enum { type_f16 = 1, type_bf16, type_f32, type_s32, type_s8, type_u8, type_f64 };
enum { kind_batch, kind_layer, kind_layer_parameters };
enum { activation_none, activation_relu, activation_leaky_relu, activation_clip };

// Where a launch gets its coefficients.
enum {
    phase_whole,    // From its own sums: each work-group owns its channels.
    phase_given,    // From the given statistics or summary.
    phase_partial,  // Nowhere: it sums a part of each channel into the scratchpad.
    phase_apply,    // From the scratchpad, where the merge left them.
};

// What becomes of MOMENTS or GRADIENT_SUMS.
enum { summary_unused, summary_written, summary_read };

// The sums over some of a channel's elements.
//
// Forward, with d = src * 2^-exponent - center, `first` is the sum of d and `second` that of d * d.
// Center and first together are the mean to twice the precision of f32, and the exponent gives
// them the range of f64. Backward, they are the sums of g and of g * normalized src.
struct Sums {
    real count;  // Only a weight, so its rounding above 2^24 does no harm.
    real center;
    real first;
    real second;
    int exponent;
};

// As in cpu/kernels/formulas.hpp.
struct Factors {
    real origin;
    real gain;
    real offset;
    real slope;
};

// A tensor as [outer][groups][positions][width], in elements; for the mask, in bits.
struct Placement {
    Long start;
    Long outer_stride;
    Long group_stride;
    Long type;
};

// A vector within its buffer.
struct Slot {
    Long first_byte;
    Long type;
};

// A work-item takes one vector at a time. A `unit` is the channels that one vector holds, and a
// `step` is one vector of a unit. Work-groups form a grid of tiles of units by parts of steps.
struct Launch {
    Long channels;
    Long padded_channels;
    Long count;  // Elements in each channel.
    Long units;
    Long units_per_group;
    Long steps;
    Long steps_per_run;  // Between two moves along `outer`.
    Long step_stride;
    Long tiles;
    Long steps_per_part;

    struct Placement src;
    struct Placement diff_dst;
    struct Placement result;
    struct Placement mask;

    struct Slot mean;
    struct Slot variance;
    struct Slot inv_std;
    struct Slot scale;
    struct Slot shift;
    struct Slot diff_scale;
    struct Slot diff_shift;
    struct Slot running_mean;
    struct Slot running_variance;
    struct Slot summary;
    Long partial_sums;  // In bytes of the scratchpad, as is the next.
    Long factors;

    // The bits of a `real` each.
    Long epsilon;
    Long slope;
    Long low;
    Long high;
    Long limit;
    Long batch_weight;
    Long running_limit;

    int phase;
    int applies;
    int columns;  // Units in a tile. The other work-items of a group are its rows.
    int rows_are_adjacent;
    int channels_are_scattered;  // In the vectors.
    int summary_use;
    int frozen;
    int about_zero;
    int one_step;
    int unbiased;
    int activation;
    int unused;
};

// As AxisLayout.
struct Axis {
    Long stride;
    int block;
    int inner_stride;
};

// One of the axes that a channel's or a position's number runs through.
struct NumberedAxis {
    Long size;
    struct Axis src;
    struct Axis diff_dst;
    struct Axis result;
    struct Axis mask;
    struct Axis vectors;
};

// Innermost first.
struct NumberedAxes {
    Long rank;
    struct NumberedAxis axes[max_axes];
};

// Any layouts. This is too large for an argument, so it has a buffer.
struct Layouts {
    struct NumberedAxes channels;
    struct NumberedAxes positions;
};

// Innermost first.
struct CopiedAxis {
    Long size;
    Long padded_size;  // In the destination.
    struct Axis from;
    struct Axis to;
};

struct Copy {
    struct CopiedAxis axes[max_axes];
    Long elements;  // With padding.
    Long from_start;
    Long to_start;
    int rank;
    int from_type;
    int to_type;
    int element_bytes;  // Of the destination.
};

#ifdef __cplusplus
}  // namespace bnorm::impl::gpu
#endif

#endif
