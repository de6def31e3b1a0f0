#include "cpu/platform/isa.hpp"

#include <atomic>
#include <cstdlib>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "common/base/error.hpp"
#include "common/base/verbose.hpp"
#include "common/system/system.hpp"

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
        if (same_but_for_case(name, level.name)) return level.isa;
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
// The compilers' own checks need a support library that not every toolchain has.
struct Cpuid {
    Cpuid(unsigned leaf, unsigned subleaf) {
        __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
    }

    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
};

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// The sets of registers that the operating system saves.
unsigned saved_registers() {
    unsigned low = 0;
    __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
    return low;
}

bnorm_cpu_isa_t detect_isa() {
    constexpr unsigned ymm_registers = 0x6;
    constexpr unsigned zmm_registers = 0xe6;
    const Cpuid basic(1, 0);
    const Cpuid extended(7, 0);
    if (!has_all(basic.ecx, bit_SSE4_1)) return bnorm_cpu_isa_default;
    if (!has_all(basic.ecx, bit_OSXSAVE | bit_AVX) || !has_all(saved_registers(), ymm_registers))
        return bnorm_cpu_isa_sse41;
    if (!has_all(basic.ecx, bit_FMA | bit_F16C) ||
        !has_all(extended.ebx, bit_AVX2 | bit_BMI | bit_BMI2))
        return bnorm_cpu_isa_avx;
#ifdef BNORM_SOFTWARE_AVX512  // See tests/avx512.
    return bnorm_cpu_isa_avx512_core_bf16;
#endif
    if (!has_all(extended.ebx,
                 bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW | bit_AVX512CD) ||
        !has_all(saved_registers(), zmm_registers))
        return bnorm_cpu_isa_avx2;
    if (!has_all(extended.ecx, bit_AVX512VNNI)) return bnorm_cpu_isa_avx512_core;
    return has_all(Cpuid(7, 1).eax, bit_AVX512BF16) ? bnorm_cpu_isa_avx512_core_bf16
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

bool cpu_is_intel() noexcept {
#if defined(__x86_64__)
    return Cpuid(0, 0).ebx == signature_INTEL_ebx;
#else
    return false;
#endif
}

int sve_bits() noexcept {
    static const int bits = system::sve_bits();
    return bits;
}

}  // namespace bnorm::impl::cpu
