#include "cpu/platform/isa.hpp"

#include <strings.h>

#include <atomic>
#include <cstdlib>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/prctl.h>
#endif

#include "common/base/error.hpp"
#include "common/base/verbose.hpp"

namespace bnorm::impl::cpu {
namespace {

struct Level {
    const char *name;
    bnorm_cpu_isa_t isa;
};

// The values of BNORM_MAX_CPU_ISA, from lowest to highest.
constexpr Level levels[] = {
    {"ALL", bnorm_cpu_isa_default},
    {"DEFAULT", bnorm_cpu_isa_default},
    {"SSE41", bnorm_cpu_isa_sse41},
    {"AVX", bnorm_cpu_isa_avx},
    {"AVX2", bnorm_cpu_isa_avx2},
    {"AVX2_VNNI", bnorm_cpu_isa_avx2_vnni},
    {"AVX2_VNNI_2", bnorm_cpu_isa_avx2_vnni_2},
    {"AVX512_CORE", bnorm_cpu_isa_avx512_core},
    {"AVX512_CORE_VNNI", bnorm_cpu_isa_avx512_core_vnni},
    {"AVX512_CORE_BF16", bnorm_cpu_isa_avx512_core_bf16},
    {"AVX512_CORE_FP16", bnorm_cpu_isa_avx512_core_fp16},
    {"AVX10_1_512", bnorm_cpu_isa_avx10_1_512},
    {"AVX512_CORE_AMX", bnorm_cpu_isa_avx512_core_amx},
    {"AVX10_1_512_AMX", bnorm_cpu_isa_avx10_1_512_amx},
};

constexpr int undecided = -1;
std::atomic<int> limit{undecided};

bnorm_cpu_isa_t limit_from_environment() {
    const char *name = std::getenv("BNORM_MAX_CPU_ISA");
    if (name == nullptr || *name == '\0') return bnorm_cpu_isa_default;
    for (const Level &level : levels) {
        if (strcasecmp(name, level.name) == 0) return level.isa;
    }
    if (verbose(Verbosity::executions)) print_verbose("ignored unknown BNORM_MAX_CPU_ISA", name);
    return bnorm_cpu_isa_default;
}

bool decide_limit(bnorm_cpu_isa_t isa) {
    int expected = undecided;
    return limit.compare_exchange_strong(expected, isa);
}

bool includes(int level, bnorm_cpu_isa_t isa) { return (level & isa) == isa; }

#if defined(__x86_64__)
// The compiler's checks include whether the operating system saves the registers.
bnorm_cpu_isa_t detect_isa() {
    __builtin_cpu_init();
    unsigned registers[4] = {};
    __get_cpuid(1, &registers[0], &registers[1], &registers[2], &registers[3]);
    const bool f16c = (registers[2] & bit_F16C) != 0;

    if (!__builtin_cpu_supports("sse4.1")) return bnorm_cpu_isa_default;
    if (!__builtin_cpu_supports("avx")) return bnorm_cpu_isa_sse41;
    if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
          __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") && f16c)) {
        return bnorm_cpu_isa_avx;
    }
    if (!(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
          __builtin_cpu_supports("avx512cd"))) {
        return bnorm_cpu_isa_avx2;
    }
    if (!__builtin_cpu_supports("avx512vnni")) return bnorm_cpu_isa_avx512_core;
    return __builtin_cpu_supports("avx512bf16") ? bnorm_cpu_isa_avx512_core_bf16
                                                : bnorm_cpu_isa_avx512_core_vnni;
}
#else
bnorm_cpu_isa_t detect_isa() { return bnorm_cpu_isa_default; }
#endif

}  // namespace

void limit_isa(bnorm_cpu_isa_t isa) {
    bool known = false;
    for (const Level &level : levels) known = known || level.isa == isa;
    require(known, "isa is ", static_cast<int>(isa), "; it must be one of bnorm_cpu_isa_t");
    require(decide_limit(isa),
            "the instruction set limit is already fixed; set it once, before the first primitive "
            "descriptor");
}

bool isa_is_allowed(bnorm_cpu_isa_t isa) noexcept {
    if (limit == undecided) decide_limit(limit_from_environment());
    return limit == bnorm_cpu_isa_default || includes(limit, isa);
}

bool cpu_has(bnorm_cpu_isa_t isa) noexcept {
    static const bnorm_cpu_isa_t detected = detect_isa();
    return includes(detected, isa);
}

bnorm_cpu_isa_t effective_isa() noexcept {
    bnorm_cpu_isa_t highest = bnorm_cpu_isa_default;
    for (const Level &level : levels) {
        if (isa_is_allowed(level.isa) && cpu_has(level.isa)) highest = level.isa;
    }
    return highest;
}

int sve_bits() noexcept {
#if defined(__aarch64__) && defined(PR_SVE_GET_VL)
    static const int length = prctl(PR_SVE_GET_VL);
    return length < 0 ? 0 : 8 * (length & PR_SVE_VL_LEN_MASK);
#else
    return 0;
#endif
}

}  // namespace bnorm::impl::cpu
