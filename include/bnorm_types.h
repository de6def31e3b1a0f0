/// @file
/// Types and constants of the C API.
///
/// Every name that oneDNN 3.x also has keeps oneDNN's numeric value and struct layout. The others
/// have values far from oneDNN's, and their comments start with "Ours".
///
/// An enumerator that ends in `_max` and is 0x7fff only fixes the range of its type.

#ifndef BNORM_TYPES_H
#define BNORM_TYPES_H

// This is C, whatever includes it.
// NOLINTBEGIN(modernize-use-using, modernize-deprecated-headers)

#include <stddef.h>
#include <stdint.h>

#include "bnorm_config.h"
#include "bnorm_version.h"

/// The outcome of a call. After a failure, bnorm_get_last_error() has the reason.
typedef enum {
    bnorm_success = 0,            ///< The call did all that was asked.
    bnorm_out_of_memory = 1,      ///< An allocation failed. The call can be repeated.
    bnorm_invalid_arguments = 2,  ///< The request is wrong.
    bnorm_unimplemented = 3,      ///< The request makes sense, but nothing here serves it.
    bnorm_last_impl_reached = 4,  ///< bnorm_primitive_desc_next_impl() has no further candidate.
    bnorm_runtime_error = 5,      ///< The system or a device failed.
    bnorm_not_required = 6,       ///< Never returned by bnorm.
} bnorm_status_t;

/// The type of a tensor's elements.
typedef enum {
    bnorm_data_type_undef = 0,  ///< That of the zero descriptor. As an option, the default.
    bnorm_f16 = 1,              ///< IEEE 754 binary16.
    bnorm_bf16 = 2,             ///< The upper half of a binary32.
    bnorm_f32 = 3,              ///< IEEE 754 binary32.
    bnorm_s32 = 4,              ///< An `int32_t`.
    bnorm_s8 = 5,               ///< An `int8_t`.
    bnorm_u8 = 6,               ///< A `uint8_t`.
    bnorm_f64 = 7,              ///< IEEE 754 binary64.
    bnorm_f8_e5m2 = 9,          ///< Up to 57,344, with infinities. A result saturates instead.
    bnorm_f8_e4m3 = 10,         ///< Up to 448, with no infinity. A result saturates.
    bnorm_data_type_max = 0x7fff,
} bnorm_data_type_t;

/// The highest rank of a tensor.
#define BNORM_MAX_NDIMS 12

/// A size, stride or offset, counted in elements.
typedef int64_t bnorm_dim_t;

/// One value for each axis. Functions read only as many as the tensor has axes.
typedef bnorm_dim_t bnorm_dims_t[BNORM_MAX_NDIMS];

/// A size or stride that is not known yet. A reorder takes it anywhere. A forward normalization
/// takes it as its number of samples: the leading axes of layer normalization, and axis 0 of group
/// normalization and of batch normalization with #bnorm_use_global_stats.
#define BNORM_RUNTIME_DIM_VAL INT64_MIN

/// The size in bytes of a descriptor that holds #BNORM_RUNTIME_DIM_VAL.
#define BNORM_RUNTIME_SIZE_VAL ((size_t)BNORM_RUNTIME_DIM_VAL)

/// How a memory descriptor places its elements.
typedef enum {
    bnorm_format_kind_undef = 0,   ///< The zero descriptor, which stands for an absent tensor.
    bnorm_format_kind_any = 1,     ///< The primitive will choose.
    bnorm_blocked = 2,             ///< Strides, with or without inner blocks.
    bnorm_format_kind_opaque = 3,  ///< Never produced by bnorm.
    bnorm_format_kind_max = 0x7fff,
} bnorm_format_kind_t;

