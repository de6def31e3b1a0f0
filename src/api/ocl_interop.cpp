// OpenCL interoperability.
#include "api/boundary.hpp"
#include "bnorm_ocl.h"
#include "common/runtime/primitive.hpp"
#include "gpu/runtime/stream.hpp"

using namespace bnorm::impl;
using namespace bnorm::impl::gpu;

namespace {

GpuStream &gpu_stream(bnorm_stream_t stream) {
    as_gpu(*BNORM_NON_NULL(stream).engine);
    return static_cast<GpuStream &>(*stream);
}

Storage &gpu_storage(const_bnorm_memory_t memory) {
    as_gpu(*BNORM_NON_NULL(memory).engine);
    return *memory->storage;
}

}  // namespace

bnorm_status_t bnorm_ocl_interop_engine_create(bnorm_engine_t *engine, cl_device_id device,
                                               cl_context context) {
    return guard([&] {
        bnorm_engine_t &handle = BNORM_NON_NULL(engine);
        require(device != nullptr, "device is null");
        require(context != nullptr, "context is null");
        handle = hand_over(std::make_shared<GpuEngine>(device, context));
    });
}

bnorm_status_t bnorm_ocl_interop_engine_get_context(bnorm_engine_t engine, cl_context *context) {
    return guard([&] { BNORM_NON_NULL(context) = as_gpu(BNORM_NON_NULL(engine)).context(); });
}

bnorm_status_t bnorm_ocl_interop_get_device(bnorm_engine_t engine, cl_device_id *device) {
    return guard([&] { BNORM_NON_NULL(device) = as_gpu(BNORM_NON_NULL(engine)).device(); });
}

bnorm_status_t bnorm_ocl_interop_stream_create(bnorm_stream_t *stream, bnorm_engine_t engine,
                                               cl_command_queue queue) {
    return guard([&] {
        bnorm_stream_t &handle = BNORM_NON_NULL(stream);
        GpuEngine &owner = as_gpu(BNORM_NON_NULL(engine));
        require(queue != nullptr, "queue is null");
        require(property<cl_context>(cl().GetCommandQueueInfo, queue, CL_QUEUE_CONTEXT) ==
                        owner.context() &&
                    property<cl_device_id>(cl().GetCommandQueueInfo, queue, CL_QUEUE_DEVICE) ==
                        owner.device(),
                "queue is of another context or device; it must be of the engine's");
        handle = new GpuStream(owner, queue);
    });
}

bnorm_status_t bnorm_ocl_interop_stream_get_command_queue(bnorm_stream_t stream,
                                                          cl_command_queue *queue) {
    return guard([&] { BNORM_NON_NULL(queue) = gpu_stream(stream).queue(); });
}

bnorm_status_t bnorm_ocl_interop_memory_create(bnorm_memory_t *memory,
                                               const_bnorm_memory_desc_t memory_desc,
                                               bnorm_engine_t engine,
                                               bnorm_ocl_interop_memory_kind_t memory_kind,
                                               void *handle) {
    return bnorm::impl::create(memory, "memory", [&] {
        require_support(memory_kind == bnorm_ocl_interop_buffer, "memory_kind is ",
                        static_cast<int>(memory_kind),
                        "; only bnorm_ocl_interop_buffer is supported");
        return bnorm_memory(BNORM_NON_NULL(memory_desc), as_gpu(BNORM_NON_NULL(engine)), handle);
    });
}

bnorm_status_t bnorm_ocl_interop_memory_get_memory_kind(
    const_bnorm_memory_t memory, bnorm_ocl_interop_memory_kind_t *memory_kind) {
    return guard([&] {
        gpu_storage(memory);
        BNORM_NON_NULL(memory_kind) = bnorm_ocl_interop_buffer;
    });
}

bnorm_status_t bnorm_ocl_interop_memory_get_mem_object(const_bnorm_memory_t memory,
                                                       cl_mem *mem_object) {
    return guard(
        [&] { BNORM_NON_NULL(mem_object) = static_cast<cl_mem>(gpu_storage(memory).handle()); });
}

bnorm_status_t bnorm_ocl_interop_memory_set_mem_object(bnorm_memory_t memory, cl_mem mem_object) {
    return guard([&] { gpu_storage(memory).set_handle(mem_object); });
}

bnorm_status_t bnorm_ocl_interop_primitive_execute(const_bnorm_primitive_t primitive,
                                                   bnorm_stream_t stream, int nargs,
                                                   const bnorm_exec_arg_t *args,
                                                   const cl_event *deps, int ndeps,
                                                   cl_event *return_event) {
    return guard([&] {
        require(ndeps == 0 || (ndeps > 0 && deps != nullptr), "ndeps is ", ndeps,
                "; it must be 0, or the length of deps");
        OwnedEvent done;
        GpuStream with_events(gpu_stream(stream),
                              {deps, static_cast<cl_uint>(ndeps), return_event ? &done : nullptr});
        BNORM_NON_NULL(primitive).execute(with_events, args, nargs);
        if (return_event != nullptr) *return_event = done.give_away();
    });
}
