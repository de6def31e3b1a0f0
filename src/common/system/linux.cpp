// Linux, with glibc or musl.
#include "common/system/linux.hpp"

#include <sys/prctl.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "common/system/system.hpp"

namespace bnorm::impl::system {
namespace {

struct CloseFile {
    void operator()(std::FILE *file) const { std::fclose(file); }
};

// A fact about one of the first CPU's caches. sysconf() would be shorter, but in virtual machines
// it reports the host's total.
std::string cache_fact(int index, const char *fact) {
    return contents_of(concat("/sys/devices/system/cpu/cpu0/cache/index", index, "/", fact));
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

std::string contents_of(const std::string &path) {
    const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "re"));
    std::string text(4096, '\0');
    text.resize(file ? std::fread(text.data(), 1, text.size(), file.get()) : 0);
    return text;
}

std::vector<Cache> caches() {
    std::vector<Cache> found;
    for (int index = 0;; ++index) {
        const auto level = static_cast<int>(leading_number(cache_fact(index, "level")));
        if (level == 0) return found;
        found.push_back({level, leading_number(cache_fact(index, "size")) * 1024,
                         count_set_bits(cache_fact(index, "shared_cpu_map"))});
    }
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
