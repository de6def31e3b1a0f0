// Linux, with glibc or musl.
#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>

#include "common/base/text.hpp"
#include "common/system/system.hpp"

namespace bnorm::impl::system {
namespace {

struct CloseFile {
    void operator()(std::FILE *file) const { std::fclose(file); }
};

// The first line of a fact about one of the first CPU's caches, or "". sysconf() would be
// shorter, but in virtual machines it reports the host's total.
std::string cache_fact(int index, const char *fact) {
    const std::string path = concat("/sys/devices/system/cpu/cpu0/cache/index", index, "/", fact);
    const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "re"));
    char line[512];
    return file && std::fgets(line, sizeof line, file.get()) ? line : "";
}

int64_t leading_number(const std::string &text) { return std::strtoll(text.c_str(), nullptr, 10); }

int count_set_bits(const std::string &hex) {
    int count = 0;
    for (const char digit : hex) {
        const char text[] = {digit, '\0'};
        count += __builtin_popcountl(std::strtoul(text, nullptr, 16));
    }
    return count;
}

}  // namespace

const char *const opencl_loader = "libOpenCL.so.1";

std::vector<Cache> caches() {
    std::vector<Cache> found;
    for (int index = 0;; ++index) {
        const auto level = static_cast<int>(leading_number(cache_fact(index, "level")));
        if (level == 0) return found;
        found.push_back({level, leading_number(cache_fact(index, "size")) * 1024,
                         count_set_bits(cache_fact(index, "shared_cpu_map"))});
    }
}

// The set has room for 1,024 of them.
int usable_cores() {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

int sve_bits() {
#if defined(__aarch64__) && defined(PR_SVE_GET_VL)
    const int length = prctl(PR_SVE_GET_VL);
    return length < 0 ? 0 : 8 * (length & PR_SVE_VL_LEN_MASK);
#else
    return 0;
#endif
}

}  // namespace bnorm::impl::system
