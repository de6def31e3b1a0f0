#include "cpu/platform/caches.hpp"

#include <cstdio>
#include <memory>
#include <string>

#include "common/base/text.hpp"

namespace bnorm::impl::cpu {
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

dim_t leading_number(const std::string &text) { return std::strtoll(text.c_str(), nullptr, 10); }

dim_t count_set_bits(const std::string &hex) {
    dim_t count = 0;
    for (const char digit : hex) {
        const char text[] = {digit, '\0'};
        count += __builtin_popcountl(std::strtoul(text, nullptr, 16));
    }
    return count;
}

// The few of Intel's other CPUs that have AVX-512 have a small last level.
bool is_intel_server() {
#if defined(__x86_64__)
    __builtin_cpu_init();
    return __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f");
#else
    return false;
#endif
}

Caches detect_caches() {
    Caches found{dim_t{1} << 20, dim_t{32} << 20, 16, !is_intel_server()};
    for (int index = 0;; ++index) {
        const dim_t level = leading_number(cache_fact(index, "level"));
        if (level == 0) return found;
        const dim_t bytes = leading_number(cache_fact(index, "size")) * 1024;
        if (level < 2 || bytes <= 0) continue;
        if (level == 2) found.core_bytes = bytes;
        found.last_bytes = bytes;
        found.last_sharers = larger(count_set_bits(cache_fact(index, "shared_cpu_map")), 1);
    }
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
    const dim_t shared = caches.last_bytes * divide_up(threads, caches.last_sharers) * 2 / 3;
    const dim_t room =
        caches.last_is_fast ? shared : smaller(shared, 3 * caches.core_bytes * threads);
    return bytes <= room ? Reach::far : Reach::memory;
}

}  // namespace bnorm::impl::cpu
