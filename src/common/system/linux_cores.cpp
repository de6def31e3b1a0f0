// The cores that a process may use on Linux, where only threads have an affinity.
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <string>

#include "common/base/math.hpp"
#include "common/system/linux.hpp"
#include "common/system/system.hpp"

namespace bnorm::impl::system {
namespace {

// They are found on first use, without a lock that a fork could leave taken.
std::atomic<int> quota{0};
std::atomic<bool> may_have_places{false};

// An OpenMP runtime that is told to bind its threads pins the main one as it loads. Its places are
// the cores that the process had before.
void add_openmp_places(cpu_set_t &cores) {
    const auto find = [](const char *name) { return find_function(nullptr, name); };
    const auto count_places = reinterpret_cast<int (*)()>(find("omp_get_num_places"));
    const auto size_of_place = reinterpret_cast<int (*)(int)>(find("omp_get_place_num_procs"));
    const auto list_place = reinterpret_cast<void (*)(int, int *)>(find("omp_get_place_proc_ids"));
    if (!count_places || !size_of_place || !list_place) return;
    for (int place = 0; place < count_places(); ++place) {
        int ids[CPU_SETSIZE];
        const int size = size_of_place(place);
        if (size > CPU_SETSIZE) continue;
        list_place(place, ids);
        for (int i = 0; i < size; ++i) CPU_SET(ids[i], &cores);
    }
}

// It is empty on a machine with more than the 1,024 cores that a set has room for.
cpu_set_t cores_of_process() {
    cpu_set_t cores{};
    for (const pid_t thread : {pid_t{0}, getpid()}) {
        cpu_set_t own;
        if (sched_getaffinity(thread, sizeof own, &own) == 0) CPU_OR(&cores, &cores, &own);
    }
    if (may_have_places) add_openmp_places(cores);
    return cores;
}

// In cores, rounded up. `quota` may be followed by its period, and is no number if there is none.
int cores_in(const std::string &quota, const std::string &period) {
    char *rest = nullptr;
    const int64_t time = std::strtoll(quota.c_str(), &rest, 10);
    const int64_t each = std::strtoll(period.empty() ? rest : period.c_str(), nullptr, 10);
    return time > 0 && each > 0 ? static_cast<int>(smaller(divide_up(time, each), INT_MAX))
                                : INT_MAX;
}

// The lowest quota of the process's control group and those above it, in either version.
int read_quota() {
    const std::string groups = contents_of("/proc/self/cgroup");
    int lowest = INT_MAX;
    for (const std::string controller : {"", "cpu", "cpu,cpuacct"}) {
        const size_t found = groups.find(":" + controller + ":/");
        if (found == std::string::npos) continue;
        const size_t start = groups.find('/', found);
        std::string path = groups.substr(start, groups.find('\n', start) - start) + "/";
        for (; !path.empty(); path.erase(path.rfind('/') + 1)) {
            const std::string folder = concat("/sys/fs/cgroup/", controller, path);
            lowest = std::min({lowest, cores_in(contents_of(folder + "cpu.max"), ""),
                               cores_in(contents_of(folder + "cpu.cfs_quota_us"),
                                        contents_of(folder + "cpu.cfs_period_us"))});
            path.pop_back();
        }
    }
    return lowest;
}

}  // namespace

int usable_cores() {
    if (quota == 0) {
        may_have_places = std::getenv("OMP_PROC_BIND") || std::getenv("OMP_PLACES") ||
                          std::getenv("GOMP_CPU_AFFINITY");
        quota = read_quota();
    }
    const cpu_set_t cores = cores_of_process();
    const int count = CPU_COUNT(&cores);
    return std::min<int>(count > 0 ? count : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
                         quota);
}

void unpin_this_thread() {
    const cpu_set_t cores = cores_of_process();
    sched_setaffinity(0, sizeof cores, &cores);
}

}  // namespace bnorm::impl::system
