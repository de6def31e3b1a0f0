// The library's constants that Python needs, and the names of its activations.
#include "bindings.hpp"

namespace bnorm::python {
namespace {

// Each has its default alpha.
constexpr std::pair<const char *, Activation> activations[] = {
    {"relu", {bnorm_eltwise_relu}},
    {"relu6", {bnorm_eltwise_clip_v2, 0, 6}},
    {"leaky_relu", {bnorm_eltwise_relu, 0.01}},
    {"elu", {bnorm_eltwise_elu, 1}},
    {"silu", {bnorm_eltwise_swish, 1}},
    {"gelu", {bnorm_eltwise_gelu_erf}},
    {"gelu_tanh", {bnorm_eltwise_gelu_tanh}},
    {"hardswish", {bnorm_eltwise_hardswish, 1.0 / 6, 0.5}},
    {"mish", {bnorm_eltwise_mish}}};

constexpr std::pair<const char *, int> constants[] = {
    {"F16", bnorm_f16},
    {"BF16", bnorm_bf16},
    {"F32", bnorm_f32},
    {"F64", bnorm_f64},
    {"S8", bnorm_s8},
    {"U8", bnorm_u8},
    {"F8_E5M2", bnorm_f8_e5m2},
    {"F8_E4M3", bnorm_f8_e4m3},
    {"GLOBAL_STATS", bnorm_use_global_stats},
    {"FUSE_RELU", bnorm_fuse_norm_relu},
    {"RMS_NORM", bnorm_rms_norm},
    {"UNBIASED", bnorm_unbiased_running_variance},
    {"ADD_ONE_TO_SCALE", bnorm_add_one_to_scale},
    {"UNROUNDED_SUM", bnorm_use_unrounded_sum},
    {"PHASE_REDUCE", bnorm_phase_reduce},
    {"PHASE_APPLY", bnorm_phase_apply},
    {"SRC", BNORM_ARG_SRC},
    {"DST", BNORM_ARG_DST},
    {"MEAN", BNORM_ARG_MEAN},
    {"VARIANCE", BNORM_ARG_VARIANCE},
    {"INV_STD", BNORM_ARG_INV_STD},
    {"SCALE", BNORM_ARG_SCALE},
    {"SHIFT", BNORM_ARG_SHIFT},
    {"DIFF_SRC", BNORM_ARG_DIFF_SRC},
    {"DIFF_DST", BNORM_ARG_DIFF_DST},
    {"DIFF_SCALE", BNORM_ARG_DIFF_SCALE},
    {"DIFF_SHIFT", BNORM_ARG_DIFF_SHIFT},
    {"RUNNING_MEAN", BNORM_ARG_RUNNING_MEAN},
    {"RUNNING_VARIANCE", BNORM_ARG_RUNNING_VARIANCE},
    {"MOMENTS", BNORM_ARG_MOMENTS},
    {"SHARD_MOMENTS", BNORM_ARG_SHARD_MOMENTS},
    {"GRADIENT_SUMS", BNORM_ARG_GRADIENT_SUMS},
    {"BIAS", BNORM_ARG_BIAS},
    {"RESIDUAL", BNORM_ARG_RESIDUAL},
    {"SUM", BNORM_ARG_SUM},
    {"DIFF_SUM", BNORM_ARG_DIFF_SUM},
    {"ROW_SCALES", BNORM_ARG_ROW_SCALES},
    {"MASK", BNORM_ARG_MASK},
    {"DST_SCALE", BNORM_ARG_ATTR_SCALES | BNORM_ARG_DST}};

}  // namespace

Activation activation_named(std::string_view name, double alpha) {
    for (const auto &[known, usual] : activations) {
        if (name == known) return {usual.algorithm, alpha, usual.beta};
    }
    return {};
}

void bind_constants(nb::module_ &module) {
    for (const auto &[name, value] : constants) module.attr(name) = value;
    const nb::dict alphas;
    for (const auto &[name, usual] : activations) alphas[name] = usual.alpha;
    module.attr("USUAL_ALPHAS") = alphas;
}

}  // namespace bnorm::python
