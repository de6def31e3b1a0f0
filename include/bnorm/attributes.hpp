/// @file
/// Post-ops and the other options of a primitive. It is a part of bnorm.hpp.

#ifndef BNORM_ATTRIBUTES_HPP
#define BNORM_ATTRIBUTES_HPP

#include <algorithm>
#include <limits>

#include "primitive.hpp"

namespace bnorm {

/// Operations that follow a primitive's own.
struct post_ops : public handle<bnorm_post_ops_t> {
    using handle::handle;

    /// An empty list.
    post_ops() { create(false, bnorm_post_ops_create); }

    /// Takes over a C list.
    post_ops(bnorm_post_ops_t ops) : handle(ops) {}

    /// The number of post-ops.
    int len() const { return bnorm_post_ops_len(get()); }

    /// The kind of one of them.
    primitive::kind kind(int index) const {
        detail::require(index >= 0 && index < len(), "index must be that of a post-op in the list");
        return static_cast<primitive::kind>(bnorm_post_ops_get_kind(get(), index));
    }

    /// See bnorm_post_ops_append_eltwise().
    void append_eltwise(algorithm alg, float alpha, float beta) {
        detail::check(bnorm_post_ops_append_eltwise(get(), convert_to_c(alg), alpha, beta));
    }

    /// See bnorm_post_ops_append_eltwise_f64().
    void append_eltwise_f64(algorithm alg, double alpha, double beta) {
        detail::check(bnorm_post_ops_append_eltwise_f64(get(), convert_to_c(alg), alpha, beta));
    }

    /// Reads back what append_eltwise() was given.
    void get_params_eltwise(int index, algorithm &alg, float &alpha, float &beta) const {
        bnorm_alg_kind_t c_alg = bnorm_alg_kind_undef;
        detail::check(bnorm_post_ops_get_params_eltwise(get(), index, &c_alg, &alpha, &beta));
        alg = static_cast<algorithm>(c_alg);
    }

    /// See bnorm_post_ops_append_sum().
    void append_sum(float scale = 1, int32_t zero_point = 0,
                    memory::data_type type = memory::data_type::undef) {
        detail::check(
            bnorm_post_ops_append_sum(get(), scale, zero_point, memory::convert_to_c(type)));
    }

    /// Reads back what append_sum() was given.
    void get_params_sum(int index, float &scale, int32_t &zero_point,
                        memory::data_type &type) const {
        bnorm_data_type_t c_type = bnorm_data_type_undef;
        detail::check(bnorm_post_ops_get_params_sum(get(), index, &scale, &zero_point, &c_type));
        type = static_cast<memory::data_type>(c_type);
    }
    /// Reads back the scale and the type of a sum.
    void get_params_sum(int index, float &scale, memory::data_type &type) const {
        int32_t zero_point = 0;
        get_params_sum(index, scale, zero_point, type);
    }
    /// Reads back the scale of a sum.
    void get_params_sum(int index, float &scale) const {
        detail::check(bnorm_post_ops_get_params_sum(get(), index, &scale, nullptr, nullptr));
    }

    /// See bnorm_post_ops_append_binary().
    void append_binary(algorithm alg, const memory::desc &src1_desc) {
        detail::check(bnorm_post_ops_append_binary(get(), convert_to_c(alg), src1_desc.get()));
    }
    /// See bnorm_post_ops_append_binary_v2().
    void append_binary(algorithm alg, const memory::desc &src1_desc,
                       const memory::desc &src2_desc) {
        detail::check(bnorm_post_ops_append_binary_v2(get(), convert_to_c(alg), src1_desc.get(),
                                                      src2_desc.get()));
    }

