// oneDNN's process-wide settings that have nothing to act on here.
#include <atomic>

#include "api/boundary.hpp"

using namespace bnorm::impl;

namespace {

std::atomic<bnorm_cpu_isa_hints_t> hints{bnorm_cpu_isa_no_hints};
std::atomic<bnorm_fpmath_mode_t> default_fpmath_mode{bnorm_fpmath_mode_strict};
std::atomic<int> cache_capacity{1024};

}  // namespace

bnorm_cpu_isa_hints_t bnorm_get_cpu_isa_hints() { return hints; }

bnorm_status_t bnorm_set_cpu_isa_hints(bnorm_cpu_isa_hints_t isa_hints) {
    return guard([&] {
        hints = one_of(isa_hints, bnorm_cpu_isa_prefer_ymm, "isa_hints", "bnorm_cpu_isa_hints_t");
    });
}

bnorm_status_t bnorm_get_default_fpmath_mode(bnorm_fpmath_mode_t *mode) {
    return guard([&] { BNORM_NON_NULL(mode) = default_fpmath_mode; });
}

bnorm_status_t bnorm_set_default_fpmath_mode(bnorm_fpmath_mode_t mode) {
    return guard([&] { default_fpmath_mode = checked(mode); });
}

bnorm_status_t bnorm_get_primitive_cache_capacity(int *capacity) {
    return guard([&] { BNORM_NON_NULL(capacity) = cache_capacity; });
}

bnorm_status_t bnorm_set_primitive_cache_capacity(int capacity) {
    return guard([&] {
        require(capacity >= 0, "capacity is ", capacity, "; it may not be negative");
        cache_capacity = capacity;
    });
}

bnorm_status_t bnorm_set_jit_dump(int /*enable*/) { return bnorm_success; }

bnorm_status_t bnorm_set_jit_profiling_flags(unsigned flags) {
    constexpr unsigned known = BNORM_JIT_PROFILE_VTUNE | BNORM_JIT_PROFILE_LINUX_PERF |
                               BNORM_JIT_PROFILE_LINUX_JITDUMP_USE_TSC;
    return guard([&] {
        require((flags & ~known) == 0, "flags is ", flags,
                "; it must combine BNORM_JIT_PROFILE_* values");
    });
}

bnorm_status_t bnorm_set_jit_profiling_jitdumpdir(const char * /*dir*/) { return bnorm_success; }
