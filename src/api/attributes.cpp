// Primitive attributes and post-ops.
#include "common/attributes.hpp"

#include <cmath>

#include "api/boundary.hpp"

using namespace bnorm::impl;

namespace {

void append_post_op(bnorm_post_ops_t post_ops, const PostOp &op) {
    constexpr size_t max_post_ops = 32;
    std::vector<PostOp> &entries = BNORM_NON_NULL(post_ops).entries;
    if (entries.size() == max_post_ops) {
        fail(bnorm_out_of_memory, "post_ops is full; it holds ", max_post_ops);
    }
    entries.push_back(op);
}

bnorm_status_t ask_for_quantization(bnorm_primitive_attr_t attr, int arg, int mask) {
    return guard([&] {
        require(arg >= 0 && mask >= 0, "arg is ", arg, " and mask is ", mask,
                "; neither may be negative");
        BNORM_NON_NULL(attr).quantized = true;
    });
}

}  // namespace

bnorm_status_t bnorm_primitive_attr_create(bnorm_primitive_attr_t *attr) {
    return create(attr, "attr", [] { return Attributes{}; });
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
        require(mode == bnorm_scratchpad_mode_library || mode == bnorm_scratchpad_mode_user,
                "mode is ", static_cast<int>(mode), "; it must be one of bnorm_scratchpad_mode_t");
        BNORM_NON_NULL(attr).scratchpad_mode = mode;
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
    return guard([&] {
        require(static_cast<unsigned>(mode) <= bnorm_fpmath_mode_tf32, "mode is ",
                static_cast<int>(mode), "; it must be one of bnorm_fpmath_mode_t");
        BNORM_NON_NULL(attr).fpmath_mode = mode;
    });
}

bnorm_status_t bnorm_primitive_attr_get_deterministic(const_bnorm_primitive_attr_t attr,
                                                      int *value) {
    return guard([&] { BNORM_NON_NULL(value) = BNORM_NON_NULL(attr).deterministic ? 1 : 0; });
}

bnorm_status_t bnorm_primitive_attr_set_deterministic(bnorm_primitive_attr_t attr, int value) {
    return guard([&] { BNORM_NON_NULL(attr).deterministic = value != 0; });
}

bnorm_status_t bnorm_primitive_attr_set_scales_mask(bnorm_primitive_attr_t attr, int arg,
                                                    int mask) {
    return ask_for_quantization(attr, arg, mask);
}

bnorm_status_t bnorm_primitive_attr_set_zero_points_mask(bnorm_primitive_attr_t attr, int arg,
                                                         int mask) {
    return ask_for_quantization(attr, arg, mask);
}

bnorm_status_t bnorm_post_ops_create(bnorm_post_ops_t *post_ops) {
    return create(post_ops, "post_ops", [] { return bnorm_post_ops{}; });
}

bnorm_status_t bnorm_post_ops_clone(bnorm_post_ops_t *post_ops,
                                    const_bnorm_post_ops_t existing_post_ops) {
    return create(post_ops, "post_ops", [&] { return BNORM_NON_NULL(existing_post_ops); });
}

bnorm_status_t bnorm_post_ops_destroy(bnorm_post_ops_t post_ops) { return destroy(post_ops); }

int bnorm_post_ops_len(const_bnorm_post_ops_t post_ops) {
    return post_ops ? static_cast<int>(post_ops->entries.size()) : -1;
}

bnorm_primitive_kind_t bnorm_post_ops_get_kind(const_bnorm_post_ops_t post_ops, int index) {
    if (index < 0 || index >= bnorm_post_ops_len(post_ops)) return bnorm_undefined_primitive;
    return post_ops->entries[index].kind;
}

bnorm_status_t bnorm_post_ops_append_eltwise(bnorm_post_ops_t post_ops, bnorm_alg_kind_t alg_kind,
                                             float alpha, float beta) {
    return guard([&] {
        require(alg_kind >= bnorm_eltwise_relu && alg_kind <= bnorm_eltwise_hardswish,
                "alg_kind is ", static_cast<int>(alg_kind), "; it must be a bnorm_eltwise_* value");
        require(!std::isnan(alpha) && !std::isnan(beta), "alpha is ", alpha, " and beta is ", beta,
                "; neither may be NaN");
        append_post_op(post_ops, {bnorm_eltwise, alg_kind, alpha, beta});
    });
}

bnorm_status_t bnorm_post_ops_get_params_eltwise(const_bnorm_post_ops_t post_ops, int index,
                                                 bnorm_alg_kind_t *alg_kind, float *alpha,
                                                 float *beta) {
    return guard([&] {
        const std::vector<PostOp> &entries = BNORM_NON_NULL(post_ops).entries;
        require(bnorm_post_ops_get_kind(post_ops, index) == bnorm_eltwise, "index is ", index,
                "; it must be that of an eltwise post-op");
        if (alg_kind != nullptr) *alg_kind = entries[index].algorithm;
        if (alpha != nullptr) *alpha = entries[index].alpha;
        if (beta != nullptr) *beta = entries[index].beta;
    });
}

bnorm_status_t bnorm_post_ops_append_sum(bnorm_post_ops_t post_ops, float /*scale*/,
                                         int32_t /*zero_point*/, bnorm_data_type_t /*data_type*/) {
    return guard([&] { append_post_op(post_ops, {bnorm_sum}); });
}

bnorm_status_t bnorm_post_ops_append_binary(bnorm_post_ops_t post_ops, bnorm_alg_kind_t alg_kind,
                                            const_bnorm_memory_desc_t src1_desc) {
    return guard([&] {
        require(alg_kind == bnorm_binary_add || alg_kind == bnorm_binary_mul, "alg_kind is ",
                static_cast<int>(alg_kind), "; it must be a bnorm_binary_* value");
        require(src1_desc != nullptr, "src1_desc is null");
        append_post_op(post_ops, {bnorm_binary, alg_kind});
    });
}
