// oneDNN's threadpool_iface, as a bnorm_threadpool_t.
#include <condition_variable>
#include <mutex>

#include "api/boundary.hpp"
#include "bnorm_threadpool.h"
#include "bnorm_threadpool_iface.hpp"
#include "cpu/platform/threads.hpp"
#include "cpu/platform/workers.hpp"

using namespace bnorm::impl;
using bnorm::threadpool_interop::threadpool_iface;

namespace {

// A pool's own thread could wait forever for the others.
int count_pool_threads(void *context) {
    const auto &pool = *static_cast<const threadpool_iface *>(context);
    return pool.get_in_parallel() ? 1 : pool.get_num_threads();
}

class PendingTasks {
public:
    PendingTasks(int count, void (*task)(void *, int), void *data)
        : task_(task), data_(data), left_(count) {}

    void run(int i) {
        task_(data_, i);
        // The waiter destroys this object as soon as it has the lock.
        const std::lock_guard lock(mutex_);
        if (--left_ == 0) finished_.notify_one();
    }

    void wait() {
        std::unique_lock lock(mutex_);
        finished_.wait(lock, [&] { return left_ == 0; });
    }

private:
    void (*task_)(void *, int);
    void *data_;
    int left_;
    std::mutex mutex_;
    std::condition_variable finished_;
};

// Each closure is small enough that std::function does not allocate for it.
void run_on_pool(void *context, int count, void (*task)(void *, int), void *data) {
    auto &pool = *static_cast<threadpool_iface *>(context);
    if ((pool.get_flags() & threadpool_iface::ASYNCHRONOUS) == 0)
        return pool.parallel_for(count, [=](int i, int /*n*/) { task(data, i); });
    PendingTasks tasks(count, task, data);
    pool.parallel_for(count, [&tasks](int i, int /*n*/) { tasks.run(i); });
    tasks.wait();
}

// An empty loop ends after those that were queued before it, which may write the inputs.
void drain_pool(void *context) {
    const auto &pool = *static_cast<const threadpool_iface *>(context);
    if ((pool.get_flags() & threadpool_iface::ASYNCHRONOUS) != 0 && !pool.get_in_parallel())
        run_on_pool(
            context, 1, [](void * /*data*/, int /*i*/) {}, nullptr);
}

}  // namespace

bnorm_status_t bnorm_threadpool_interop_stream_create(bnorm_stream_t *stream, bnorm_engine_t engine,
                                                      void *threadpool) {
    if (threadpool == nullptr)
        return bnorm_stream_create(stream, engine, bnorm_stream_default_flags);
    const bnorm_threadpool_t callbacks{threadpool, count_pool_threads, run_on_pool};
    const bnorm_status_t status = bnorm_stream_create_with_threadpool(stream, engine, &callbacks);
    if (status != bnorm_success) return status;
    auto &made = static_cast<cpu::CpuStream &>(**stream);
    made.drain = drain_pool;
    made.executes_on_caller = true;
    return status;
}

bnorm_status_t bnorm_threadpool_interop_stream_get_threadpool(bnorm_stream_t stream,
                                                              void **threadpool) {
    return guard([&] {
        require(BNORM_NON_NULL(stream).engine->kind() == bnorm_cpu,
                "stream is on a GPU engine; a threadpool needs a CPU engine");
        const bnorm_threadpool_t &pool = static_cast<const cpu::CpuStream &>(*stream).pool;
        BNORM_NON_NULL(threadpool) = pool.parallel_for == run_on_pool ? pool.context : nullptr;
    });
}

bnorm_status_t bnorm_threadpool_interop_get_max_concurrency(int *max_concurrency) {
    return guard([&] { BNORM_NON_NULL(max_concurrency) = cpu::max_concurrency(); });
}

bnorm_status_t bnorm_threadpool_interop_set_max_concurrency(int max_concurrency) {
    return guard([&] {
        require(max_concurrency > 0, "max_concurrency is ", max_concurrency,
                "; it must be positive");
        cpu::set_max_concurrency(max_concurrency);
    });
}