    /// Reads back what append_binary() was given.
    void get_params_binary(int index, algorithm &alg, memory::desc &src1_desc,
                           memory::desc &src2_desc) const {
        bnorm_alg_kind_t c_alg = bnorm_alg_kind_undef;
        const_bnorm_memory_desc_t src1 = nullptr;
        const_bnorm_memory_desc_t src2 = nullptr;
        detail::check(bnorm_post_ops_get_params_binary_v2(get(), index, &c_alg, &src1, &src2));
        alg = static_cast<algorithm>(c_alg);
        src1_desc = memory::desc::clone_of(src1);
        src2_desc = memory::desc::clone_of(src2);
    }
    /// Reads back the algorithm and the first operand of a binary post-op.
    void get_params_binary(int index, algorithm &alg, memory::desc &src1_desc) const {
        memory::desc src2_desc;
        get_params_binary(index, alg, src1_desc, src2_desc);
    }

    /// See bnorm_post_ops_append_prelu().
    void append_prelu(int mask) { detail::check(bnorm_post_ops_append_prelu(get(), mask)); }

    /// Reads back what append_prelu() was given.
    void get_params_prelu(int index, int &mask) const {
        detail::check(bnorm_post_ops_get_params_prelu(get(), index, &mask));
    }
};

/// Options of a primitive.
struct primitive_attr : public handle<bnorm_primitive_attr_t> {
    using handle::handle;

    /// The defaults: library scratchpad and no post-ops.
    primitive_attr() { create(false, bnorm_primitive_attr_create); }

    /// Takes over C attributes.
    primitive_attr(bnorm_primitive_attr_t attr) : handle(attr) {}

    /// See bnorm_primitive_attr_get_scratchpad_mode().
    scratchpad_mode get_scratchpad_mode() const {
        return static_cast<scratchpad_mode>(
            detail::ask<bnorm_scratchpad_mode_t>(bnorm_primitive_attr_get_scratchpad_mode, get()));
    }

    /// See bnorm_primitive_attr_set_scratchpad_mode().
    void set_scratchpad_mode(scratchpad_mode mode) {
        detail::check(bnorm_primitive_attr_set_scratchpad_mode(get(), convert_to_c(mode)));
    }

    /// A copy of the post-ops.
    post_ops get_post_ops() const {
        const auto *borrowed =
            detail::ask<const_bnorm_post_ops_t>(bnorm_primitive_attr_get_post_ops, get());
        bnorm_post_ops_t copy = nullptr;
        detail::check(bnorm_post_ops_clone(&copy, borrowed));
        return copy;
    }

    /// See bnorm_primitive_attr_set_post_ops().
    void set_post_ops(const post_ops &ops) {
        detail::check(bnorm_primitive_attr_set_post_ops(get(), ops.get()));
    }

    /// See bnorm_primitive_attr_get_fpmath_mode().
    fpmath_mode get_fpmath_mode() const {
        return static_cast<fpmath_mode>(
            detail::ask<bnorm_fpmath_mode_t>(bnorm_primitive_attr_get_fpmath_mode, get()));
    }

    /// See bnorm_primitive_attr_set_fpmath_mode().
    void set_fpmath_mode(fpmath_mode mode) {
        detail::check(bnorm_primitive_attr_set_fpmath_mode(get(), convert_to_c(mode)));
    }

    /// See bnorm_primitive_attr_get_fpmath_mode_v2().
    void get_fpmath_mode(fpmath_mode &mode, bool &apply_to_int) const {
        bnorm_fpmath_mode_t c_mode = bnorm_fpmath_mode_strict;
        apply_to_int =
            detail::ask<int>(bnorm_primitive_attr_get_fpmath_mode_v2, get(), &c_mode) != 0;
        mode = static_cast<fpmath_mode>(c_mode);
    }

    /// See bnorm_primitive_attr_set_fpmath_mode_v2().
    void set_fpmath_mode(fpmath_mode mode, bool apply_to_int) {
        detail::check(bnorm_primitive_attr_set_fpmath_mode_v2(get(), convert_to_c(mode),
                                                              apply_to_int ? 1 : 0));
    }

    /// See bnorm_primitive_attr_get_accumulation_mode().
    accumulation_mode get_accumulation_mode() const {
        return static_cast<accumulation_mode>(detail::ask<bnorm_accumulation_mode_t>(
            bnorm_primitive_attr_get_accumulation_mode, get()));
    }

