#include "common/base/names.hpp"

namespace bnorm::impl {

#define BNORM_NAME(name) \
    case bnorm_##name: return #name

const char *name_of(bnorm_status_t value) {
    switch (value) {
        BNORM_NAME(success);
        BNORM_NAME(out_of_memory);
        BNORM_NAME(invalid_arguments);
        BNORM_NAME(unimplemented);
        BNORM_NAME(last_impl_reached);
        BNORM_NAME(runtime_error);
        BNORM_NAME(not_required);
        default: return "unknown status";
    }
}

const char *name_of(bnorm_data_type_t value) {
    switch (value) {
        case bnorm_data_type_undef:
            return "undef";
            BNORM_NAME(f16);
            BNORM_NAME(bf16);
            BNORM_NAME(f32);
            BNORM_NAME(s32);
            BNORM_NAME(s8);
            BNORM_NAME(u8);
            BNORM_NAME(f64);
            BNORM_NAME(f8_e5m2);
            BNORM_NAME(f8_e4m3);
        default: return "unknown dt";
    }
}

const char *name_of(bnorm_format_kind_t value) {
    switch (value) {
        case bnorm_format_kind_undef: return "undef";
        case bnorm_format_kind_any: return "any";
        case bnorm_blocked: return "blocked";
        case bnorm_format_kind_opaque: return "opaque";
        default: return "unknown fmt_kind";
    }
}

const char *name_of(bnorm_engine_kind_t value) {
    switch (value) {
        case bnorm_any_engine:
            return "any";
            BNORM_NAME(cpu);
            BNORM_NAME(gpu);
        default: return "unknown engine_kind";
    }
}

const char *name_of(bnorm_prop_kind_t value) {
    switch (value) {
        case bnorm_prop_kind_undef:
            return "undef";
            BNORM_NAME(forward_training);
            BNORM_NAME(forward_inference);
            BNORM_NAME(backward);
            BNORM_NAME(backward_data);
            BNORM_NAME(backward_weights);
            BNORM_NAME(backward_bias);
        default: return "unknown prop_kind";
    }
}

const char *name_of(bnorm_primitive_kind_t value) {
    switch (value) {
        case bnorm_undefined_primitive:
            return "undef";
            BNORM_NAME(reorder);
            BNORM_NAME(sum);
            BNORM_NAME(eltwise);
            BNORM_NAME(batch_normalization);
            BNORM_NAME(binary);
            BNORM_NAME(prelu);
            BNORM_NAME(layer_normalization);
            BNORM_NAME(group_normalization);
            BNORM_NAME(moments_merge);
            BNORM_NAME(folding);
        default: return "unknown prim_kind";
    }
}

const char *name_of(bnorm_alg_kind_t value) {
    switch (value) {
        case bnorm_alg_kind_undef:
            return "undef";
            BNORM_NAME(eltwise_relu);
            BNORM_NAME(eltwise_tanh);
            BNORM_NAME(eltwise_elu);
            BNORM_NAME(eltwise_square);
            BNORM_NAME(eltwise_abs);
            BNORM_NAME(eltwise_sqrt);
            BNORM_NAME(eltwise_linear);
            BNORM_NAME(eltwise_soft_relu);
            BNORM_NAME(eltwise_hardsigmoid);
            BNORM_NAME(eltwise_logistic);
            BNORM_NAME(eltwise_exp);
            BNORM_NAME(eltwise_gelu_tanh);
            BNORM_NAME(eltwise_swish);
            BNORM_NAME(eltwise_log);
            BNORM_NAME(eltwise_clip);
            BNORM_NAME(eltwise_clip_v2);
            BNORM_NAME(eltwise_pow);
            BNORM_NAME(eltwise_gelu_erf);
            BNORM_NAME(eltwise_round);
            BNORM_NAME(eltwise_mish);
            BNORM_NAME(eltwise_hardswish);
            BNORM_NAME(eltwise_relu_use_dst_for_bwd);
            BNORM_NAME(eltwise_tanh_use_dst_for_bwd);
            BNORM_NAME(eltwise_elu_use_dst_for_bwd);
            BNORM_NAME(eltwise_sqrt_use_dst_for_bwd);
            BNORM_NAME(eltwise_logistic_use_dst_for_bwd);
            BNORM_NAME(eltwise_exp_use_dst_for_bwd);
            BNORM_NAME(eltwise_clip_v2_use_dst_for_bwd);
            BNORM_NAME(binary_add);
            BNORM_NAME(binary_mul);
            BNORM_NAME(binary_max);
            BNORM_NAME(binary_min);
            BNORM_NAME(binary_div);
            BNORM_NAME(binary_sub);
            BNORM_NAME(binary_ge);
            BNORM_NAME(binary_gt);
            BNORM_NAME(binary_le);
            BNORM_NAME(binary_lt);
            BNORM_NAME(binary_eq);
            BNORM_NAME(binary_ne);
            BNORM_NAME(binary_select);
        default: return "unknown alg_kind";
    }
}

const char *name_of(bnorm_scratchpad_mode_t value) {
    switch (value) {
        case bnorm_scratchpad_mode_library: return "library";
        case bnorm_scratchpad_mode_user: return "user";
        default: return "unknown scratchpad_mode";
    }
}

const char *name_of(bnorm_fpmath_mode_t value) {
    switch (value) {
        case bnorm_fpmath_mode_strict: return "strict";
        case bnorm_fpmath_mode_bf16: return "bf16";
        case bnorm_fpmath_mode_f16: return "f16";
        case bnorm_fpmath_mode_any: return "any";
        case bnorm_fpmath_mode_tf32: return "tf32";
        default: return "unknown fpmath_mode";
    }
}

const char *name_of(bnorm_accumulation_mode_t value) {
    switch (value) {
        case bnorm_accumulation_mode_strict: return "strict";
        case bnorm_accumulation_mode_relaxed: return "relaxed";
        case bnorm_accumulation_mode_any: return "any";
        case bnorm_accumulation_mode_s32: return "s32";
        case bnorm_accumulation_mode_f32: return "f32";
        case bnorm_accumulation_mode_f16: return "f16";
        default: return "unknown accumulation_mode";
    }
}

const char *name_of(bnorm_rounding_mode_t value) {
    switch (value) {
        case bnorm_rounding_mode_environment: return "environment";
        case bnorm_rounding_mode_stochastic: return "stochastic";
        default: return "unknown rounding_mode";
    }
}

const char *name_of(bnorm_quantization_mode_t value) {
    switch (value) {
        case bnorm_quantization_mode_undef: return "undef";
        case bnorm_quantization_mode_static_sazp: return "static_sazp";
        case bnorm_quantization_mode_dynamic_mx: return "dynamic_mx";
        case bnorm_quantization_mode_dynamic_fp: return "dynamic_fp";
        default: return "unknown quantization_mode";
    }
}

const char *name_of(bnorm_cpu_isa_hints_t value) {
    switch (value) {
        BNORM_NAME(cpu_isa_no_hints);
        BNORM_NAME(cpu_isa_prefer_ymm);
        default: return "unknown cpu_isa_hints";
    }
}

const char *name_of(bnorm_cpu_isa_t value) {
    switch (value) {
        BNORM_NAME(cpu_isa_default);
        BNORM_NAME(cpu_isa_sse41);
        BNORM_NAME(cpu_isa_avx);
        BNORM_NAME(cpu_isa_avx2);
        BNORM_NAME(cpu_isa_avx2_vnni);
        BNORM_NAME(cpu_isa_avx2_vnni_2);
        BNORM_NAME(cpu_isa_avx512_core);
        BNORM_NAME(cpu_isa_avx512_core_vnni);
        BNORM_NAME(cpu_isa_avx512_core_bf16);
        BNORM_NAME(cpu_isa_avx10_1_512);
        BNORM_NAME(cpu_isa_avx10_1_512_amx);
        default: return "unknown cpu_isa";
    }
}

#undef BNORM_NAME

}  // namespace bnorm::impl
