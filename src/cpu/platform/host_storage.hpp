// Buffers in the process's own memory.
#pragma once

#include <atomic>
#include <memory>
#include <new>

#include "common/runtime/arguments.hpp"

namespace bnorm::impl::cpu {

class HostStorage final : public Storage {
public:
    HostStorage(size_t bytes, void *handle);

    void set_handle(void *handle) override {
        point_at(handle, {nullptr, reinterpret_cast<uintptr_t>(handle)});
    }
    void *map() override { return handle(); }
    void unmap(void * /*mapped*/) override {}

    // For a scratchpad, which one execution at a time may use.
    bool try_claim() { return !claimed_.exchange(true, std::memory_order_acquire); }
    void release() { claimed_.store(false, std::memory_order_release); }

private:
    static constexpr std::align_val_t cache_line{64};

    struct Free {
        void operator()(void *buffer) const { operator delete(buffer, cache_line); }
    };

    std::unique_ptr<void, Free> owned_;
    std::atomic<bool> claimed_{false};
};

}  // namespace bnorm::impl::cpu