/// Names of dense layouts.
///
/// Letters are the logical axes (`a` is the first), from outermost to innermost in memory. A
/// capital marks an axis that is cut into blocks, and the suffix gives the block: `aBcd16b` keeps
/// 16 neighbours along axis `b` together, padding the last block with zeros. The aliases at the
/// end spell the same layouts with n (batch), c (channels), d, h, w (space) and t (time).
typedef enum {
    bnorm_format_tag_undef = 0,  ///< Gives the zero descriptor.
    bnorm_format_tag_any = 1,    ///< Leaves the layout to the primitive.

    bnorm_a = 2,
    bnorm_ab = 3,
    bnorm_abc = 4,
    bnorm_abcd = 5,
    bnorm_abcde = 6,
    bnorm_abcdef = 7,
    bnorm_abcdefg = 8,
    bnorm_abcdefgh = 9,
    bnorm_abcdefghi = 10,
    bnorm_abcdefghij = 11,
    bnorm_abcdefghijk = 12,
    bnorm_abcdefghijkl = 13,
    bnorm_ba = 14,
    bnorm_acb = 15,
    bnorm_bac = 16,
    bnorm_bca = 17,
    bnorm_cab = 18,
    bnorm_cba = 19,
    bnorm_abdc = 20,
    bnorm_acbd = 21,
    bnorm_acdb = 22,
    bnorm_adbc = 23,
    bnorm_adcb = 24,
    bnorm_bacd = 25,
    bnorm_bcda = 26,
    bnorm_cdab = 27,
    bnorm_cdba = 28,
    bnorm_dcab = 29,
    bnorm_abced = 30,
    bnorm_abdec = 31,
    bnorm_acbde = 32,
    bnorm_acdeb = 33,
    bnorm_adecb = 34,
    bnorm_bacde = 35,
    bnorm_bcdea = 36,
    bnorm_cdeab = 37,
    bnorm_cdeba = 38,
    bnorm_decab = 39,
    bnorm_abcdfe = 40,
    bnorm_abdefc = 41,
    bnorm_abdfce = 42,
    bnorm_acbdef = 43,
    bnorm_adefcb = 44,
    bnorm_defcab = 45,

    bnorm_aBc4b = 60,
    bnorm_aBc8b = 69,
    bnorm_aBc16b = 56,
    bnorm_aBc32b = 59,
    bnorm_aBcd4b = 84,
    bnorm_aBcd8b = 102,
    bnorm_aBcd16b = 78,
    bnorm_aBcd32b = 83,
    bnorm_aBcde4b = 128,
    bnorm_aBcde8b = 142,
    bnorm_aBcde16b = 121,
    bnorm_aBcde32b = 127,
    bnorm_ABc16a16b = 53,
    bnorm_ABcd16a16b = 75,
    bnorm_ABcde16a16b = 116,

    bnorm_x = bnorm_a,
    bnorm_nc = bnorm_ab,
    bnorm_cn = bnorm_ba,
    bnorm_tn = bnorm_ab,
    bnorm_nt = bnorm_ba,
    bnorm_ncw = bnorm_abc,
    bnorm_nwc = bnorm_acb,
    bnorm_tnc = bnorm_abc,
    bnorm_ntc = bnorm_bac,
    bnorm_nchw = bnorm_abcd,
    bnorm_nhwc = bnorm_acdb,
    bnorm_chwn = bnorm_bcda,
    bnorm_ldnc = bnorm_abcd,
    bnorm_ncdhw = bnorm_abcde,
    bnorm_ndhwc = bnorm_acdeb,
    bnorm_nCw4c = bnorm_aBc4b,
    bnorm_nCw8c = bnorm_aBc8b,
    bnorm_nCw16c = bnorm_aBc16b,
    bnorm_nCw32c = bnorm_aBc32b,
    bnorm_nChw4c = bnorm_aBcd4b,
    bnorm_nChw8c = bnorm_aBcd8b,
    bnorm_nChw16c = bnorm_aBcd16b,
    bnorm_nChw32c = bnorm_aBcd32b,
    bnorm_nCdhw4c = bnorm_aBcde4b,
    bnorm_nCdhw8c = bnorm_aBcde8b,
    bnorm_nCdhw16c = bnorm_aBcde16b,
    bnorm_nCdhw32c = bnorm_aBcde32b,
    bnorm_NCw16n16c = bnorm_ABc16a16b,
    bnorm_NChw16n16c = bnorm_ABcd16a16b,
    bnorm_NCdhw16n16c = bnorm_ABcde16a16b,

    bnorm_format_tag_max = 0x7fff,
} bnorm_format_tag_t;

/// The kind of device behind an engine.
typedef enum {
    bnorm_any_engine = 0,  ///< No engine has this kind, and none can be opened with it.
    bnorm_cpu = 1,         ///< The host's cores.
    bnorm_gpu = 2,         ///< An OpenCL device.
} bnorm_engine_kind_t;

/// How a stream may order its work. On a CPU every call finishes before it returns.
typedef enum {
    bnorm_stream_in_order = 0x1U,      ///< Each execution starts after the one before it.
    bnorm_stream_out_of_order = 0x2U,  ///< On a GPU, executions may overlap.
    /// Ours, for a CPU engine. Executions run on the thread that calls them, and wake no other.
    bnorm_stream_calling_thread = 0x4000U,
    bnorm_stream_default_flags = bnorm_stream_in_order,
    bnorm_stream_flags_max = 0x7fff,
} bnorm_stream_flags_t;