    /// See bnorm_primitive_attr_set_accumulation_mode().
    void set_accumulation_mode(accumulation_mode mode) {
        detail::check(bnorm_primitive_attr_set_accumulation_mode(get(), convert_to_c(mode)));
    }

    /// See bnorm_primitive_attr_get_rounding().
    rounding_mode get_rounding_mode(int arg) const {
        return static_cast<rounding_mode>(
            detail::ask<bnorm_rounding_mode_t>(bnorm_primitive_attr_get_rounding, get(), arg));
    }

    /// See bnorm_primitive_attr_set_rounding().
    void set_rounding_mode(int arg, rounding_mode mode) {
        detail::check(bnorm_primitive_attr_set_rounding(get(), arg, convert_to_c(mode)));
    }

    /// See bnorm_primitive_attr_get_deterministic().
    bool get_deterministic() const {
        return detail::ask<int>(bnorm_primitive_attr_get_deterministic, get()) != 0;
    }

    /// See bnorm_primitive_attr_set_deterministic().
    void set_deterministic(bool value) {
        detail::check(bnorm_primitive_attr_set_deterministic(get(), value ? 1 : 0));
    }

    /// See bnorm_primitive_attr_get_reduced_axes(). It gives false, and no axes, for the default.
    bool get_reduced_axes(std::vector<int> &axes) const {
        int count = 0;
        int values[BNORM_MAX_NDIMS];
        detail::check(bnorm_primitive_attr_get_reduced_axes(get(), &count, values));
        axes.assign(values, values + std::max(count, 0));
        return count >= 0;
    }

    /// See bnorm_primitive_attr_set_reduced_axes().
    void set_reduced_axes(const std::vector<int> &axes) {
        detail::check(bnorm_primitive_attr_set_reduced_axes(get(), static_cast<int>(axes.size()),
                                                            axes.data()));
    }

    /// See bnorm_primitive_attr_get_parameter_types().
    void get_parameter_types(memory::data_type &scale_shift, memory::data_type &stats,
                             memory::data_type &running_stats) const {
        bnorm_data_type_t types[3];
        detail::check(bnorm_primitive_attr_get_parameter_types(get(), types, types + 1, types + 2));
        scale_shift = static_cast<memory::data_type>(types[0]);
        stats = static_cast<memory::data_type>(types[1]);
        running_stats = static_cast<memory::data_type>(types[2]);
    }

    /// See bnorm_primitive_attr_set_parameter_types().
    void set_parameter_types(memory::data_type scale_shift, memory::data_type stats,
                             memory::data_type running_stats = memory::data_type::undef) {
        detail::check(bnorm_primitive_attr_set_parameter_types(
            get(), memory::convert_to_c(scale_shift), memory::convert_to_c(stats),
            memory::convert_to_c(running_stats)));
    }

    /// See bnorm_primitive_attr_get_epsilon_f64().
    double get_epsilon_f64() const {
        return detail::ask<double>(bnorm_primitive_attr_get_epsilon_f64, get());
    }

    /// See bnorm_primitive_attr_set_epsilon_f64().
    void set_epsilon_f64(double epsilon) {
        detail::check(bnorm_primitive_attr_set_epsilon_f64(get(), epsilon));
    }

    /// See bnorm_primitive_attr_get_phase().
    phase get_phase() const {
        return static_cast<phase>(
            detail::ask<bnorm_phase_t>(bnorm_primitive_attr_get_phase, get()));
    }

    /// See bnorm_primitive_attr_set_phase().
    void set_phase(phase part) {
        detail::check(bnorm_primitive_attr_set_phase(get(), static_cast<bnorm_phase_t>(part)));
    }

    /// See bnorm_primitive_attr_get_variance_mode().
    variance_mode get_variance_mode() const {
        return static_cast<variance_mode>(
            detail::ask<bnorm_variance_mode_t>(bnorm_primitive_attr_get_variance_mode, get()));
    }

