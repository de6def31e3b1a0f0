#include "gpu/runtime/buffer.hpp"

#include "common/base/error.hpp"

namespace bnorm::impl::gpu {
namespace {

// Sub-buffers of one parent can overlap, and so can buffers over the host's memory.
Storage::Place place_of(cl_mem buffer) {
    const auto bytes = property<size_t>(cl().GetMemObjectInfo, buffer, CL_MEM_SIZE);
    if ((property<cl_mem_flags>(cl().GetMemObjectInfo, buffer, CL_MEM_FLAGS) &
         CL_MEM_USE_HOST_PTR) != 0) {
        return {nullptr,
                reinterpret_cast<uintptr_t>(
                    property<void *>(cl().GetMemObjectInfo, buffer, CL_MEM_HOST_PTR)),
                bytes};
    }
    auto *parent = property<cl_mem>(cl().GetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
    return {parent ? parent : buffer,
            property<size_t>(cl().GetMemObjectInfo, buffer, CL_MEM_OFFSET), bytes};
}

}  // namespace

Buffer::Buffer(GpuEngine &engine, size_t bytes, void *handle) : engine_(engine) {
    if (handle == BNORM_MEMORY_ALLOCATE) {
        const auto limit =
            property<cl_ulong>(cl().GetDeviceInfo, engine.device(), CL_DEVICE_MAX_MEM_ALLOC_SIZE);
        if (bytes > limit) {
            fail(bnorm_out_of_memory, "a buffer of ", bytes,
                 " bytes is past the device's CL_DEVICE_MAX_MEM_ALLOC_SIZE of ", limit);
        }
        if (bytes > 0) {
            allocated_ = create<OwnedBuffer>(cl().CreateBuffer, "clCreateBuffer", engine.context(),
                                             CL_MEM_READ_WRITE, bytes, nullptr);
        }
        handle = allocated_.get();
    }
    set_handle(handle);
}

void Buffer::set_handle(void *handle) {
    auto *buffer = static_cast<cl_mem>(handle);
    Place place;
    if (buffer != nullptr) {
        require(property<cl_context>(cl().GetMemObjectInfo, buffer, CL_MEM_CONTEXT) ==
                    engine_.context(),
                "the cl_mem is of another context; it must be of the engine's");
        require(property<cl_mem_object_type>(cl().GetMemObjectInfo, buffer, CL_MEM_TYPE) ==
                    CL_MEM_OBJECT_BUFFER,
                "the cl_mem is an image or a pipe; it must be a buffer");
        place = place_of(buffer);
        check(cl().RetainMemObject(buffer), "clRetainMemObject");
    }
    current_ = OwnedBuffer(buffer);
    point_at(handle, place);
}

void *Buffer::map() {
    if (!current_.get()) return nullptr;
    cl_int code = CL_SUCCESS;
    void *mapped = cl().EnqueueMapBuffer(engine_.service_queue(), current_.get(), CL_TRUE,
                                         CL_MAP_READ | CL_MAP_WRITE, 0, place().capacity, 0,
                                         nullptr, nullptr, &code);
    check(code, "clEnqueueMapBuffer");
    unmapped_without_wait_ = nullptr;
    return mapped;
}

void Buffer::unmap(void *mapped) {
    if (!current_.get() || mapped == nullptr) return;
    if (unmapped_without_wait_.exchange(nullptr) != mapped) {
        check(cl().EnqueueUnmapMemObject(engine_.service_queue(), current_.get(), mapped, 0,
                                         nullptr, nullptr),
              "clEnqueueUnmapMemObject");
    }
    const cl_int code = cl().Finish(engine_.service_queue());
    if (code != CL_SUCCESS) unmapped_without_wait_ = mapped;
    check(code, "clFinish");
}

}  // namespace bnorm::impl::gpu
