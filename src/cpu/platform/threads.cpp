// All of the library's use of OpenMP.
#include "cpu/platform/threads.hpp"

#include <cfenv>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "cpu/platform/workers.hpp"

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

// One round of the work, for any thread.
struct Task {
    static void run(void *task, int part) {
        const Task &self = *static_cast<const Task *>(task);
        const FloatMode own = float_mode();
        set_float_mode(self.mode);
        self.call(self.work, self.round, part);
        set_float_mode(own);
    }

    const void *work;
    void (*call)(const void *work, int round, int part);
    FloatMode mode;
    int round;
};

#ifdef _OPENMP
struct Region {
    static void run(const void *region) {
        const Region &self = *static_cast<const Region *>(region);
#pragma omp parallel num_threads(self.parts)
        for (Task task = self.first; task.round < self.rounds; ++task.round) {
            if (task.round > 0) {
#pragma omp barrier
            }
            // The runtime may grant fewer threads than we asked for.
            for (int part = omp_get_thread_num(); part < self.parts; part += omp_get_num_threads())
                Task::run(&task, part);
        }
    }

    Task first;
    int rounds;
    int parts;
};
#endif

}  // namespace

int Threads::usual_count() {
#ifdef _OPENMP
    // Inside the caller's parallel region the cores are taken already.
    return omp_in_parallel() ? 1 : omp_get_max_threads();
#else
    return BNORM_CPU_RUNTIME == BNORM_RUNTIME_SEQ ? 1 : max_concurrency();
#endif
}

Threads::Threads(const Stream &stream) {
    const bnorm_threadpool_t &pool = static_cast<const CpuStream &>(stream).pool;
    if (pool.parallel_for) pool_ = &pool;
    count_ = pool_ ? std::max(pool.get_num_threads(pool.context), 1) : usual_count();
#ifdef _OPENMP
    if (!pool_ && count_ > 1) deputy_ = deputy_of_this_thread();
#endif
}

void Threads::run(int rounds, int parts, const void *work, Call call) const {
    Task task{work, call, float_mode(), 0};
#ifdef _OPENMP
    const Region region{task, rounds, parts};
    if (deputy_) return delegate(*deputy_, Region::run, &region);
    if (!pool_) return Region::run(&region);
#endif
    for (; task.round < rounds; ++task.round) {
        if (pool_) {
            pool_->parallel_for(pool_->context, parts, Task::run, &task);
        } else {
            run_on_workers(parts, Task::run, &task);
        }
    }
}

}  // namespace bnorm::impl::cpu
