// Memory that the threads of one execution share.
#pragma once

#include <optional>

#include "cpu/platform/host_storage.hpp"
#include "cpu/platform/thread_memory.hpp"

namespace bnorm::impl::cpu {

// It is the scratchpad, unless there is none or another execution has that. Then it is borrowed as
// the memory of threads is. More than one thread's share is allocated, and the process does not
// keep it.
class Scratch {
public:
    // The size of a scratchpad that has so many bytes from the start of a cache line on.
    static dim_t with_alignment(dim_t bytes) { return bytes > 0 ? bytes + cache_line : 0; }

    explicit Scratch(dim_t bytes, const Argument *scratchpad = nullptr) {
        if (bytes > 0) take(bytes, scratchpad);
    }
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;
    ~Scratch() {
        if (claimed_) claimed_->release();
    }

    char *data() const { return data_; }

private:
    static constexpr dim_t cache_line = 64;

    void take(dim_t bytes, const Argument *scratchpad);

    char *data_ = nullptr;
    HostStorage *claimed_ = nullptr;
    std::optional<ThreadMemory> borrowed_;
    std::unique_ptr<HostStorage> own_;
};

}  // namespace bnorm::impl::cpu
