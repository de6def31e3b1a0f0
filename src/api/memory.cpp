// Memory objects.
#include "common/runtime/memory.hpp"

#include "api/boundary.hpp"

using namespace bnorm::impl;

namespace {

Storage &storage_of(const_bnorm_memory_t memory, int index) {
    require_first_buffer(index);
    return *BNORM_NON_NULL(memory).storage;
}

}  // namespace

bnorm_status_t bnorm_memory_create(bnorm_memory_t *memory, const_bnorm_memory_desc_t memory_desc,
                                   bnorm_engine_t engine, void *handle) {
    return bnorm_memory_create_v2(memory, memory_desc, engine, 1, &handle);
}

bnorm_status_t bnorm_memory_create_v2(bnorm_memory_t *memory, const_bnorm_memory_desc_t memory_desc,
                                      bnorm_engine_t engine, int nhandles, void **handles) {
    return create(memory, "memory", [&] {
        require(nhandles == 1, "nhandles is ", nhandles, "; a tensor has one buffer");
        return bnorm_memory(BNORM_NON_NULL(memory_desc), BNORM_NON_NULL(engine),
                            BNORM_NON_NULL(handles));
    });
}

bnorm_status_t bnorm_memory_get_memory_desc(const_bnorm_memory_t memory,
                                            const_bnorm_memory_desc_t *memory_desc) {
    return guard([&] { BNORM_NON_NULL(memory_desc) = &BNORM_NON_NULL(memory).md; });
}

bnorm_status_t bnorm_memory_get_engine(const_bnorm_memory_t memory, bnorm_engine_t *engine) {
    return guard([&] { BNORM_NON_NULL(engine) = BNORM_NON_NULL(memory).engine.get(); });
}

bnorm_status_t bnorm_memory_get_data_handle(const_bnorm_memory_t memory, void **handle) {
    return bnorm_memory_get_data_handle_v2(memory, handle, 0);
}

bnorm_status_t bnorm_memory_get_data_handle_v2(const_bnorm_memory_t memory, void **handle,
                                               int index) {
    return guard([&] { BNORM_NON_NULL(handle) = storage_of(memory, index).handle(); });
}

bnorm_status_t bnorm_memory_set_data_handle(bnorm_memory_t memory, void *handle) {
    return bnorm_memory_set_data_handle_v2(memory, handle, 0);
}

bnorm_status_t bnorm_memory_set_data_handle_v2(bnorm_memory_t memory, void *handle, int index) {
    return guard([&] {
        require(handle != BNORM_MEMORY_ALLOCATE,
                "handle is BNORM_MEMORY_ALLOCATE, which only bnorm_memory_create takes");
        storage_of(memory, index).set_handle(handle);
    });
}

bnorm_status_t bnorm_memory_map_data(const_bnorm_memory_t memory, void **mapped_ptr) {
    return bnorm_memory_map_data_v2(memory, mapped_ptr, 0);
}

bnorm_status_t bnorm_memory_map_data_v2(const_bnorm_memory_t memory, void **mapped_ptr, int index) {
    return guard([&] {
        void *&address = BNORM_NON_NULL(mapped_ptr);
        address = storage_of(memory, index).map();
    });
}

bnorm_status_t bnorm_memory_unmap_data(const_bnorm_memory_t memory, void *mapped_ptr) {
    return bnorm_memory_unmap_data_v2(memory, mapped_ptr, 0);
}

bnorm_status_t bnorm_memory_unmap_data_v2(const_bnorm_memory_t memory, void *mapped_ptr,
                                          int index) {
    return guard([&] { storage_of(memory, index).unmap(mapped_ptr); });
}

bnorm_status_t bnorm_memory_destroy(bnorm_memory_t memory) { return destroy(memory); }
