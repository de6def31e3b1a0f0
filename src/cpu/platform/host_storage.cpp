#include "cpu/platform/host_storage.hpp"

#include "common/base/error.hpp"

namespace bnorm::impl::cpu {

HostStorage::HostStorage(size_t bytes, void *handle) {
    if (handle == BNORM_MEMORY_ALLOCATE) {
        handle = bytes > 0 ? operator new(bytes, cache_line, std::nothrow) : nullptr;
        if (bytes > 0 && handle == nullptr) {
            fail(bnorm_out_of_memory, "could not allocate a buffer of ", bytes, " bytes");
        }
        owned_.reset(handle);
    }
    set_handle(handle);
}

}  // namespace bnorm::impl::cpu
