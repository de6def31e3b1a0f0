// Buffers on an OpenCL device. The handle of one is its cl_mem.
#pragma once

#include <atomic>
#include <mutex>

#include "common/runtime/arguments.hpp"
#include "gpu/runtime/engine.hpp"

namespace bnorm::impl::gpu {

class Buffer final : public Storage {
public:
    Buffer(GpuEngine &engine, size_t bytes, void *handle);

    // Retains the buffer.
    void set_handle(void *handle) override;
    void *map() override;
    void unmap(void *mapped) override;

    // For a scratchpad. Executions on different streams use it one after another, each waiting on
    // the device for the one before.
    struct Turn {
        std::mutex mutex;
        OwnedEvent previous;
        cl_command_queue queue =
            nullptr;  // That of `previous`. A queue outlives its unfinished commands.
    };
    Turn &turn() { return turn_; }

private:
    GpuEngine &engine_;
    OwnedBuffer allocated_;
    OwnedBuffer current_;
    // So that an unmap whose wait failed can be repeated.
    std::atomic<void *> unmapped_without_wait_{nullptr};
    Turn turn_;
};

// Null for null.
inline cl_mem buffer_of(const Argument *argument) {
    return argument ? static_cast<cl_mem>(argument->memory->storage->handle()) : nullptr;
}

// The number of a tensor's first element in its buffer, or 0 for null.
inline dim_t first_element_of(const Argument *tensor) {
    return tensor ? tensor->start() / larger(size_of(tensor->md->type), 1) : 0;
}

}  // namespace bnorm::impl::gpu