/// Which pass a primitive computes.
typedef enum {
    bnorm_prop_kind_undef = 0,     ///< No pass, as for a reorder.
    bnorm_forward_training = 64,   ///< Also writes what the backward pass needs.
    bnorm_forward_inference = 96,  ///< Writes no statistics and no workspace.
    bnorm_forward = bnorm_forward_training,
    bnorm_backward = 128,          ///< Writes each gradient that it is given a memory for.
    bnorm_backward_data = 160,     ///< The same as #bnorm_backward.
    bnorm_backward_weights = 192,  ///< Not taken by any primitive here.
    bnorm_backward_bias = 193,     ///< Not taken by any primitive here.
} bnorm_prop_kind_t;

/// Kinds of primitive and of post-op.
typedef enum {
    bnorm_undefined_primitive = 0,   ///< Stands for a post-op that is not there.
    bnorm_reorder = 1,               ///< A copy between layouts and types.
    bnorm_sum = 4,                   ///< As a post-op only.
    bnorm_eltwise = 7,               ///< As a post-op only.
    bnorm_batch_normalization = 9,   ///< Statistics for each channel.
    bnorm_binary = 13,               ///< As a post-op only.
    bnorm_prelu = 18,                ///< As a post-op only.
    bnorm_layer_normalization = 20,  ///< Statistics for each row. It includes RMS normalization.
    bnorm_group_normalization = 21,  ///< Statistics for each group of a sample's channels.
    bnorm_moments_merge = 0x4000,    ///< Ours. Joins the statistics of a batch's shards.
    bnorm_folding = 0x4001,          ///< Ours. Moves a batch normalization into weights.
    bnorm_primitive_kind_max = 0x7fff,
} bnorm_primitive_kind_t;

/// Post-op algorithms. `x` is the value so far, and `logistic(x)` is `1 / (1 + exp(-x))`.
typedef enum {
    bnorm_alg_kind_undef = 0,          ///< No post-op takes it.
    bnorm_eltwise_relu = 0x20,         ///< `x > 0 ? x : alpha * x`
    bnorm_eltwise_tanh = 0x21,         ///< `tanh(x)`
    bnorm_eltwise_elu = 0x22,          ///< `x > 0 ? x : alpha * (exp(x) - 1)`
    bnorm_eltwise_square = 0x23,       ///< `x * x`
    bnorm_eltwise_abs = 0x24,          ///< `fabs(x)`
    bnorm_eltwise_sqrt = 0x25,         ///< `sqrt(x)`
    bnorm_eltwise_linear = 0x26,       ///< `alpha * x + beta`
    bnorm_eltwise_soft_relu = 0x27,    ///< `log(1 + exp(alpha * x)) / alpha`
    bnorm_eltwise_hardsigmoid = 0x28,  ///< `alpha * x + beta`, clipped to [0, 1].
    bnorm_eltwise_logistic = 0x29,     ///< `logistic(x)`
    bnorm_eltwise_exp = 0x2a,          ///< `exp(x)`
    bnorm_eltwise_gelu_tanh = 0x2b,    ///< GELU's approximation by tanh.
    bnorm_eltwise_swish = 0x2c,        ///< `x * logistic(alpha * x)`. SiLU has an alpha of 1.
    bnorm_eltwise_log = 0x2d,          ///< The natural logarithm.
    bnorm_eltwise_clip = 0x2e,      ///< To [alpha, beta]. A gradient passes if `alpha < x <= beta`.
    bnorm_eltwise_clip_v2 = 0x2f,   ///< The same, but a gradient passes if `alpha < x < beta`.
    bnorm_eltwise_pow = 0x30,       ///< `alpha * pow(x, beta)`
    bnorm_eltwise_gelu_erf = 0x31,  ///< `x * (1 + erf(x / sqrt(2))) / 2`
    bnorm_eltwise_round = 0x32,     ///< To the nearest integer, and ties to the even one.
    bnorm_eltwise_mish = 0x33,      ///< `x * tanh(log(1 + exp(x)))`
    bnorm_eltwise_hardswish = 0x34,  ///< `x` times hardsigmoid. PyTorch's has 1/6 and 1/2.

    // As post-ops, these are the same as their namesakes.
    bnorm_eltwise_relu_use_dst_for_bwd = 0x100,
    bnorm_eltwise_tanh_use_dst_for_bwd = 0x101,
    bnorm_eltwise_elu_use_dst_for_bwd = 0x102,
    bnorm_eltwise_sqrt_use_dst_for_bwd = 0x103,
    bnorm_eltwise_logistic_use_dst_for_bwd = 0x104,
    bnorm_eltwise_exp_use_dst_for_bwd = 0x105,
    bnorm_eltwise_clip_v2_use_dst_for_bwd = 0x106,

    bnorm_binary_add = 0x1fff0,     ///< `x + src1`
    bnorm_binary_mul = 0x1fff1,     ///< `x * src1`
    bnorm_binary_max = 0x1fff2,     ///< The larger of `x` and `src1`, or NaN if either is.
    bnorm_binary_min = 0x1fff3,     ///< The smaller of `x` and `src1`, or NaN if either is.
    bnorm_binary_div = 0x1fff4,     ///< `x / src1`
    bnorm_binary_sub = 0x1fff5,     ///< `x - src1`
    bnorm_binary_ge = 0x1fff6,      ///< `x >= src1 ? 1 : 0`
    bnorm_binary_gt = 0x1fff7,      ///< `x > src1 ? 1 : 0`
    bnorm_binary_le = 0x1fff8,      ///< `x <= src1 ? 1 : 0`
    bnorm_binary_lt = 0x1fff9,      ///< `x < src1 ? 1 : 0`
    bnorm_binary_eq = 0x1fffa,      ///< `x == src1 ? 1 : 0`
    bnorm_binary_ne = 0x1fffb,      ///< `x != src1 ? 1 : 0`
    bnorm_binary_select = 0x1fffc,  ///< `src2 != 0 ? x : src1`
} bnorm_alg_kind_t;

