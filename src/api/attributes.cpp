// Primitive attributes.
#include "common/runtime/attributes.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "api/boundary.hpp"
#include "common/base/data_type.hpp"

using namespace bnorm::impl;

namespace {

bnorm_data_type_t float_or_undef(bnorm_data_type_t type, const char *name) {
    require(type == bnorm_data_type_undef || is_float(type), name, " is ", type,
            "; it must be f16, bf16, f32, f64 or undef");
    return type;
}

MemoryDesc or_zero(const_bnorm_memory_desc_t md) { return md ? *md : MemoryDesc{}; }

}  // namespace

bnorm_status_t bnorm_primitive_attr_create(bnorm_primitive_attr_t *attr) {
    return create(attr, "attr", [] {
        Attributes defaults;
        bnorm_get_default_fpmath_mode(&defaults.fpmath_mode);
        return defaults;
    });
}

bnorm_status_t bnorm_primitive_attr_clone(bnorm_primitive_attr_t *attr,
                                          const_bnorm_primitive_attr_t existing_attr) {
    return create(attr, "attr", [&] { return BNORM_NON_NULL(existing_attr); });
}

bnorm_status_t bnorm_primitive_attr_destroy(bnorm_primitive_attr_t attr) { return destroy(attr); }

bnorm_status_t bnorm_primitive_attr_get_scratchpad_mode(const_bnorm_primitive_attr_t attr,
                                                        bnorm_scratchpad_mode_t *mode) {
    return guard([&] { BNORM_NON_NULL(mode) = BNORM_NON_NULL(attr).scratchpad_mode; });
}

bnorm_status_t bnorm_primitive_attr_set_scratchpad_mode(bnorm_primitive_attr_t attr,
                                                        bnorm_scratchpad_mode_t mode) {
    return guard([&] {
        BNORM_NON_NULL(attr).scratchpad_mode =
            one_of(mode, bnorm_scratchpad_mode_user, "mode", "bnorm_scratchpad_mode_t");
    });
}

bnorm_status_t bnorm_primitive_attr_get_post_ops(const_bnorm_primitive_attr_t attr,
                                                 const_bnorm_post_ops_t *post_ops) {
    return guard([&] { BNORM_NON_NULL(post_ops) = &BNORM_NON_NULL(attr).post_ops; });
}

bnorm_status_t bnorm_primitive_attr_set_post_ops(bnorm_primitive_attr_t attr,
                                                 const_bnorm_post_ops_t post_ops) {
    return guard([&] { BNORM_NON_NULL(attr).post_ops = BNORM_NON_NULL(post_ops); });
}

bnorm_status_t bnorm_primitive_attr_get_fpmath_mode(const_bnorm_primitive_attr_t attr,
                                                    bnorm_fpmath_mode_t *mode) {
    return guard([&] { BNORM_NON_NULL(mode) = BNORM_NON_NULL(attr).fpmath_mode; });
}

bnorm_status_t bnorm_primitive_attr_set_fpmath_mode(bnorm_primitive_attr_t attr,
                                                    bnorm_fpmath_mode_t mode) {
    return bnorm_primitive_attr_set_fpmath_mode_v2(attr, mode, 0);
}

bnorm_status_t bnorm_primitive_attr_get_fpmath_mode_v2(const_bnorm_primitive_attr_t attr,
                                                       bnorm_fpmath_mode_t *mode,
                                                       int *apply_to_int) {
    return guard([&] {
        const Attributes &own = BNORM_NON_NULL(attr);
        std::tie(BNORM_NON_NULL(mode), BNORM_NON_NULL(apply_to_int)) =
            std::tie(own.fpmath_mode, own.fpmath_covers_integers);
    });
}

bnorm_status_t bnorm_primitive_attr_set_fpmath_mode_v2(bnorm_primitive_attr_t attr,
                                                       bnorm_fpmath_mode_t mode, int apply_to_int) {
    return guard([&] {
        BNORM_NON_NULL(attr).fpmath_mode = checked(mode);
        attr->fpmath_covers_integers = apply_to_int != 0;
    });
}

bnorm_status_t bnorm_primitive_attr_get_accumulation_mode(const_bnorm_primitive_attr_t attr,
                                                          bnorm_accumulation_mode_t *mode) {
    return guard([&] { BNORM_NON_NULL(mode) = BNORM_NON_NULL(attr).accumulation_mode; });
}

bnorm_status_t bnorm_primitive_attr_set_accumulation_mode(bnorm_primitive_attr_t attr,
                                                          bnorm_accumulation_mode_t mode) {
    return guard([&] {
        BNORM_NON_NULL(attr).accumulation_mode =
            one_of(mode, bnorm_accumulation_mode_f16, "mode", "bnorm_accumulation_mode_t");
    });
}

