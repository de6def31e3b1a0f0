// Primitive descriptors and primitives, whatever their operation.
#include "common/runtime/primitive.hpp"

#include "api/boundary.hpp"

using namespace bnorm::impl;

namespace {

// For the queries that return their answer: `applies` says that it has the type `Result`.
template <class Result>
Result query_or_zero(const_bnorm_primitive_desc_t primitive_desc, bnorm_query_t what, int index,
                     bool applies) {
    Result result{};
    guard([&] {
        require(applies, "what is ", static_cast<int>(what),
                "; its answer is of another type than this function returns");
        BNORM_NON_NULL(primitive_desc).query(what, index, &result);
    });
    return result;
}

}  // namespace

bnorm_status_t bnorm_primitive_desc_next_impl(bnorm_primitive_desc_t primitive_desc) {
    bool moved = false;
    const bnorm_status_t status =
        guard([&] { moved = BNORM_NON_NULL(primitive_desc).next_implementation(); });
    return status == bnorm_success && !moved ? bnorm_last_impl_reached : status;
}

bnorm_status_t bnorm_primitive_desc_clone(bnorm_primitive_desc_t *primitive_desc,
                                          const_bnorm_primitive_desc_t existing_primitive_desc) {
    return create(primitive_desc, "primitive_desc",
                  [&] { return BNORM_NON_NULL(existing_primitive_desc).pinned(); });
}

bnorm_status_t bnorm_primitive_desc_get_attr(const_bnorm_primitive_desc_t primitive_desc,
                                             const_bnorm_primitive_attr_t *attr) {
    return guard(
        [&] { BNORM_NON_NULL(attr) = &BNORM_NON_NULL(primitive_desc).operation().attributes(); });
}

bnorm_status_t bnorm_primitive_desc_query(const_bnorm_primitive_desc_t primitive_desc,
                                          bnorm_query_t what, int index, void *result) {
    return guard([&] {
        require(result != nullptr, "result is null");
        BNORM_NON_NULL(primitive_desc).query(what, index, result);
    });
}

const_bnorm_memory_desc_t bnorm_primitive_desc_query_md(const_bnorm_primitive_desc_t primitive_desc,
                                                        bnorm_query_t what, int index) {
    return query_or_zero<const_bnorm_memory_desc_t>(
        primitive_desc, what, index, what > bnorm_query_some_md && what <= bnorm_query_exec_arg_md);
}

int bnorm_primitive_desc_query_s32(const_bnorm_primitive_desc_t primitive_desc, bnorm_query_t what,
                                   int index) {
    return query_or_zero<int>(
        primitive_desc, what, index,
        what == bnorm_query_num_of_inputs_s32 || what == bnorm_query_num_of_outputs_s32);
}

bnorm_status_t bnorm_primitive_desc_destroy(bnorm_primitive_desc_t primitive_desc) {
    return destroy(primitive_desc);
}

bnorm_status_t bnorm_primitive_create(bnorm_primitive_t *primitive,
                                      const_bnorm_primitive_desc_t primitive_desc) {
    return create(primitive, "primitive",
                  [&] { return bnorm_primitive(BNORM_NON_NULL(primitive_desc)); });
}

bnorm_status_t bnorm_primitive_create_from_cache_blob(bnorm_primitive_t *primitive,
                                                      const_bnorm_primitive_desc_t primitive_desc,
                                                      size_t size, const uint8_t *cache_blob) {
    return create(primitive, "primitive", [&] {
        const PrimitiveDesc &desc = BNORM_NON_NULL(primitive_desc);
        require(size > 0, "size is 0; it must be that of cache_blob");
        const auto *bytes = reinterpret_cast<const char *>(&BNORM_NON_NULL(cache_blob));
        desc.code_cache().restore({bytes, size});
        return bnorm_primitive(desc);
    });
}

bnorm_status_t bnorm_primitive_get_cache_blob(const_bnorm_primitive_t primitive, size_t *size,
                                              uint8_t *cache_blob) {
    return guard([&] {
        size_t &room = BNORM_NON_NULL(size);
        give_blob(BNORM_NON_NULL(primitive).desc().code_cache().blob(), room, cache_blob);
    });
}

bnorm_status_t bnorm_primitive_get_primitive_desc(const_bnorm_primitive_t primitive,
                                                  const_bnorm_primitive_desc_t *primitive_desc) {
    return guard([&] { BNORM_NON_NULL(primitive_desc) = &BNORM_NON_NULL(primitive).desc(); });
}

bnorm_status_t bnorm_primitive_destroy(bnorm_primitive_t primitive) { return destroy(primitive); }