/// Options of a normalization, to be combined with `|`.
typedef enum {
    /// Find the statistics from the data, and only normalize.
    bnorm_normalization_flags_none = 0x0U,
    /// Mean and variance are inputs, and the backward pass treats them as constants.
    bnorm_use_global_stats = 0x1U,
    /// Multiply by #BNORM_ARG_SCALE.
    bnorm_use_scale = 0x2U,
    /// Add #BNORM_ARG_SHIFT.
    bnorm_use_shift = 0x4U,
    /// Finish with ReLU. Training records its mask in #BNORM_ARG_WORKSPACE.
    bnorm_fuse_norm_relu = 0x8U,
    /// Add #BNORM_ARG_SRC_1, then do as #bnorm_fuse_norm_relu does.
    bnorm_fuse_norm_add_relu = 0x10U,
    /// Layer normalization only: take the mean as 0, so that the variance is the mean of squares.
    bnorm_rms_norm = 0x20U,

    /// Ours. Add #BNORM_ARG_SRC_1 before the post-op, if there is one.
    bnorm_fuse_norm_add = 0x10000U,
    /// Ours. #BNORM_ARG_INV_STD takes the place of the variance, which training can still write.
    bnorm_use_inv_std = 0x20000U,
    /// Ours. Training moves #BNORM_ARG_RUNNING_MEAN and #BNORM_ARG_RUNNING_VARIANCE towards the
    /// batch's statistics, by #BNORM_ARG_BATCH_WEIGHT.
    bnorm_update_running_stats = 0x40000U,
    /// Ours. In that update the variance of M values is multiplied by `M / max(M - 1, 1)`.
    bnorm_unbiased_running_variance = 0x80000U,
    /// Ours. That update skips a channel if it would make either of its values infinite or NaN.
    bnorm_keep_running_stats_finite = 0x100000U,
    /// Ours. Layer normalization only: multiply by `1 + scale`, which is added in f32.
    bnorm_add_one_to_scale = 0x200000U,
    /// Ours. Normalize the sum of src and its residual without rounding it to the sum's type.
    bnorm_use_unrounded_sum = 0x400000U,
} bnorm_normalization_flags_t;

/// Ours. The part of a batch normalization that a primitive runs. When a batch is spread over
/// several processes, they exchange a few values for each channel between the two parts.
typedef enum {
    bnorm_phase_all = 0,  ///< The default.
    /// Sum one shard. Forward writes #BNORM_ARG_MOMENTS, and backward #BNORM_ARG_GRADIENT_SUMS.
    bnorm_phase_reduce = 0x4000,
    /// Do the rest, reading that argument for the whole batch.
    bnorm_phase_apply = 0x4001,
} bnorm_phase_t;

/// Ours. How a layer normalization finds the variance.
typedef enum {
    /// The default: from the deviations from the mean, which is accurate on any data.
    bnorm_variance_two_step = 0,
    /// The mean of squares less the square of the mean, or 0 if that is negative. It saves a little
    /// time, and loses accuracy as the mean outgrows the standard deviation.
    bnorm_variance_one_step = 0x4000,
} bnorm_variance_mode_t;