bnorm_status_t bnorm_primitive_attr_get_rounding(const_bnorm_primitive_attr_t attr, int arg,
                                                 bnorm_rounding_mode_t *mode) {
    return guard([&] {
        const bool is_stochastic = BNORM_NON_NULL(attr).stochastic_arguments.count(arg) > 0;
        BNORM_NON_NULL(mode) =
            is_stochastic ? bnorm_rounding_mode_stochastic : bnorm_rounding_mode_environment;
    });
}

bnorm_status_t bnorm_primitive_attr_set_rounding(bnorm_primitive_attr_t attr, int arg,
                                                 bnorm_rounding_mode_t mode) {
    return guard([&] {
        std::set<int> &stochastic = BNORM_NON_NULL(attr).stochastic_arguments;
        one_of(mode, bnorm_rounding_mode_stochastic, "mode", "bnorm_rounding_mode_t");
        if (mode == bnorm_rounding_mode_environment) {
            stochastic.erase(arg);
            return;
        }
        require(arg == BNORM_ARG_DST || arg == BNORM_ARG_DIFF_SRC || arg == BNORM_ARG_DIFF_WEIGHTS,
                "arg is ", arg,
                "; only DST, DIFF_SRC and DIFF_WEIGHTS may be rounded stochastically");
        stochastic.insert(arg);
    });
}

bnorm_status_t bnorm_primitive_attr_get_deterministic(const_bnorm_primitive_attr_t attr,
                                                      int *value) {
    return guard([&] { BNORM_NON_NULL(value) = BNORM_NON_NULL(attr).deterministic ? 1 : 0; });
}

bnorm_status_t bnorm_primitive_attr_set_deterministic(bnorm_primitive_attr_t attr, int value) {
    return guard([&] { BNORM_NON_NULL(attr).deterministic = value != 0; });
}

bnorm_status_t bnorm_primitive_attr_get_reduced_axes(const_bnorm_primitive_attr_t attr, int *naxes,
                                                     int axes[BNORM_MAX_NDIMS]) {
    return guard([&] {
        const AxisList list = BNORM_NON_NULL(attr).reduced_axes.value_or(AxisList{-1});
        int &first = BNORM_NON_NULL(axes);
        BNORM_NON_NULL(naxes) = list.count;
        std::copy_n(list.axes.begin(), std::max(list.count, 0), &first);
    });
}

bnorm_status_t bnorm_primitive_attr_set_reduced_axes(bnorm_primitive_attr_t attr, int naxes,
                                                     const int *axes) {
    return guard([&] {
        require(naxes >= -1 && naxes <= max_rank, "naxes is ", naxes, "; it must be from -1 to ",
                max_rank);
        AxisList list{naxes};
        if (naxes > 0) std::copy_n(&BNORM_NON_NULL(axes), naxes, list.axes.begin());
        BNORM_NON_NULL(attr).reduced_axes = naxes < 0 ? std::nullopt : std::optional(list);
    });
}

bnorm_status_t bnorm_primitive_attr_get_parameter_types(const_bnorm_primitive_attr_t attr,
                                                        bnorm_data_type_t *scale_shift,
                                                        bnorm_data_type_t *stats,
                                                        bnorm_data_type_t *running_stats) {
    return guard([&] {
        const ParameterTypes &types = BNORM_NON_NULL(attr).parameter_types;
        std::tie(BNORM_NON_NULL(scale_shift), BNORM_NON_NULL(stats),
                 BNORM_NON_NULL(running_stats)) =
            std::tie(types.scale_shift, types.stats, types.running_stats);
    });
}

bnorm_status_t bnorm_primitive_attr_set_parameter_types(bnorm_primitive_attr_t attr,
                                                        bnorm_data_type_t scale_shift,
                                                        bnorm_data_type_t stats,
                                                        bnorm_data_type_t running_stats) {
    return guard([&] {
        BNORM_NON_NULL(attr).parameter_types = {float_or_undef(scale_shift, "scale_shift"),
                                                float_or_undef(stats, "stats"),
                                                float_or_undef(running_stats, "running_stats")};
    });
}

bnorm_status_t bnorm_primitive_attr_get_epsilon_f64(const_bnorm_primitive_attr_t attr,
                                                    double *epsilon) {
    return guard([&] { BNORM_NON_NULL(epsilon) = BNORM_NON_NULL(attr).epsilon.value_or(NAN); });
}

bnorm_status_t bnorm_primitive_attr_set_epsilon_f64(bnorm_primitive_attr_t attr, double epsilon) {
    return guard([&] {
        require(epsilon >= 0, "epsilon is ", epsilon, "; it must be zero or positive");
        BNORM_NON_NULL(attr).epsilon = epsilon;
    });
}

