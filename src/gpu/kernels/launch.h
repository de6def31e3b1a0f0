// The arguments of the kernels, compiled both as C++ and as OpenCL C. Fields are ordered by size,
// so that every compiler lays them out alike.
//
// Kernels compute in `real`, which is f64 if WIDE is 1. Only their programs define that.
#ifndef BNORM_GPU_LAUNCH_H
#define BNORM_GPU_LAUNCH_H

#ifdef WIDE
typedef long Long;
typedef uint Uint;
#else
#include <cstdint>

#include <common/norm/step_kinds.h>
namespace bnorm::impl::gpu {
using Long = int64_t;
using Uint = uint32_t;
#endif

enum { max_axes = 12 };

// The values of bnorm_data_type_t.
enum { type_none, type_f16, type_bf16, type_f32, type_s32, type_s8, type_u8, type_f64 };
enum { type_e5m2 = 9, type_e4m3 };

// FORM: a normalization whose scale and shift follow the channels or the positions, or the sums
// across the channels that give the gradients of the latter. Channels may share their statistics.
enum { form_by_channel, form_by_position, form_parameter_sums };

// VIEW: how a program finds the elements of a tensor.
enum {
    view_tile,     // As [outer][runs][positions][width].
    view_flat,     // As rows of whole packs, in which a channel has several columns.
    view_strided,  // One by one, through `Layouts`.
};

// What becomes of MOMENTS or GRADIENT_SUMS.
enum { summary_unused, summary_written, summary_read };

// In `real`s: those of `Coefficients`, which also have room for `Sums`, and those of `Sums` that
// precede its exponent.
enum { coefficient_fields = 7, moment_fields = 4, gradient_fields = 2 };

// The lists of a chain. The first blanks the lanes that the mask leaves out, and the last stores
// what the steps `before` gave.
enum { list_mask, list_before, list_after, list_store };

// How the lanes of a pack lie in an operand: anywhere, evenly spaced, side by side and aligned, or
// all on the one element that their channel has.
enum { access_any, access_strided, access_packed, access_by_channel };

// Everything that a kernel would test. A specialized program has these as constants.
struct Options {
    // The type of each operand, or none.
    int src;
    int diff_dst;
    int result;
    int mean;
    int variance;
    int inv_std;
    int scale;
    int shift;
    int gradients;  // Of scale and shift.
    int running;

    int normalized_rounding;  // A type too.
    int adds_one;
    int quantizes;
    int has_extra;
    int has_workspace;
    int activation;  // The kind of the one that kernels do in registers, or take the slope of.
    int lists;       // A bit for each list of the chain that has steps.
    int frozen;
    int about_zero;
    int one_step;
    int summary_use;

    int strides_agree;           // Those of src serve every tensor.
    int channels_are_scattered;  // In the vectors.
    int row_items;               // The work-items that share a row.
    int rows_are_full;           // None of them has a pack too many.
    int rows_are_scattered;      // `Layouts` says where each starts.
    int has_one_outer;
    int has_groups;
};

// Divides numbers below 2^31 as (mul_hi(number, multiplier) + number) >> shift.
struct Divisor {
    Uint value;
    Uint multiplier;
    Uint shift;
};

// A work-item takes one pack at a time. A `unit` is the channels that one pack holds, and a `stop`
// is one pack of a unit. A unit's stops are [outers][inners], and a `part` is a rectangle of them.
// Each work-group has one part of one `tile` of units, and its work-items are rows by columns.
struct Tiling {
    Long units;
    Long outers;
    Long inners;
    struct Divisor tiles;
    struct Divisor parts_per_run;
    struct Divisor part_inners;
    struct Divisor adjacent;  // The rows if those are adjacent work-items, and else the columns.
    int part_outers;
    int columns;
    int rows;  // A power of two.
    int rows_are_adjacent;
};

// In elements; for the workspace, in bits.
struct Placement {
    Long start;
    Long outer_stride;
    Long run_stride;
};

// A flat row is [copies][runs][positions][width]. Only the last row may be shorter.
struct FlatRow {
    struct Divisor width;
    struct Divisor run_length;
    struct Divisor runs;
    struct Divisor columns_per_channel;
    int last_columns;
    int unused;
};

// The first byte of each within its buffer.
struct VectorStarts {
    Long mean;
    Long variance;
    Long inv_std;
    Long scale;
    Long shift;
    Long diff_scale;
    Long diff_shift;
    Long running_mean;
    Long running_variance;
    Long summary;
    Long quantized_by;
};

struct Launch {
    struct Options options;
    struct Tiling tiling;
    struct FlatRow flat;
    struct Placement src;
    struct Placement diff_dst;
    struct Placement result;
    struct Placement workspace;
    struct VectorStarts starts;

    Long channels;
    Long count;           // Elements in each channel.
    Long workspace_bits;  // With padding.
    Long group_size;
    Long sample_channels;

    // In bytes of the scratchpad. Each part has a plane for each field of its sums.
    Long coefficients;
    Long group_statistics;
    Long partial_sums;
    Long part_bytes;
    Long plane_columns;

    // The bits of a `real` each.
    Long epsilon;
    Long share;  // One over the elements that share their statistics.
    Long alpha;
    Long beta;
    Long limit;
    Long batch_weight;
    Long running_limit;
    Long smallest_variance;

    struct Divisor units_per_run;
    struct Divisor parts;
    struct Quantization quantization;
    int stop_stride;
    int vectors_are_aligned;  // Those that follow the positions can be read in packs.
    int unbiased;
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
    struct Axis workspace;
    struct Axis vectors;
};

// Innermost first.
struct NumberedAxes {
    Long rank;
    struct NumberedAxis axes[max_axes];
};

// How an operand follows the numbers of the channels, or of the positions. Innermost first.
struct OperandAxes {
    Long sizes[max_axes];
    struct Axis axes[max_axes];
    // With two axes: what an offset gains each time that the inner one starts again, and its size.
    Long carry;
    struct Divisor inner_size;
    int rank;
};

// Any layouts. This is too large for an argument, so it has a buffer.
struct Layouts {
    struct NumberedAxes channels;
    struct NumberedAxes positions;
};

struct ChainStep {
    struct OperandAxes channels;
    struct OperandAxes positions;
    Long alpha;
    Long beta;
    int kind;
    int type;     // Of its operand, or to round to.
    int operand;  // Its place among the kernel's.
    int list;
};

struct OperandStarts {
    Long bytes[max_step_operands];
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

#ifndef WIDE
}  // namespace bnorm::impl::gpu
#endif

#endif