/// Who provides a primitive's temporary memory.
typedef enum {
    /// The primitive allocates it at creation.
    bnorm_scratchpad_mode_library = 0,
    /// The caller passes it as #BNORM_ARG_SCRATCHPAD at each execution.
    bnorm_scratchpad_mode_user = 1,
} bnorm_scratchpad_mode_t;

/// Permission to compute in a narrower type. bnorm records it and never uses it.
typedef enum {
    bnorm_fpmath_mode_strict = 0,  ///< None, which is the default.
    bnorm_fpmath_mode_bf16 = 1,    ///< bf16 may stand in for f32.
    bnorm_fpmath_mode_f16 = 2,     ///< f16 may stand in for f32.
    bnorm_fpmath_mode_any = 3,     ///< Any narrower float type may stand in for f32.
    bnorm_fpmath_mode_tf32 = 4,    ///< f32 may be cut to the digits of f16.
} bnorm_fpmath_mode_t;

/// Permission to sum in another type. bnorm takes the first three, which change no result.
typedef enum {
    bnorm_accumulation_mode_strict = 0,   ///< None, which is the default.
    bnorm_accumulation_mode_relaxed = 1,  ///< Partial sums may be narrower.
    bnorm_accumulation_mode_any = 2,      ///< The library may choose.
    bnorm_accumulation_mode_s32 = 3,      ///< Sums in s32, which every primitive refuses.
    bnorm_accumulation_mode_f32 = 4,      ///< Sums in f32, which every primitive refuses.
    bnorm_accumulation_mode_f16 = 5,      ///< Sums in f16, which every primitive refuses.
} bnorm_accumulation_mode_t;

/// How a result is rounded to its type. Every primitive refuses stochastic rounding.
typedef enum {
    bnorm_rounding_mode_environment = 0,  ///< The default: to nearest, in any mode of the thread.
    bnorm_rounding_mode_stochastic = 1,   ///< Up or down by chance.
} bnorm_rounding_mode_t;

/// Who finds the scales. Primitives take only static ones, which the caller gives; but see
/// bnorm_primitive_attr_set_row_scales().
typedef enum {
    bnorm_quantization_mode_undef = 0,        ///< No mode.
    bnorm_quantization_mode_static_sazp = 1,  ///< The caller gives scales and zero points.
    bnorm_quantization_mode_dynamic_mx = 2,   ///< The primitive would find powers of two.
    bnorm_quantization_mode_dynamic_fp = 3,   ///< The primitive would find any floats.
} bnorm_quantization_mode_t;

/// Questions for descriptors. Each comment gives the type that `result` must point to, which for
/// those that end in `_md` is a #const_bnorm_memory_desc_t. bnorm_memory_desc_query() answers
/// #bnorm_query_strides and those from #bnorm_query_ndims_s32 on, and bnorm_primitive_desc_query()
/// the others.
typedef enum {
    bnorm_query_undef = 0,  ///< Not a question.

    // For bnorm_primitive_desc_query().
    bnorm_query_engine = 1,                   ///< bnorm_engine_t
    bnorm_query_primitive_kind = 2,           ///< bnorm_primitive_kind_t
    bnorm_query_num_of_inputs_s32 = 3,        ///< int
    bnorm_query_num_of_outputs_s32 = 4,       ///< int
    bnorm_query_memory_consumption_s64 = 6,   ///< int64_t: bytes of library scratchpad
    bnorm_query_scratchpad_engine = 7,        ///< bnorm_engine_t
    bnorm_query_impl_info_str = 8,            ///< const char *
    bnorm_query_reorder_src_engine = 9,       ///< bnorm_engine_t
    bnorm_query_reorder_dst_engine = 10,      ///< bnorm_engine_t
    bnorm_query_prop_kind = 11,               ///< bnorm_prop_kind_t
    bnorm_query_cache_blob_id_size_s64 = 12,  ///< int64_t: 0 on a CPU engine
    bnorm_query_cache_blob_id = 13,           ///< const uint8_t *: null on a CPU engine
    bnorm_query_epsilon_f32 = 18,             ///< float
    bnorm_query_flags = 19,                   ///< unsigned
    bnorm_query_group_size_s64 = 32,          ///< int64_t: the number of groups, despite the name
    bnorm_query_epsilon_f64 = 0x4000,         ///< Ours: double

    // For bnorm_primitive_desc_query() too; all give a const_bnorm_memory_desc_t.
    bnorm_query_some_md = 128,          ///< Marks the start of this group; not a question.
    bnorm_query_src_md = 129,           ///< Index 0 is src; 1 and 2 are input mean and variance.
    bnorm_query_diff_src_md = 130,      ///< Index 0 is the gradient of src.
    bnorm_query_weights_md = 131,       ///< Index 0 is scale and 1 is shift.
    bnorm_query_diff_weights_md = 132,  ///< Index 0 is diff_scale and 1 is diff_shift.
    bnorm_query_dst_md = 133,           ///< Index 0 is dst; 1 and 2 are output mean and variance.
    bnorm_query_diff_dst_md = 134,      ///< Index 0 is the gradient of dst.
    bnorm_query_workspace_md = 135,     ///< Index 0 is the workspace that training writes.
    bnorm_query_scratchpad_md = 136,    ///< Index 0 is the scratchpad, if it is the caller's.
    bnorm_query_exec_arg_md = 255,      ///< The index is a `BNORM_ARG_*` value.

    // For bnorm_memory_desc_query().
    bnorm_query_strides = 14,                ///< const bnorm_dims_t *
    bnorm_query_ndims_s32 = 256,             ///< int32_t
    bnorm_query_dims = 257,                  ///< const bnorm_dims_t *
    bnorm_query_data_type = 258,             ///< bnorm_data_type_t
    bnorm_query_submemory_offset_s64 = 259,  ///< bnorm_dim_t
    bnorm_query_padded_dims = 260,           ///< const bnorm_dims_t *
    bnorm_query_padded_offsets = 261,        ///< const bnorm_dims_t *, always zeros
    bnorm_query_format_kind = 262,           ///< bnorm_format_kind_t
    bnorm_query_inner_nblks_s32 = 263,       ///< int32_t
    bnorm_query_inner_blks = 264,            ///< const bnorm_dims_t *
    bnorm_query_inner_idxs = 265,            ///< const bnorm_dims_t *
    bnorm_query_num_handles_s32 = 268,       ///< int32_t, always 1

    bnorm_query_max = 0x7fff,
} bnorm_query_t;

