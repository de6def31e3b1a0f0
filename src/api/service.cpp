// The library's version, messages and process-wide settings.
#include "api/boundary.hpp"
#include "common/base/verbose.hpp"
#include "cpu/platform/isa.hpp"

using namespace bnorm::impl;

const char *bnorm_get_last_error() { return last_failure(); }

const bnorm_version_t *bnorm_version() {
    static constexpr bnorm_version_t version{BNORM_VERSION_MAJOR, BNORM_VERSION_MINOR,
                                             BNORM_VERSION_PATCH, BNORM_COMMIT,
                                             BNORM_CPU_RUNTIME,   BNORM_GPU_RUNTIME};
    return &version;
}

bnorm_status_t bnorm_set_verbose(int level) {
    return guard([&] {
        require(level >= 0 && level <= 2, "level is ", level, "; it must be 0, 1 or 2");
        set_verbosity(static_cast<Verbosity>(level));
    });
}

bnorm_status_t bnorm_set_max_cpu_isa(bnorm_cpu_isa_t isa) {
    return guard([&] { cpu::limit_isa(isa); });
}

bnorm_cpu_isa_t bnorm_get_effective_cpu_isa() { return cpu::effective_isa(); }