    /// See bnorm_primitive_attr_set_variance_mode().
    void set_variance_mode(variance_mode mode) {
        detail::check(bnorm_primitive_attr_set_variance_mode(
            get(), static_cast<bnorm_variance_mode_t>(mode)));
    }

    /// See bnorm_primitive_attr_get_residual().
    void get_residual(memory::desc &residual, memory::desc &bias, memory::desc &sum) const {
        const_bnorm_memory_desc_t descs[3];
        detail::check(bnorm_primitive_attr_get_residual(get(), descs, descs + 1, descs + 2));
        residual = memory::desc::clone_of(descs[0]);
        bias = memory::desc::clone_of(descs[1]);
        sum = memory::desc::clone_of(descs[2]);
    }

    /// See bnorm_primitive_attr_set_residual().
    void set_residual(const memory::desc &residual, const memory::desc &bias = {},
                      const memory::desc &sum = {}) {
        detail::check(
            bnorm_primitive_attr_set_residual(get(), residual.get(), bias.get(), sum.get()));
    }

    /// See bnorm_primitive_attr_get_normalized_type().
    memory::data_type get_normalized_type() const {
        return static_cast<memory::data_type>(
            detail::ask<bnorm_data_type_t>(bnorm_primitive_attr_get_normalized_type, get()));
    }

    /// See bnorm_primitive_attr_set_normalized_type().
    void set_normalized_type(memory::data_type type) {
        detail::check(bnorm_primitive_attr_set_normalized_type(get(), memory::convert_to_c(type)));
    }

    /// See bnorm_primitive_attr_get_row_scales(). It returns whether they are enabled.
    bool get_row_scales(float &upper_bound) const {
        int enabled = 0;
        detail::check(bnorm_primitive_attr_get_row_scales(get(), &enabled, &upper_bound));
        return enabled != 0;
    }

    /// See bnorm_primitive_attr_set_row_scales().
    void set_row_scales(bool enabled = true,
                        float upper_bound = std::numeric_limits<float>::infinity()) {
        detail::check(bnorm_primitive_attr_set_row_scales(get(), enabled ? 1 : 0, upper_bound));
    }

    /// See bnorm_primitive_attr_get_mask().
    memory::desc get_mask() const {
        return memory::desc::clone_of(
            detail::ask<const_bnorm_memory_desc_t>(bnorm_primitive_attr_get_mask, get()));
    }

    /// See bnorm_primitive_attr_set_mask().
    void set_mask(const memory::desc &mask) {
        detail::check(bnorm_primitive_attr_set_mask(get(), mask.get()));
    }

    /// See bnorm_primitive_attr_set_scales_mask().
    void set_scales_mask(int arg, int mask) {
        detail::check(bnorm_primitive_attr_set_scales_mask(get(), arg, mask));
    }

    /// See bnorm_primitive_attr_set_zero_points_mask().
    void set_zero_points_mask(int arg, int mask) {
        detail::check(bnorm_primitive_attr_set_zero_points_mask(get(), arg, mask));
    }

    /// See bnorm_primitive_attr_set_scales_v3().
    void set_scales(int arg, int mask, const memory::dims &groups,
                    memory::data_type type = memory::data_type::f32, bool is_on_host = false,
                    quantization_mode qmode = quantization_mode::static_sazp) {
        detail::check(bnorm_primitive_attr_set_scales_v3(
            get(), arg, mask, static_cast<int>(groups.size()), groups.data(),
            memory::convert_to_c(type), is_on_host ? 1 : 0, convert_to_c(qmode)));
    }

    /// See bnorm_primitive_attr_set_zero_points_v2().
    void set_zero_points(int arg, int mask, const memory::dims &groups,
                         memory::data_type type = memory::data_type::s32, bool is_on_host = false) {
        detail::check(bnorm_primitive_attr_set_zero_points_v2(
            get(), arg, mask, static_cast<int>(groups.size()), groups.data(),
            memory::convert_to_c(type), is_on_host ? 1 : 0));
    }
};

}  // namespace bnorm

#endif
