// oneDNN's threadpool_iface.
#include <bnorm_threadpool.hpp>

#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

#include "support/checks.hpp"
#include "support/refusal.hpp"
#include "support/skip.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

using namespace test;
namespace interop = bnorm::threadpool_interop;

namespace {

// Starts a thread for each task. An asynchronous one joins them only when it is destroyed.
struct SpawningPool final : interop::threadpool_iface {
    SpawningPool(uint64_t own_flags, bool inside) : flags(own_flags), is_inside(inside) {}
    ~SpawningPool() override { join(); }

    int get_num_threads() const override { return 3; }
    bool get_in_parallel() const override { return is_inside; }
    uint64_t get_flags() const override { return flags; }

    void parallel_for(int n, const std::function<void(int, int)> &fn) override {
        for (int i = 0; i < n; ++i, ++tasks) threads.emplace_back(fn, i, n);
        if (flags != ASYNCHRONOUS) join();
    }

    void join() {
        for (std::thread &thread : threads) thread.join();
        threads.clear();
    }

    uint64_t flags;
    bool is_inside;
    int tasks = 0;
    std::vector<std::thread> threads;
};

// Runs its loops one after another, on a thread for each.
struct QueueingPool final : interop::threadpool_iface {
    int get_num_threads() const override { return 2; }
    bool get_in_parallel() const override { return false; }
    uint64_t get_flags() const override { return ASYNCHRONOUS; }

    void parallel_for(int n, const std::function<void(int, int)> &fn) override {
        last = std::async(std::launch::async, [n, fn, before = std::move(last)] {
            if (before.valid()) before.wait();
            for (int i = 0; i < n; ++i) fn(i, n);
        });
    }

    std::future<void> last;
};

int concurrency() { return bnorm::detail::ask<int>(bnorm_threadpool_interop_get_max_concurrency); }

}  // namespace

TEST_CASE("An execution waits for the work that is queued on its pool", "[host]") {
    Problem problem({{GENERATE(4, 4096), 64}, Type::f32, Tag::ab});
    problem.layer = true;
    problem.pass = Pass::forward_inference;
    const Call call(problem.forward_desc(), {});
    QueueingPool pool;
    const bnorm::stream queue = interop::make_stream(engine(), &pool);
    auto *src = static_cast<float *>(call.tensors.at(BNORM_ARG_SRC).memory().get_data_handle());
    pool.parallel_for(1, [&](int /*i*/, int /*n*/) {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        for (int64_t i = 0; i < count_of(problem.src.get_dims()); ++i)
            src[i] = static_cast<float>(i % 4);
    });
    call.run_on(queue);
    pool.last.wait();
    check_repeats(call.tensors.at(BNORM_ARG_DST).values(), y4);
}

#ifdef __linux__

TEST_CASE("A pinned thread that calls first does not decide for the process", "[.pinned_first]") {
    cpu_set_t all;
    cpu_set_t one{};
    sched_getaffinity(0, sizeof all, &all);
    CPU_SET(sched_getcpu(), &one);
    if (CPU_COUNT(&all) < 2) skip("the process has one core");
    int on_pinned_thread = 0;
    std::thread([&] {
        sched_setaffinity(0, sizeof one, &one);
        on_pinned_thread = concurrency();
    }).join();
    CHECK(on_pinned_thread > 1);
    CHECK(concurrency() == on_pinned_thread);

    sched_setaffinity(0, sizeof one, &one);
    CHECK(concurrency() == 1);
    sched_setaffinity(0, sizeof all, &all);
    CHECK(concurrency() == on_pinned_thread);
}

#ifdef _OPENMP
// CTest sets OMP_PROC_BIND.
TEST_CASE("Nor does an OpenMP runtime that pins the main thread", "[.bound_by_openmp]") {
    if (omp_get_num_procs() < 2) skip("the process has one core");
    CHECK(concurrency() > 1);
}
#endif

#endif

TEST_CASE("A threadpool_iface gives the same bits by the time an execution returns", "[host]") {
    Problem problem({{8, 3, 56, 56}, Type::f32, Tag::nhwc});
    problem.pass = Pass::forward_training;
    problem.fill_the_rest(0);
    const Call usual(problem.forward_desc(), problem.inputs);
    usual.run();

    SpawningPool pool(GENERATE(uint64_t{0}, SpawningPool::ASYNCHRONOUS), GENERATE(false, true));
    const bnorm::stream queue = interop::make_stream(engine(), &pool);
    const Call pooled(problem.forward_desc(), problem.inputs);
    pooled.run_on(queue);
    CHECK((pooled.tensors.at(BNORM_ARG_DST).bytes() == usual.tensors.at(BNORM_ARG_DST).bytes()));
    CHECK((pool.tasks == 0) == pool.is_inside);
    CHECK(interop::get_threadpool(queue) == &pool);
}

TEST_CASE("A stream without a threadpool_iface says so", "[host]") {
    CHECK(interop::get_threadpool(stream()) == nullptr);
    CHECK(interop::get_threadpool(interop::make_stream(engine(), nullptr)) == nullptr);
    check_refusal(bnorm_threadpool_interop_stream_get_threadpool(stream().get(), nullptr),
                  bnorm_invalid_arguments, {"threadpool is null"});
}

TEST_CASE("Each thread has its own limit on concurrency") {
    const int usual = concurrency();
    int own = 0;
    std::thread([&] {
        bnorm_threadpool_interop_set_max_concurrency(usual + 5);
        own = concurrency();
    }).join();
    CHECK(own == usual + 5);
    CHECK(concurrency() == usual);
    check_refusal(bnorm_threadpool_interop_set_max_concurrency(0), bnorm_invalid_arguments,
                  {"max_concurrency is 0"});
}
