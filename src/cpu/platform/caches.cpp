#include "cpu/platform/caches.hpp"

#include "common/system/system.hpp"
#include "cpu/platform/isa.hpp"

namespace bnorm::impl::cpu {
namespace {

Caches detect_caches() {
    const bool is_wide = cpu_has(bnorm_cpu_isa_avx512_core);
    // The few of Intel's CPUs that have AVX-512 and are not servers have a small last level.
    Caches found{dim_t{1} << 20, dim_t{32} << 20, 16, !(is_wide && cpu_is_intel()), is_wide};
    for (const system::Cache &cache : system::caches()) {
        if (cache.level < 2 || cache.bytes <= 0) continue;
        if (cache.level == 2) found.core_bytes = cache.bytes;
        found.last_bytes = cache.bytes;
        found.last_sharers = larger(cache.sharers, 1);
    }
    return found;
}

}  // namespace

const Caches &caches() {
    static const Caches detected = detect_caches();
    return detected;
}

Reach reach_of(dim_t bytes, int threads, const Caches &caches) {
    if (bytes <= caches.core_bytes * threads) return Reach::near;
    // Tensors that take over two thirds of the cache push each other out. A virtual machine shows
    // its few cores all of a slow cache, of which they get a few times their own at best.
    const dim_t shared = caches.last_level_for(threads) * 2 / 3;
    const dim_t room =
        caches.last_is_fast ? shared : smaller(shared, 3 * caches.core_bytes * threads);
    return bytes <= room ? Reach::far : Reach::memory;
}

}  // namespace bnorm::impl::cpu
