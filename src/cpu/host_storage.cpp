#include "cpu/host_storage.hpp"

#include "common/error.hpp"

namespace bnorm::impl::cpu {

HostStorage::HostStorage(size_t bytes, void *handle) {
    if (handle == BNORM_MEMORY_ALLOCATE) {
        constexpr size_t cache_line = 64;
        handle = nullptr;
        if (bytes > 0 && posix_memalign(&handle, cache_line, bytes) != 0) {
            fail(bnorm_out_of_memory, "could not allocate a buffer of ", bytes, " bytes");
        }
        owned_.reset(handle);
    }
    set_handle(handle);
}

}  // namespace bnorm::impl::cpu
