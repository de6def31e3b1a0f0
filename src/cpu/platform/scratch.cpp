#include "cpu/platform/scratch.hpp"

namespace bnorm::impl::cpu {

void Scratch::take(dim_t bytes, const Argument *scratchpad) {
    auto *storage =
        scratchpad ? static_cast<HostStorage *>(scratchpad->memory->storage.get()) : nullptr;
    if (storage && storage->try_claim()) {
        claimed_ = storage;
        data_ = host_data<char>(scratchpad);
        data_ += -reinterpret_cast<uintptr_t>(data_) % cache_line;
    } else if (bytes <= dim_t{ThreadMemory::bytes_for_each}) {
        data_ = static_cast<char *>(borrowed_.emplace(1).of(0));
    } else {
        own_ = std::make_unique<HostStorage>(bytes, BNORM_MEMORY_ALLOCATE);
        data_ = static_cast<char *>(own_->handle());
    }
}

}  // namespace bnorm::impl::cpu
