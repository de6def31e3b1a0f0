// All of the library's use of OpenMP.
#include "cpu/platform/threads.hpp"

#include <algorithm>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "common/base/float_mode.hpp"
#include "common/system/system.hpp"
#include "cpu/platform/workers.hpp"

namespace bnorm::impl::cpu {
namespace {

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
// GNU's runtime gives each thread a team of its own. A fork copies only the calling thread, which
// in the child would wait for its team forever. The program may fork before it first calls the
// library.
thread_local bool came_through_fork = false;
[[maybe_unused]] const bool notes_forks =
    system::call_at_each_fork({nullptr, nullptr, [] { came_through_fork = true; }});

void run_in_region(const Task &first, int rounds, int parts) {
#pragma omp parallel num_threads(parts)
    for (Task task = first; task.round < rounds; ++task.round) {
        if (task.round > 0) {
#pragma omp barrier
        }
        // The runtime may grant fewer threads than we asked for.
        for (int part = omp_get_thread_num(); part < parts; part += omp_get_num_threads())
            Task::run(&task, part);
    }
}
#endif

}  // namespace

int Threads::usual_count() {
#ifdef _OPENMP
    // Inside the caller's parallel region the cores are taken already.
    return omp_in_parallel() ? 1 : omp_get_max_threads();
#else
    return BNORM_CPU_RUNTIME == BNORM_RUNTIME_SEQ ? 1 : recent_max_concurrency();
#endif
}

int Threads::count() const {
    if (stream_ == nullptr || stream_->stays_on_caller) return own_.count;
    const bnorm_threadpool_t &pool = stream_->pool;
    return pool.parallel_for ? std::max(pool.get_num_threads(pool.context), 1) : usual_count();
}

void Threads::run(int rounds, int parts, const void *work, Call call) const {
    const bnorm_threadpool_t &pool = stream_->pool;
    Task task{work, call, float_mode(), 0};
#ifdef _OPENMP
    if (!pool.parallel_for && !came_through_fork) return run_in_region(task, rounds, parts);
#endif
    for (; task.round < rounds; ++task.round) {
        if (pool.parallel_for) {
            pool.parallel_for(pool.context, parts, Task::run, &task);
        } else {
            run_on_workers(parts, Task::run, &task);
        }
    }
}

}  // namespace bnorm::impl::cpu
