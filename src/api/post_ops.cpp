// Lists of post-ops.
#include <cmath>

#include "api/boundary.hpp"
#include "common/base/names.hpp"
#include "common/runtime/attributes.hpp"

using namespace bnorm::impl;

namespace {

PostOp &append_post_op(bnorm_post_ops_t post_ops, bnorm_primitive_kind_t kind,
                       bnorm_alg_kind_t algorithm, double alpha = 0, double beta = 0) {
    constexpr size_t max_post_ops = 32;
    std::vector<PostOp> &entries = BNORM_NON_NULL(post_ops).entries;
    if (entries.size() == max_post_ops) {
        fail(bnorm_out_of_memory, "post_ops is full; it holds ", max_post_ops);
    }
    PostOp &op = entries.emplace_back();
    op.kind = kind;
    op.algorithm = algorithm;
    op.alpha = alpha;
    op.beta = beta;
    return op;
}

const PostOp &entry_of(const_bnorm_post_ops_t post_ops, int index, bnorm_primitive_kind_t kind) {
    const std::vector<PostOp> &entries = BNORM_NON_NULL(post_ops).entries;
    require(bnorm_post_ops_get_kind(post_ops, index) == kind, "index is ", index,
            "; it must be that of a post-op of kind ", name_of(kind));
    return entries[index];
}

template <class Value>
void give(Value *output, Value value) {
    if (output != nullptr) *output = value;
}

}  // namespace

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
    return bnorm_post_ops_append_eltwise_f64(post_ops, alg_kind, alpha, beta);
}

bnorm_status_t bnorm_post_ops_append_eltwise_f64(bnorm_post_ops_t post_ops,
                                                 bnorm_alg_kind_t alg_kind, double alpha,
                                                 double beta) {
    return guard([&] {
        require((alg_kind >= bnorm_eltwise_relu && alg_kind <= bnorm_eltwise_hardswish) ||
                    (alg_kind >= bnorm_eltwise_relu_use_dst_for_bwd &&
                     alg_kind <= bnorm_eltwise_clip_v2_use_dst_for_bwd),
                "alg_kind is ", static_cast<int>(alg_kind), "; it must be a bnorm_eltwise_* value");
        require(!std::isnan(alpha) && !std::isnan(beta), "alpha is ", alpha, " and beta is ", beta,
                "; neither may be NaN");
        append_post_op(post_ops, bnorm_eltwise, alg_kind, alpha, beta);
    });
}

bnorm_status_t bnorm_post_ops_get_params_eltwise(const_bnorm_post_ops_t post_ops, int index,
                                                 bnorm_alg_kind_t *alg_kind, float *alpha,
                                                 float *beta) {
    return guard([&] {
        const PostOp &op = entry_of(post_ops, index, bnorm_eltwise);
        give(alg_kind, op.algorithm);
        give(alpha, static_cast<float>(op.alpha));
        give(beta, static_cast<float>(op.beta));
    });
}

bnorm_status_t bnorm_post_ops_append_sum(bnorm_post_ops_t post_ops, float scale, int32_t zero_point,
                                         bnorm_data_type_t data_type) {
    return guard([&] {
        PostOp &op = append_post_op(post_ops, bnorm_sum, bnorm_alg_kind_undef, scale);
        op.zero_point = zero_point;
        op.type = data_type;
    });
}

bnorm_status_t bnorm_post_ops_get_params_sum(const_bnorm_post_ops_t post_ops, int index,
                                             float *scale, int32_t *zero_point,
                                             bnorm_data_type_t *data_type) {
    return guard([&] {
        const PostOp &op = entry_of(post_ops, index, bnorm_sum);
        give(scale, static_cast<float>(op.alpha));
        give(zero_point, op.zero_point);
        give(data_type, op.type);
    });
}

bnorm_status_t bnorm_post_ops_append_binary(bnorm_post_ops_t post_ops, bnorm_alg_kind_t alg_kind,
                                            const_bnorm_memory_desc_t src1_desc) {
    return bnorm_post_ops_append_binary_v2(post_ops, alg_kind, src1_desc, nullptr);
}

bnorm_status_t bnorm_post_ops_append_binary_v2(bnorm_post_ops_t post_ops, bnorm_alg_kind_t alg_kind,
                                               const_bnorm_memory_desc_t src1_desc,
                                               const_bnorm_memory_desc_t src2_desc) {
    return guard([&] {
        require(alg_kind >= bnorm_binary_add && alg_kind <= bnorm_binary_select, "alg_kind is ",
                static_cast<int>(alg_kind), "; it must be a bnorm_binary_* value");
        // Copies, because the descriptors may be those of an entry that appending moves.
        const MemoryDesc src1 = BNORM_NON_NULL(src1_desc);
        const MemoryDesc src2 =
            alg_kind == bnorm_binary_select ? BNORM_NON_NULL(src2_desc) : MemoryDesc{};
        PostOp &op = append_post_op(post_ops, bnorm_binary, alg_kind);
        op.src1 = src1;
        op.src2 = src2;
    });
}

bnorm_status_t bnorm_post_ops_get_params_binary(const_bnorm_post_ops_t post_ops, int index,
                                                bnorm_alg_kind_t *alg_kind,
                                                const_bnorm_memory_desc_t *src1_desc) {
    return bnorm_post_ops_get_params_binary_v2(post_ops, index, alg_kind, src1_desc, nullptr);
}

bnorm_status_t bnorm_post_ops_get_params_binary_v2(const_bnorm_post_ops_t post_ops, int index,
                                                   bnorm_alg_kind_t *alg_kind,
                                                   const_bnorm_memory_desc_t *src1_desc,
                                                   const_bnorm_memory_desc_t *src2_desc) {
    return guard([&] {
        const PostOp &op = entry_of(post_ops, index, bnorm_binary);
        give(alg_kind, op.algorithm);
        give(src1_desc, &op.src1);
        give(src2_desc, &op.src2);
    });
}

bnorm_status_t bnorm_post_ops_append_prelu(bnorm_post_ops_t post_ops, int mask) {
    return guard([&] {
        require(mask >= 0, "mask is ", mask, "; it may not be negative");
        append_post_op(post_ops, bnorm_prelu, bnorm_alg_kind_undef).mask = mask;
    });
}

bnorm_status_t bnorm_post_ops_get_params_prelu(const_bnorm_post_ops_t post_ops, int index,
                                               int *mask) {
    return guard([&] { give(mask, entry_of(post_ops, index, bnorm_prelu).mask); });
}