/// Levels of x86 instruction set. Each level's bits include those of the levels it builds on.
typedef enum {
    bnorm_cpu_isa_default = 0x0,            ///< No limit.
    bnorm_cpu_isa_sse41 = 0x1,              ///< Allows `simd:baseline`.
    bnorm_cpu_isa_avx = 0x3,                ///< Allows `simd:baseline`.
    bnorm_cpu_isa_avx2 = 0x7,               ///< Allows up to `simd:avx2`.
    bnorm_cpu_isa_avx2_vnni = 0xf,          ///< Allows up to `simd:avx2`.
    bnorm_cpu_isa_avx2_vnni_2 = 0x1f,       ///< Allows up to `simd:avx2`.
    bnorm_cpu_isa_avx512_core = 0x27,       ///< Allows up to `simd:avx512`.
    bnorm_cpu_isa_avx512_core_vnni = 0x67,  ///< Allows up to `simd:avx512`.
    bnorm_cpu_isa_avx512_core_bf16 = 0xe7,  ///< Allows all kernels.
    bnorm_cpu_isa_avx10_1_512 = 0x1ef,      ///< Allows all kernels.
    bnorm_cpu_isa_avx512_core_fp16 = bnorm_cpu_isa_avx10_1_512,
    bnorm_cpu_isa_avx10_1_512_amx = 0xfef,  ///< Allows all kernels.
    bnorm_cpu_isa_avx512_core_amx = bnorm_cpu_isa_avx10_1_512_amx,
} bnorm_cpu_isa_t;

/// A preference among instructions. bnorm records it and never uses it.
typedef enum {
    bnorm_cpu_isa_no_hints = 0x0,    ///< The default.
    bnorm_cpu_isa_prefer_ymm = 0x1,  ///< For vectors of 256 bits over those of 512.
} bnorm_cpu_isa_hints_t;

/// @name Profiling flags
/// bnorm_set_jit_profiling_flags() takes each, and does nothing with it.
/// @{
#define BNORM_JIT_PROFILE_NONE 0U                   ///< No profiler.
#define BNORM_JIT_PROFILE_VTUNE 1U                  ///< VTune.
#define BNORM_JIT_PROFILE_LINUX_PERFMAP 2U          ///< A map file for `perf`.
#define BNORM_JIT_PROFILE_LINUX_JITDUMP 4U          ///< A jitdump file for `perf`.
#define BNORM_JIT_PROFILE_LINUX_JITDUMP_USE_TSC 8U  ///< With the CPU's time stamps.
/// What `perf` reads.
#define BNORM_JIT_PROFILE_LINUX_PERF \
    (BNORM_JIT_PROFILE_LINUX_JITDUMP | BNORM_JIT_PROFILE_LINUX_PERFMAP)
