// The primitive descriptor of each operation.
#include <memory>

#include "api/boundary.hpp"
#include "common/batch_norm.hpp"
#include "common/primitive_desc.hpp"
#include "common/reorder.hpp"

using namespace bnorm::impl;

namespace {

bnorm_status_t create_batch_norm(bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine,
                                 const BatchNorm::Request &request) {
    return create(primitive_desc, "primitive_desc", [&] {
        return PrimitiveDesc(std::make_shared<BatchNorm>(BNORM_NON_NULL(engine), request));
    });
}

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
    return create_batch_norm(
        primitive_desc, engine,
        {false, prop_kind, src_desc, dst_desc, nullptr, epsilon, flags, nullptr, attr});
}

bnorm_status_t bnorm_batch_normalization_backward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t diff_src_desc, const_bnorm_memory_desc_t diff_dst_desc,
    const_bnorm_memory_desc_t src_desc, float epsilon, unsigned flags,
    const_bnorm_primitive_desc_t hint_fwd_pd, const_bnorm_primitive_attr_t attr) {
    return create_batch_norm(primitive_desc, engine,
                             {true, prop_kind, src_desc, diff_src_desc, diff_dst_desc, epsilon,
                              flags, hint_fwd_pd, attr});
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

bnorm_status_t bnorm_reorder_primitive_desc_create(bnorm_primitive_desc_t *reorder_primitive_desc,
                                                   const_bnorm_memory_desc_t src_desc,
                                                   bnorm_engine_t src_engine,
                                                   const_bnorm_memory_desc_t dst_desc,
                                                   bnorm_engine_t dst_engine,
                                                   const_bnorm_primitive_attr_t attr) {
    return create(reorder_primitive_desc, "reorder_primitive_desc", [&] {
        return PrimitiveDesc(
            std::make_shared<Reorder>(BNORM_NON_NULL(src_desc), BNORM_NON_NULL(src_engine),
                                      BNORM_NON_NULL(dst_desc), BNORM_NON_NULL(dst_engine), attr));
    });
}
