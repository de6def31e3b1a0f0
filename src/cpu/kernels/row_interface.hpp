// What the row driver and its kernels pass each other. Like interface.hpp, it is plain data.
//
// A row is a channel whose positions are contiguous. These kernels take a batch of rows that stays
// in the core's cache, and compute in f32 alone.
#pragma once

#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

// Up to this length, sums in f32 keep the error bounds.
constexpr dim_t max_row_length = 8192;

// The most rows of a batch, and the most values that its sums need room for.
constexpr dim_t max_batch_rows = 512;
constexpr dim_t max_batch_room = 2048;

// The most bytes of one tensor in a batch that is copied.
constexpr dim_t max_copied_batch_bytes = 32768;

// Rows of one tensor, `stride` elements apart. A tensor that plays no part has null and 0.
struct Rows {
    void *data;
    dim_t stride;
    dim_t ahead;  // From an element to one that is worth prefetching meanwhile.
};

// Shorter rows are transposed. In such a copy, each position has whole packs of rows.
constexpr dim_t min_wide_row_length = 16;
static constexpr dim_t transposed_stride(dim_t rows) { return round_up(rows, max_lanes); }

struct RowBatch {
    dim_t rows;
    dim_t length;
    Rows src;
    Rows diff_dst;
    Rows result;
    Rows extra;  // For `add`, or for the result of a backward pass. Only the wide kernels take one.
    Rows following;  // For `forward_and_sum`: the src of the next batch, which has as many rows.
    // In the order that `arrange` gives. The shift may be null.
    const float *scale;
    const float *shift;
    bnorm_data_type_t rounding;  // Of the normalized values: bf16, f16 or undef.
    const Formula *activation;
    bool about_zero;
    dim_t first_value;  // The index of the first row in RowValues.
    Reach reach;
    // Each has a vector for each wide row.
    float *room[2];
};

// The values of each row of a batch. They are in one struct, so that one register finds them all.
template <dim_t size>
struct RowValuesFor {
    float half_center[size];
    float first[size];  // The sums, as in Terms. Those of gradients take half of d.
    float second[size];
    float mean[size];
    float variance[size];
    float inv_std[size];
    Coefficients<float[size]> coefficients;
    int32_t is_out_of_range[size];
};

// With room for a pack more, and out of each other's cache sets.
using RowValues = RowValuesFor<max_batch_rows + max_lanes + 16>;

// What is known of a forward pass's rows before an execution, for those that go one by one.
struct LoneRowForm {
    dim_t length;
    dim_t src_stride;
    dim_t result_stride;
    float per_element;  // One over the length.
    float epsilon;
    bnorm_data_type_t rounding;
    bool about_zero;
    bool may_center;
    bool adds_one;
    bool parameters_are_like_data;  // Or else they are f32.
};

// All but the first two may be null.
struct LoneRowData {
    void *src;
    void *result;
    const void *scale;
    const void *shift;
    float *mean;
    float *variance;
    float *inv_std;
    dim_t rows;
};

// Returns how many rows it has done. It stops at one that needs more than a sum about zero in f32.
using LoneRowKernel = dim_t (*)(const LoneRowForm &, const LoneRowData &);

using RowKernel = void (*)(const RowBatch &, RowValues &);

struct RowKernels {
    // Sets `half_center` to half the mean of src, which is finite exactly if all its values are.
    RowKernel average;
    RowKernel sum_deviations;
    RowKernel sum_squares;  // About zero, and only into `second`.
    RowKernel sum_gradients;
    // Adds the batch's terms to diff_shift and diff_scale, which have room for a pack more.
    void (*sum_parameters)(const RowBatch &, const RowValues &, double *shift, double *scale);
    RowKernel forward;
    RowKernel backward;
    RowKernel measure;  // Sets the weight to the largest magnitude that `forward` would weigh.
    // Writes src + extra + shift, and sums that as `sum_deviations` would about zero.
    RowKernel add;
    // Does `forward` without rounding, and sums the following batch. A batch about zero must have
    // no shift. It may be null.
    RowKernel forward_and_sum;
    // Puts a value for each position into the order of the lanes, or is null if that is their own.
    void (*arrange)(const float *values, dim_t length, float *arranged);
    LoneRowKernel lone;  // All of `forward` for a few rows, with no buffer. It may be null.
};

// What a batch's sums showed.
struct RowFindings {
    bool has_far_center;    // It was moved to its mean, and the batch must be summed again.
    bool has_out_of_range;  // The results for such a row are right only if its data is not finite.
};

struct RowOptions {
    float length;
    float epsilon;
    bool about_zero;
    bool has_inv_std;  // Backward: it is given, in place of the variance.
};

// Arithmetic on the values of each row.
struct RowMath {
    RowFindings (*from_moments)(const RowOptions &, RowValues &, dim_t rows, bool moves_centers);
    // Gives the forward coefficients, with zeros up to a whole pack. The next makes them backward.
    void (*from_statistics)(const RowOptions &, RowValues &, dim_t rows);
    RowFindings (*from_gradients)(const RowOptions &, RowValues &, dim_t rows);
};

struct RowTables {
    ByType<RowKernels> wide;
    RowKernels transposed;
    ByType<RowKernels> to_f32;            // Wide and forward.
    const ByType<RowKernel> &activating;  // In the place of the wide `forward`, without rounding.
    // The same for an 8-bit type that has a sign, or else null. They multiply each row by its
    // weight.
    const ByType<RowKernels> *(*to_bytes)(bnorm_data_type_t);
    dim_t vector_lanes;
    const RowMath &math;
};

}  // namespace bnorm::impl::cpu