/// @}

/// What the loaded library is.
typedef struct {
    int major;             ///< The library's #BNORM_VERSION_MAJOR.
    int minor;             ///< The library's #BNORM_VERSION_MINOR.
    int patch;             ///< The library's #BNORM_VERSION_PATCH.
    const char *hash;      ///< The commit it was built from, or "N/A".
    unsigned cpu_runtime;  ///< The library's #BNORM_CPU_RUNTIME.
    unsigned gpu_runtime;  ///< The library's #BNORM_GPU_RUNTIME.
} bnorm_version_t;

/// @name Handles
/// Each is made by a `_create` or `_clone` function and released by `_destroy`, in any order: an
/// object keeps alive whatever it needs.
/// @{

/// A device that runs primitives.
typedef struct bnorm_engine *bnorm_engine_t;
/// A queue of executions on an engine.
typedef struct bnorm_stream *bnorm_stream_t;
typedef const struct bnorm_stream *const_bnorm_stream_t;
/// The sizes, type and layout of a tensor.
typedef struct bnorm_memory_desc *bnorm_memory_desc_t;
typedef const struct bnorm_memory_desc *const_bnorm_memory_desc_t;
/// A tensor: a descriptor and a buffer on an engine.
typedef struct bnorm_memory *bnorm_memory_t;
typedef const struct bnorm_memory *const_bnorm_memory_t;
/// A list of operations that follow a primitive's own.
typedef struct bnorm_post_ops *bnorm_post_ops_t;
typedef const struct bnorm_post_ops *const_bnorm_post_ops_t;
/// The options of a primitive.
typedef struct bnorm_primitive_attr *bnorm_primitive_attr_t;
typedef const struct bnorm_primitive_attr *const_bnorm_primitive_attr_t;
/// A validated operation, with the implementation that will run it.
typedef struct bnorm_primitive_desc *bnorm_primitive_desc_t;
typedef const struct bnorm_primitive_desc *const_bnorm_primitive_desc_t;
/// An operation that is ready to run.
typedef struct bnorm_primitive *bnorm_primitive_t;
typedef const struct bnorm_primitive *const_bnorm_primitive_t;
/// @}

/// Ours. The caller's own threads, for bnorm_stream_create_with_threadpool().
typedef struct {
    /// Is given to both functions.
    void *context;
    /// Returns the most tasks that an execution should be cut into. Each execution asks once.
    int (*get_num_threads)(void *context);
    /// Calls `task(data, i)` for each `i` below `count`, on any threads and in any order, and
    /// returns when all have finished. No task waits for another.
    void (*parallel_for)(void *context, int count, void (*task)(void *data, int i), void *data);
} bnorm_threadpool_t;

/// For bnorm_memory_create(): no buffer yet.
#define BNORM_MEMORY_NONE (NULL)

/// For bnorm_memory_create(): the library allocates the buffer and frees it with the memory.
#define BNORM_MEMORY_ALLOCATE ((void *)(size_t)-1)

