// The primitive descriptor of each operation.
#include <memory>

#include "api/boundary.hpp"
#include "common/ops/batch_norm.hpp"
#include "common/ops/folding.hpp"
#include "common/ops/group_norm.hpp"
#include "common/ops/late_reorder.hpp"
#include "common/ops/layer_norm.hpp"
#include "common/ops/moments_merge.hpp"
#include "common/ops/reorder.hpp"
#include "common/runtime/primitive_desc.hpp"

using namespace bnorm::impl;

namespace {

template <class Kind, class... Args>
bnorm_status_t describe(bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine,
                        const Args &...args) {
    return create(primitive_desc, "primitive_desc", [&] {
        return PrimitiveDesc(std::make_shared<Kind>(BNORM_NON_NULL(engine), args...));
    });
}

using Request = Normalization::Request;

// A descriptor only plans: the costly steps wait for its primitive. So to check is to make one.
template <class Create, class... Args>
bnorm_status_t check_support(Create create_desc, Args... args) {
    bnorm_primitive_desc_t desc = nullptr;
    const bnorm_status_t status = create_desc(&desc, args...);
    destroy(desc);
    return status;
}

}  // namespace

bnorm_status_t bnorm_batch_normalization_forward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t dst_desc, float epsilon,
    unsigned flags, const_bnorm_primitive_attr_t attr) {
    return describe<BatchNorm>(
        primitive_desc, engine,
        Request{false, prop_kind, src_desc, dst_desc, nullptr, epsilon, flags, attr});
}

bnorm_status_t bnorm_batch_normalization_backward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t diff_src_desc, const_bnorm_memory_desc_t diff_dst_desc,
    const_bnorm_memory_desc_t src_desc, float epsilon, unsigned flags,
    const_bnorm_primitive_desc_t hint_fwd_pd, const_bnorm_primitive_attr_t attr) {
    return describe<BatchNorm>(primitive_desc, engine,
                               Request{true, prop_kind, src_desc, diff_src_desc, diff_dst_desc,
                                       epsilon, flags, attr, hint_fwd_pd});
}

bnorm_status_t bnorm_batch_normalization_forward_check_support(bnorm_engine_t engine,
                                                               bnorm_prop_kind_t prop_kind,
                                                               const_bnorm_memory_desc_t src_desc,
                                                               const_bnorm_memory_desc_t dst_desc,
                                                               float epsilon, unsigned flags,
                                                               const_bnorm_primitive_attr_t attr) {
    return check_support(bnorm_batch_normalization_forward_primitive_desc_create, engine, prop_kind,
                         src_desc, dst_desc, epsilon, flags, attr);
}

bnorm_status_t bnorm_batch_normalization_backward_check_support(
    bnorm_engine_t engine, bnorm_prop_kind_t prop_kind, const_bnorm_memory_desc_t diff_src_desc,
    const_bnorm_memory_desc_t diff_dst_desc, const_bnorm_memory_desc_t src_desc, float epsilon,
    unsigned flags, const_bnorm_primitive_desc_t hint_fwd_pd, const_bnorm_primitive_attr_t attr) {
    return check_support(bnorm_batch_normalization_backward_primitive_desc_create, engine,
                         prop_kind, diff_src_desc, diff_dst_desc, src_desc, epsilon, flags,
                         hint_fwd_pd, attr);
}

bnorm_status_t bnorm_moments_merge_primitive_desc_create(bnorm_primitive_desc_t *primitive_desc,
                                                         bnorm_engine_t engine, bnorm_dim_t shards,
                                                         bnorm_dim_t channels,
                                                         const_bnorm_primitive_attr_t attr) {
    return describe<MomentsMerge>(primitive_desc, engine, shards, channels, attr);
}

bnorm_status_t bnorm_folding_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine,
    const_bnorm_memory_desc_t weights_desc, bnorm_data_type_t bias_data_type, int channel_axis,
    int group_axis, bnorm_dim_t groups, float epsilon, unsigned flags,
    const_bnorm_primitive_attr_t attr) {
    return describe<Folding>(primitive_desc, engine,
                             Folding::Request{weights_desc, bias_data_type, channel_axis,
                                              group_axis, groups, epsilon, flags, attr});
}