bnorm_status_t bnorm_primitive_attr_get_phase(const_bnorm_primitive_attr_t attr,
                                              bnorm_phase_t *phase) {
    return guard([&] { BNORM_NON_NULL(phase) = BNORM_NON_NULL(attr).phase; });
}

bnorm_status_t bnorm_primitive_attr_set_phase(bnorm_primitive_attr_t attr, bnorm_phase_t phase) {
    return guard([&] {
        require(
            phase == bnorm_phase_all || phase == bnorm_phase_reduce || phase == bnorm_phase_apply,
            "phase is ", static_cast<int>(phase), "; it must be one of bnorm_phase_t");
        BNORM_NON_NULL(attr).phase = phase;
    });
}

bnorm_status_t bnorm_primitive_attr_get_variance_mode(const_bnorm_primitive_attr_t attr,
                                                      bnorm_variance_mode_t *mode) {
    return guard([&] { BNORM_NON_NULL(mode) = BNORM_NON_NULL(attr).variance_mode; });
}

bnorm_status_t bnorm_primitive_attr_set_variance_mode(bnorm_primitive_attr_t attr,
                                                      bnorm_variance_mode_t mode) {
    return guard([&] {
        require(mode == bnorm_variance_two_step || mode == bnorm_variance_one_step, "mode is ",
                static_cast<int>(mode), "; it must be one of bnorm_variance_mode_t");
        BNORM_NON_NULL(attr).variance_mode = mode;
    });
}

bnorm_status_t bnorm_primitive_attr_get_residual(const_bnorm_primitive_attr_t attr,
                                                 const_bnorm_memory_desc_t *residual_desc,
                                                 const_bnorm_memory_desc_t *bias_desc,
                                                 const_bnorm_memory_desc_t *sum_desc) {
    return guard([&] {
        const ResidualDescs &added = BNORM_NON_NULL(attr).added;
        if (residual_desc) *residual_desc = &added.residual;
        if (bias_desc) *bias_desc = &added.bias;
        if (sum_desc) *sum_desc = &added.sum;
    });
}

bnorm_status_t bnorm_primitive_attr_set_residual(bnorm_primitive_attr_t attr,
                                                 const_bnorm_memory_desc_t residual_desc,
                                                 const_bnorm_memory_desc_t bias_desc,
                                                 const_bnorm_memory_desc_t sum_desc) {
    return guard([&] {
        const ResidualDescs added{or_zero(residual_desc), or_zero(bias_desc), or_zero(sum_desc)};
        require(added.residual.ndims > 0 || added.bias.ndims + added.sum.ndims == 0,
                "residual_desc is null or zero; a bias or a sum needs a residual");
        BNORM_NON_NULL(attr).added = added;
    });
}

bnorm_status_t bnorm_primitive_attr_get_normalized_type(const_bnorm_primitive_attr_t attr,
                                                        bnorm_data_type_t *type) {
    return guard([&] { BNORM_NON_NULL(type) = BNORM_NON_NULL(attr).normalized_type; });
}

bnorm_status_t bnorm_primitive_attr_set_normalized_type(bnorm_primitive_attr_t attr,
                                                        bnorm_data_type_t type) {
    return guard([&] { BNORM_NON_NULL(attr).normalized_type = float_or_undef(type, "type"); });
}

bnorm_status_t bnorm_primitive_attr_get_row_scales(const_bnorm_primitive_attr_t attr, int *enabled,
                                                   float *upper_bound) {
    return guard([&] {
        const Attributes &own = BNORM_NON_NULL(attr);
        std::tie(BNORM_NON_NULL(enabled), BNORM_NON_NULL(upper_bound)) =
            std::tie(own.has_row_scales, own.upper_bound);
    });
}

bnorm_status_t bnorm_primitive_attr_set_row_scales(bnorm_primitive_attr_t attr, int enabled,
                                                   float upper_bound) {
    return guard([&] {
        require(enabled == 0 || upper_bound > 0, "upper_bound is ", upper_bound,
                "; it must be positive, and may be infinite");
        BNORM_NON_NULL(attr).has_row_scales = enabled != 0;
        attr->upper_bound = enabled != 0 ? upper_bound : INFINITY;
    });
}

bnorm_status_t bnorm_primitive_attr_get_mask(const_bnorm_primitive_attr_t attr,
                                             const_bnorm_memory_desc_t *mask_desc) {
    return guard([&] { BNORM_NON_NULL(mask_desc) = &BNORM_NON_NULL(attr).mask; });
}

bnorm_status_t bnorm_primitive_attr_set_mask(bnorm_primitive_attr_t attr,
                                             const_bnorm_memory_desc_t mask_desc) {
    return guard([&] { BNORM_NON_NULL(attr).mask = or_zero(mask_desc); });
}