/// @name Roles of the arguments of an execution
/// @{
#define BNORM_ARG_UNDEF 0  ///< No primitive takes it.
#define BNORM_ARG_SRC_0 1  ///< The data to normalize or copy.
#define BNORM_ARG_SRC BNORM_ARG_SRC_0
#define BNORM_ARG_FROM BNORM_ARG_SRC_0
#define BNORM_ARG_SRC_1 2   ///< What a flag adds, or the operand of a binary post-op.
#define BNORM_ARG_SRC_2 3   ///< The condition of #bnorm_binary_select.
#define BNORM_ARG_DST_0 17  ///< The result of a forward pass or a reorder.
#define BNORM_ARG_DST BNORM_ARG_DST_0
#define BNORM_ARG_TO BNORM_ARG_DST_0
#define BNORM_ARG_WEIGHTS_0 33  ///< The weights to fold, or the slopes of a PReLU.
#define BNORM_ARG_WEIGHTS BNORM_ARG_WEIGHTS_0
#define BNORM_ARG_BIAS 41         ///< The bias to fold, or the one that is added with a residual.
#define BNORM_ARG_MEAN 49         ///< One mean for each channel, row or group.
#define BNORM_ARG_VARIANCE 50     ///< The biased variances, without epsilon.
#define BNORM_ARG_SCALE 51        ///< Multiplies the normalized values.
#define BNORM_ARG_SHIFT 52        ///< Is added after the scale.
#define BNORM_ARG_WORKSPACE 64    ///< Training's record of which gradients pass an activation.
#define BNORM_ARG_SCRATCHPAD 80   ///< Temporary memory, with #bnorm_scratchpad_mode_user.
#define BNORM_ARG_DIFF_SRC_0 129  ///< The gradient of SRC, an output.
#define BNORM_ARG_DIFF_SRC BNORM_ARG_DIFF_SRC_0
#define BNORM_ARG_DIFF_SRC_1 130  ///< The gradient of SRC_1, an output.
#define BNORM_ARG_DIFF_DST_0 145  ///< The gradient of DST, an input.
#define BNORM_ARG_DIFF_DST BNORM_ARG_DIFF_DST_0
#define BNORM_ARG_DIFF_WEIGHTS_0 161  ///< No primitive takes it.
#define BNORM_ARG_DIFF_WEIGHTS BNORM_ARG_DIFF_WEIGHTS_0
#define BNORM_ARG_DIFF_SCALE 255          ///< The gradient of SCALE, an output.
#define BNORM_ARG_DIFF_SHIFT 256          ///< The gradient of SHIFT, an output.
#define BNORM_ARG_ATTR_ROUNDING_SEED 508  ///< No primitive takes it.
#define BNORM_ARG_ATTR_SCALES 4096        ///< Joined by `|` to SRC or DST, its scales.
#define BNORM_ARG_ATTR_ZERO_POINTS 8192   ///< Joined by `|` to SRC or DST, its zero points.
#define BNORM_ARG_ATTR_MULTIPLE_POST_OP_BASE 32768  ///< The step from one post-op to the next.
/// Joined by `|` to SRC_1, SRC_2 or WEIGHTS, that operand of post-op number `index`.
#define BNORM_ARG_ATTR_MULTIPLE_POST_OP(index) \
    (BNORM_ARG_ATTR_MULTIPLE_POST_OP_BASE * ((index) + 1))

/// Ours. `1 / sqrt(variance + epsilon)`, described like the variance.
#define BNORM_ARG_INV_STD 0x40000001
/// Ours. Read and written: `running = (1 - batch_weight) * running + batch_weight * batch`.
#define BNORM_ARG_RUNNING_MEAN 0x40000002
/// Ours. Read and written as #BNORM_ARG_RUNNING_MEAN is, for the variance.
#define BNORM_ARG_RUNNING_VARIANCE 0x40000003
/// Ours. One f32 or f64 value from 0 to 1, read during the call. Its memory is on a CPU engine,
/// whatever the primitive's engine is.
#define BNORM_ARG_BATCH_WEIGHT 0x40000004
/// Ours. 3 x C values in f64: each channel's count, then its mean, then its biased variance.
#define BNORM_ARG_MOMENTS 0x40000005
/// Ours. The #BNORM_ARG_MOMENTS of several shards, one after the other.
#define BNORM_ARG_SHARD_MOMENTS 0x40000006
/// Ours. 3 x C values in f64: each channel's count, then its diff_shift, then its diff_scale.
/// Those of a batch are the sum of those of its shards.
#define BNORM_ARG_GRADIENT_SUMS 0x40000007
/// Ours. The weights that a folding writes.
#define BNORM_ARG_FOLDED_WEIGHTS 0x40000008
/// Ours. The bias that a folding writes.
#define BNORM_ARG_FOLDED_BIAS 0x40000009
/// Ours. What bnorm_primitive_attr_set_residual() adds to src, with #BNORM_ARG_BIAS.
#define BNORM_ARG_RESIDUAL 0x4000000a
/// Ours. The sum of src, the residual and the bias, an output.
#define BNORM_ARG_SUM 0x4000000b
/// Ours. The gradient of #BNORM_ARG_SUM, an optional input.
#define BNORM_ARG_DIFF_SUM 0x4000000c
/// Ours. The output of bnorm_primitive_attr_set_row_scales().
#define BNORM_ARG_ROW_SCALES 0x4000000d
/// Ours. The input of bnorm_primitive_attr_set_mask().
#define BNORM_ARG_MASK 0x4000000e
/// @}

/// One argument of bnorm_primitive_execute().
typedef struct {
    int arg;                ///< A `BNORM_ARG_*` value.
    bnorm_memory_t memory;  ///< Null counts as not given.
} bnorm_exec_arg_t;

/// Ours. One argument of bnorm_primitive_execute_direct().
typedef struct {
    int arg;           ///< A `BNORM_ARG_*` value.
    const void *data;  ///< As the handle of a memory. That of an output is written through.
} bnorm_direct_arg_t;

// NOLINTEND(modernize-use-using, modernize-deprecated-headers)

#endif