bnorm_status_t bnorm_group_normalization_forward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t dst_desc, bnorm_dim_t groups,
    float epsilon, unsigned flags, const_bnorm_primitive_attr_t attr) {
    return describe<GroupNorm>(
        primitive_desc, engine,
        Request{false, prop_kind, src_desc, dst_desc, nullptr, epsilon, flags, attr}, groups);
}

bnorm_status_t bnorm_group_normalization_backward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t diff_src_desc, const_bnorm_memory_desc_t diff_dst_desc,
    const_bnorm_memory_desc_t src_desc, bnorm_dim_t groups, float epsilon, unsigned flags,
    const_bnorm_primitive_desc_t hint_fwd_pd, const_bnorm_primitive_attr_t attr) {
    return describe<GroupNorm>(primitive_desc, engine,
                               Request{true, prop_kind, src_desc, diff_src_desc, diff_dst_desc,
                                       epsilon, flags, attr, hint_fwd_pd},
                               groups);
}

bnorm_status_t bnorm_layer_normalization_forward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t dst_desc,
    const_bnorm_memory_desc_t stat_desc, float epsilon, unsigned flags,
    const_bnorm_primitive_attr_t attr) {
    return bnorm_layer_normalization_forward_primitive_desc_create_v2(
        primitive_desc, engine, prop_kind, src_desc, dst_desc, stat_desc, bnorm_data_type_undef,
        epsilon, flags, attr);
}

bnorm_status_t bnorm_layer_normalization_forward_primitive_desc_create_v2(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t dst_desc,
    const_bnorm_memory_desc_t stat_desc, bnorm_data_type_t scale_shift_data_type, float epsilon,
    unsigned flags, const_bnorm_primitive_attr_t attr) {
    return describe<LayerNorm>(
        primitive_desc, engine,
        Request{false, prop_kind, src_desc, dst_desc, nullptr, epsilon, flags, attr}, stat_desc,
        scale_shift_data_type, scale_shift_data_type);
}

bnorm_status_t bnorm_layer_normalization_backward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t diff_src_desc, const_bnorm_memory_desc_t diff_dst_desc,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t stat_desc, float epsilon,
    unsigned flags, const_bnorm_primitive_desc_t hint_fwd_pd, const_bnorm_primitive_attr_t attr) {
    return bnorm_layer_normalization_backward_primitive_desc_create_v2(
        primitive_desc, engine, prop_kind, diff_src_desc, diff_dst_desc, src_desc, stat_desc,
        bnorm_data_type_undef, bnorm_data_type_undef, epsilon, flags, hint_fwd_pd, attr);
}

bnorm_status_t bnorm_layer_normalization_backward_primitive_desc_create_v2(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t diff_src_desc, const_bnorm_memory_desc_t diff_dst_desc,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t stat_desc,
    bnorm_data_type_t diff_scale_shift_data_type, bnorm_data_type_t scale_shift_data_type,
    float epsilon, unsigned flags, const_bnorm_primitive_desc_t hint_fwd_pd,
    const_bnorm_primitive_attr_t attr) {
    return describe<LayerNorm>(primitive_desc, engine,
                               Request{true, prop_kind, src_desc, diff_src_desc, diff_dst_desc,
                                       epsilon, flags, attr, hint_fwd_pd},
                               stat_desc, scale_shift_data_type, diff_scale_shift_data_type);
}

bnorm_status_t bnorm_reorder_primitive_desc_create(bnorm_primitive_desc_t *reorder_primitive_desc,
                                                   const_bnorm_memory_desc_t src_desc,
                                                   bnorm_engine_t src_engine,
                                                   const_bnorm_memory_desc_t dst_desc,
                                                   bnorm_engine_t dst_engine,
                                                   const_bnorm_primitive_attr_t attr) {
    return create(reorder_primitive_desc, "reorder_primitive_desc", [&] {
        const MemoryDesc &src = BNORM_NON_NULL(src_desc);
        const MemoryDesc &dst = BNORM_NON_NULL(dst_desc);
        Engine &from = BNORM_NON_NULL(src_engine);
        Engine &to = BNORM_NON_NULL(dst_engine);
        if (src.has_runtime_values() || dst.has_runtime_values())
            return PrimitiveDesc(std::make_shared<LateReorder>(src, from, dst, to, attr));
        return PrimitiveDesc(std::make_shared<Reorder>(src, from, dst, to, attr));
    });
}
