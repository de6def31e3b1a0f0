#include "cpu/platform/tuning.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "common/base/text.hpp"
#include "common/base/verbose.hpp"
#include "common/system/system.hpp"
#include "cpu/platform/isa.hpp"

namespace bnorm::impl::cpu {
namespace {

Tuning with_own_caches(Tuning profile) {
    for (const system::Cache &cache : system::caches()) {
        if (cache.level < 2 || cache.bytes <= 0) continue;
        if (cache.level == 2) profile.core_bytes = cache.bytes;
        profile.last_bytes = cache.bytes;
        profile.last_sharers = larger(cache.sharers, 1);
    }
    return profile;
}

// A profile's name, alone or with the KB of two caches.
std::optional<Tuning> parse(const char *setting) {
    char name[8] = {};
    int kilobytes[2] = {};
    int parsed = 0;
    // NOLINTNEXTLINE(cert-err34-c): seven digits cannot overflow.
    const int fields = std::sscanf(setting, "%7[^,]%n,%7d,%7d%n", name, &parsed, kilobytes,
                                   kilobytes + 1, &parsed);
    if (setting[parsed] != '\0' || (fields == 3 && std::min(kilobytes[0], kilobytes[1]) <= 0))
        return std::nullopt;
    for (const Tuning &profile : {narrow_cores, wide_cores, mesh_cores}) {
        if (!same_but_for_case(name, profile.name)) continue;
        Tuning chosen = with_own_caches(profile);
        if (fields < 3) return chosen;
        chosen.core_bytes = dim_t{kilobytes[0]} << 10;
        chosen.last_bytes = dim_t{kilobytes[1]} << 10;
        return chosen;
    }
    return std::nullopt;
}

Tuning choose_tuning() {
    if (const char *setting = std::getenv("BNORM_CPU_TUNING"); setting && *setting != '\0') {
        if (const std::optional<Tuning> chosen = parse(setting)) return *chosen;
        if (verbose(Verbosity::executions))
            print_verbose("ignored unknown BNORM_CPU_TUNING", setting);
    }
    if (!cpu_has(bnorm_cpu_isa_avx512_core)) return with_own_caches(narrow_cores);
    // The few of Intel's CPUs that have AVX-512 and are not servers have a small last level.
    return with_own_caches(cpu_is_intel() ? mesh_cores : wide_cores);
}

}  // namespace

const Tuning &tuning() {
    static const Tuning chosen = choose_tuning();
    return chosen;
}

// Tensors that take over two thirds of the last cache push each other out.
Reach Tuning::reach_of(dim_t bytes, int threads) const {
    if (bytes <= core_bytes * threads) return Reach::near;
    const dim_t room =
        smaller(last_level_for(threads) * 2 / 3, most_core_caches * core_bytes * threads);
    return bytes <= room ? Reach::far : Reach::memory;
}

}  // namespace bnorm::impl::cpu
