// macOS.
#include <sys/sysctl.h>

#include <algorithm>

#include "common/system/system.hpp"

namespace bnorm::impl::system {
namespace {

// It is 0 if the system lacks it. A 32-bit value fills the low half.
int64_t hardware_fact(const char *name) {
    int64_t value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

const char *const opencl_loader = "/System/Library/Frameworks/OpenCL.framework/OpenCL";

// The performance cores of Apple's chips share a large second level, which serves as both.
std::vector<Cache> caches() {
    const int64_t last = hardware_fact("hw.l3cachesize");
    if (last > 0) return {{2, hardware_fact("hw.l2cachesize"), 1}, {3, last, usable_cores()}};
    const int64_t shared = hardware_fact("hw.perflevel0.l2cachesize");
    const auto sharers = static_cast<int>(hardware_fact("hw.perflevel0.cpusperl2"));
    if (sharers == 0) return {};
    return {{2, shared / sharers, 1}, {3, shared, sharers}};
}

// Threads get equal shares, so the efficiency cores would hold up the others.
int usable_cores() {
    const int64_t fast = hardware_fact("hw.perflevel0.logicalcpu");
    return std::max(static_cast<int>(fast > 0 ? fast : hardware_fact("hw.logicalcpu")), 1);
}

// No thread can be pinned.
void unpin_this_thread() {}

int sve_bits() { return 0; }

}  // namespace bnorm::impl::system
