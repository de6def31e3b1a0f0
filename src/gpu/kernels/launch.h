// The arguments of the kernels, compiled both as C++ and as OpenCL C. Fields are ordered by size,
// so that every compiler lays them out alike.
#ifndef BNORM_GPU_LAUNCH_H
#define BNORM_GPU_LAUNCH_H

#ifdef __cplusplus
#include <cstdint>
namespace bnorm::impl::gpu {
using Long = int64_t;
#else
typedef long Long;
#endif

enum {
    max_axes = 12,
    max_blocks = 2,
    loads_in_flight = 4,  // For each work-item and input.
};

// The values of bnorm_data_type_t.
enum { type_f16 = 1, type_bf16 = 2, type_f32 = 3, type_s32 = 4, type_s8 = 5, type_u8 = 6 };

// Where a launch gets its coefficients, and what it does with them.
enum {
    phase_whole,    // Sum, find the coefficients, apply: each work-group owns its channels.
    phase_given,    // Find the coefficients from the given statistics, and apply.
    phase_partial,  // Sum a part of each channel into the scratchpad.
    phase_apply,    // Apply the coefficients that the merge left in the scratchpad.
};

enum { activation_none, activation_relu, activation_leaky_relu };

// The sums over some of a channel's elements.
//
// Forward, with d = src * 2^-exponent - center, `first` is the sum of d and `second` that of d * d.
// Center and first together are the mean to twice the precision of f32, and the exponent gives
// them the range of f64. Backward, they are the sums of g and of g * normalized src.
struct Sums {
    float count;  // Only a weight, so its rounding above 2^24 does no harm.
    float center;
    float first;
    float second;
    int exponent;
};

// As in cpu/kernels/formulas.hpp.
struct Factors {
    float origin;
    float gain;
    float offset;
    float slope;
};

// A tensor as [outer][groups][positions][width], in elements; for the mask, in bits.
struct Placement {
    Long start;
    Long outer_stride;
    Long group_stride;
};

// A work-item takes one vector at a time. A `unit` is the channels that one vector holds, and a
// `step` is one vector of a unit. Work-groups form a grid of tiles of units by parts of steps.
struct Launch {
    Long channels;
    Long padded_channels;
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

    // The first elements of the other buffers.
    Long mean;
    Long variance;
    Long scale;
    Long shift;
    Long diff_scale;
    Long diff_shift;
    Long partial_sums;  // In floats, as is the next.
    Long factors;

    int phase;
    int columns;  // Units in a tile. The other work-items of a group are its rows.
    int rows_are_adjacent;
    int frozen;
    int activation;
    float slope;
    float epsilon;
    float count;  // Elements in each channel.
};

// Any layout. Unused blocks have the axis -1.
struct Layout {
    Long strides[max_axes];
    int block_axes[max_blocks];
    int block_sizes[max_blocks];
    int block_strides[max_blocks];
    Long type;
};

// The axes that a linear index runs through, innermost first.
struct Axes {
    Long sizes[max_axes];
    Long count;
};

// In each layout, the channel axis comes after those of `axes`.
struct Layouts {
    struct Axes axes;
    struct Layout src;
    struct Layout diff_dst;
    struct Layout result;
    struct Layout mask;
};

struct Copy {
    struct Axes padded;  // Of the destination.
    Long sizes[max_axes];
    Long elements;  // With padding.
    Long from_start;
    Long to_start;
    Long element_bytes;  // Of the destination.
    struct Layout from;
    struct Layout to;
};

#ifdef __cplusplus
}  // namespace bnorm::impl::gpu
#endif

#endif
