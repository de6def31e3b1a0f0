/// @file
/// The enumerations that belong to no class. It is a part of bnorm.hpp.

#ifndef BNORM_VALUES_HPP
#define BNORM_VALUES_HPP

#include "handle.hpp"

namespace bnorm {

/// See #bnorm_status_t.
enum class status {
    success = bnorm_success,
    out_of_memory = bnorm_out_of_memory,
    invalid_arguments = bnorm_invalid_arguments,
    unimplemented = bnorm_unimplemented,
    last_impl_reached = bnorm_last_impl_reached,
    runtime_error = bnorm_runtime_error,
    not_required = bnorm_not_required,
};

/// See #bnorm_prop_kind_t.
enum class prop_kind {
    undef = bnorm_prop_kind_undef,
    forward_training = bnorm_forward_training,
    forward_inference = bnorm_forward_inference,
    forward = bnorm_forward,
    backward = bnorm_backward,
    backward_data = bnorm_backward_data,
    backward_weights = bnorm_backward_weights,
    backward_bias = bnorm_backward_bias,
};

/// See #bnorm_alg_kind_t.
enum class algorithm {
    undef = bnorm_alg_kind_undef,
    eltwise_relu = bnorm_eltwise_relu,
    eltwise_tanh = bnorm_eltwise_tanh,
    eltwise_elu = bnorm_eltwise_elu,
    eltwise_square = bnorm_eltwise_square,
    eltwise_abs = bnorm_eltwise_abs,
    eltwise_sqrt = bnorm_eltwise_sqrt,
    eltwise_linear = bnorm_eltwise_linear,
    eltwise_soft_relu = bnorm_eltwise_soft_relu,
    eltwise_hardsigmoid = bnorm_eltwise_hardsigmoid,
    eltwise_logistic = bnorm_eltwise_logistic,
    eltwise_exp = bnorm_eltwise_exp,
    eltwise_gelu_tanh = bnorm_eltwise_gelu_tanh,
    eltwise_swish = bnorm_eltwise_swish,
    eltwise_log = bnorm_eltwise_log,
    eltwise_clip = bnorm_eltwise_clip,
    eltwise_clip_v2 = bnorm_eltwise_clip_v2,
    eltwise_pow = bnorm_eltwise_pow,
    eltwise_gelu_erf = bnorm_eltwise_gelu_erf,
    eltwise_round = bnorm_eltwise_round,
    eltwise_mish = bnorm_eltwise_mish,
    eltwise_hardswish = bnorm_eltwise_hardswish,
    eltwise_relu_use_dst_for_bwd = bnorm_eltwise_relu_use_dst_for_bwd,
    eltwise_tanh_use_dst_for_bwd = bnorm_eltwise_tanh_use_dst_for_bwd,
    eltwise_elu_use_dst_for_bwd = bnorm_eltwise_elu_use_dst_for_bwd,
    eltwise_sqrt_use_dst_for_bwd = bnorm_eltwise_sqrt_use_dst_for_bwd,
    eltwise_logistic_use_dst_for_bwd = bnorm_eltwise_logistic_use_dst_for_bwd,
    eltwise_exp_use_dst_for_bwd = bnorm_eltwise_exp_use_dst_for_bwd,
    eltwise_clip_v2_use_dst_for_bwd = bnorm_eltwise_clip_v2_use_dst_for_bwd,
    binary_add = bnorm_binary_add,
    binary_mul = bnorm_binary_mul,
    binary_max = bnorm_binary_max,
    binary_min = bnorm_binary_min,
    binary_div = bnorm_binary_div,
    binary_sub = bnorm_binary_sub,
    binary_ge = bnorm_binary_ge,
    binary_gt = bnorm_binary_gt,
    binary_le = bnorm_binary_le,
    binary_lt = bnorm_binary_lt,
    binary_eq = bnorm_binary_eq,
    binary_ne = bnorm_binary_ne,
    binary_select = bnorm_binary_select,
};

/// See #bnorm_normalization_flags_t.
enum class normalization_flags : unsigned {
    none = bnorm_normalization_flags_none,
    use_global_stats = bnorm_use_global_stats,
    use_scale = bnorm_use_scale,
    use_shift = bnorm_use_shift,
    fuse_norm_relu = bnorm_fuse_norm_relu,
    fuse_norm_add_relu = bnorm_fuse_norm_add_relu,
    rms_norm = bnorm_rms_norm,
    fuse_norm_add = bnorm_fuse_norm_add,
    use_inv_std = bnorm_use_inv_std,
    update_running_stats = bnorm_update_running_stats,
    unbiased_running_variance = bnorm_unbiased_running_variance,
    keep_running_stats_finite = bnorm_keep_running_stats_finite,
    add_one_to_scale = bnorm_add_one_to_scale,
    use_unrounded_sum = bnorm_use_unrounded_sum,
};

/// See #bnorm_phase_t.
enum class phase {
    all = bnorm_phase_all,
    reduce = bnorm_phase_reduce,
    apply = bnorm_phase_apply,
};

/// See #bnorm_variance_mode_t.
enum class variance_mode {
    two_step = bnorm_variance_two_step,
    one_step = bnorm_variance_one_step,
};

/// See #bnorm_scratchpad_mode_t.
enum class scratchpad_mode {
    library = bnorm_scratchpad_mode_library,
    user = bnorm_scratchpad_mode_user,
};

/// See #bnorm_fpmath_mode_t.
enum class fpmath_mode {
    strict = bnorm_fpmath_mode_strict,
    bf16 = bnorm_fpmath_mode_bf16,
    f16 = bnorm_fpmath_mode_f16,
    any = bnorm_fpmath_mode_any,
    tf32 = bnorm_fpmath_mode_tf32,
};

/// See #bnorm_accumulation_mode_t.
enum class accumulation_mode {
    strict = bnorm_accumulation_mode_strict,
    relaxed = bnorm_accumulation_mode_relaxed,
    any = bnorm_accumulation_mode_any,
    s32 = bnorm_accumulation_mode_s32,
    f32 = bnorm_accumulation_mode_f32,
    f16 = bnorm_accumulation_mode_f16,
};

/// See #bnorm_rounding_mode_t.
enum class rounding_mode {
    environment = bnorm_rounding_mode_environment,
    stochastic = bnorm_rounding_mode_stochastic,
};

/// See #bnorm_quantization_mode_t.
enum class quantization_mode {
    undef = bnorm_quantization_mode_undef,
    static_sazp = bnorm_quantization_mode_static_sazp,
    dynamic_mx = bnorm_quantization_mode_dynamic_mx,
    dynamic_fp = bnorm_quantization_mode_dynamic_fp,
};

/// See #bnorm_query_t.
enum class query {
    undef = bnorm_query_undef,
    engine = bnorm_query_engine,
    primitive_kind = bnorm_query_primitive_kind,
    num_of_inputs_s32 = bnorm_query_num_of_inputs_s32,
    num_of_outputs_s32 = bnorm_query_num_of_outputs_s32,
    memory_consumption_s64 = bnorm_query_memory_consumption_s64,
    scratchpad_engine = bnorm_query_scratchpad_engine,
    impl_info_str = bnorm_query_impl_info_str,
    reorder_src_engine = bnorm_query_reorder_src_engine,
    reorder_dst_engine = bnorm_query_reorder_dst_engine,
    prop_kind = bnorm_query_prop_kind,
    cache_blob_id_size_s64 = bnorm_query_cache_blob_id_size_s64,
    cache_blob_id = bnorm_query_cache_blob_id,
    epsilon_f32 = bnorm_query_epsilon_f32,
    flags = bnorm_query_flags,
    group_size_s64 = bnorm_query_group_size_s64,
    epsilon_f64 = bnorm_query_epsilon_f64,
    src_md = bnorm_query_src_md,
    diff_src_md = bnorm_query_diff_src_md,
    weights_md = bnorm_query_weights_md,
    diff_weights_md = bnorm_query_diff_weights_md,
    dst_md = bnorm_query_dst_md,
    diff_dst_md = bnorm_query_diff_dst_md,
    workspace_md = bnorm_query_workspace_md,
    scratchpad_md = bnorm_query_scratchpad_md,
    exec_arg_md = bnorm_query_exec_arg_md,
    strides = bnorm_query_strides,
    ndims_s32 = bnorm_query_ndims_s32,
    dims = bnorm_query_dims,
    data_type = bnorm_query_data_type,
    submemory_offset_s64 = bnorm_query_submemory_offset_s64,
    padded_dims = bnorm_query_padded_dims,
    padded_offsets = bnorm_query_padded_offsets,
    format_kind = bnorm_query_format_kind,
    inner_nblks_s32 = bnorm_query_inner_nblks_s32,
    inner_blks = bnorm_query_inner_blks,
    inner_idxs = bnorm_query_inner_idxs,
    num_handles_s32 = bnorm_query_num_handles_s32,
};

/// See #bnorm_cpu_isa_t.
enum class cpu_isa {
    isa_default = bnorm_cpu_isa_default,
    sse41 = bnorm_cpu_isa_sse41,
    avx = bnorm_cpu_isa_avx,
    avx2 = bnorm_cpu_isa_avx2,
    avx2_vnni = bnorm_cpu_isa_avx2_vnni,
    avx2_vnni_2 = bnorm_cpu_isa_avx2_vnni_2,
    avx512_core = bnorm_cpu_isa_avx512_core,
    avx512_core_vnni = bnorm_cpu_isa_avx512_core_vnni,
    avx512_core_bf16 = bnorm_cpu_isa_avx512_core_bf16,
    avx10_1_512 = bnorm_cpu_isa_avx10_1_512,
    avx512_core_fp16 = bnorm_cpu_isa_avx512_core_fp16,
    avx10_1_512_amx = bnorm_cpu_isa_avx10_1_512_amx,
    avx512_core_amx = bnorm_cpu_isa_avx512_core_amx,
};

/// See #bnorm_cpu_isa_hints_t.
enum class cpu_isa_hints {
    no_hints = bnorm_cpu_isa_no_hints,
    prefer_ymm = bnorm_cpu_isa_prefer_ymm,
};

/// @name Conversions
/// Each gives the C value of a C++ enumerator.
/// @{
inline bnorm_prop_kind_t convert_to_c(prop_kind v) { return static_cast<bnorm_prop_kind_t>(v); }
inline bnorm_alg_kind_t convert_to_c(algorithm v) { return static_cast<bnorm_alg_kind_t>(v); }
inline bnorm_query_t convert_to_c(query v) { return static_cast<bnorm_query_t>(v); }
inline bnorm_normalization_flags_t convert_to_c(normalization_flags v) {
    return static_cast<bnorm_normalization_flags_t>(v);
}
inline bnorm_scratchpad_mode_t convert_to_c(scratchpad_mode v) {
    return static_cast<bnorm_scratchpad_mode_t>(v);
}
inline bnorm_fpmath_mode_t convert_to_c(fpmath_mode v) {
    return static_cast<bnorm_fpmath_mode_t>(v);
}
inline bnorm_accumulation_mode_t convert_to_c(accumulation_mode v) {
    return static_cast<bnorm_accumulation_mode_t>(v);
}
inline bnorm_rounding_mode_t convert_to_c(rounding_mode v) {
    return static_cast<bnorm_rounding_mode_t>(v);
}
inline bnorm_quantization_mode_t convert_to_c(quantization_mode v) {
    return static_cast<bnorm_quantization_mode_t>(v);
}
/// @}

}  // namespace bnorm

#endif
