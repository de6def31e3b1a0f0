// All of the library's use of OpenMP.
#include "cpu/threads.hpp"

#include <cfenv>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

namespace bnorm::impl::cpu {
namespace {

// Rounding, and what becomes of denormals. On x86 the whole environment is slow to load.
#ifdef __x86_64__
using FloatMode = unsigned;
FloatMode float_mode() { return __builtin_ia32_stmxcsr(); }
void set_float_mode(const FloatMode &mode) { __builtin_ia32_ldmxcsr(mode); }
#else
using FloatMode = std::fenv_t;
FloatMode float_mode() {
    FloatMode mode;
    std::fegetenv(&mode);
    return mode;
}
void set_float_mode(const FloatMode &mode) { std::fesetenv(&mode); }
#endif

// One phase of the work, for any thread.
struct Task {
    static void run(void *task, int part) {
        const Task &self = *static_cast<const Task *>(task);
        const FloatMode own = float_mode();
        set_float_mode(self.mode);
        self.call(self.work, self.phase, part);
        set_float_mode(own);
    }

    const void *work;
    void (*call)(const void *work, int phase, int part);
    FloatMode mode;
    int phase;
};

// Inside the caller's parallel region the cores are taken already.
int openmp_threads() {
#ifdef _OPENMP
    // GNU's runtime would wait in a child for threads that the fork left behind. Once they are
    // dismissed, parent and child each start new ones when they need them.
    [[maybe_unused]] static const int registered =
        pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
    return omp_in_parallel() ? 1 : omp_get_max_threads();
#else
    return 1;
#endif
}

}  // namespace

Threads::Threads() : count_(openmp_threads()) {}

Threads::Threads(const Stream &stream) {
    const bnorm_threadpool_t &pool = static_cast<const CpuStream &>(stream).pool;
    if (pool.parallel_for) pool_ = &pool;
    count_ = pool_ ? std::max(pool.get_num_threads(pool.context), 1) : openmp_threads();
}

void Threads::run(int phases, int parts, const void *work, Call call) const {
    const Task first{work, call, float_mode(), 0};
    if (pool_) {
        for (Task task = first; task.phase < phases; ++task.phase)
            pool_->parallel_for(pool_->context, parts, Task::run, &task);
        return;
    }
#ifdef _OPENMP
#pragma omp parallel num_threads(parts)
    for (Task task = first; task.phase < phases; ++task.phase) {
        if (task.phase > 0) {
#pragma omp barrier
        }
        // The runtime may grant fewer threads than we asked for.
        for (int part = omp_get_thread_num(); part < parts; part += omp_get_num_threads())
            Task::run(&task, part);
    }
#endif
}

}  // namespace bnorm::impl::cpu
