// Living in somebody else's process: its own threads, its floating-point mode, its forks.
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <atomic>
#include <cfenv>
#include <thread>

#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

// Large enough for threads to share channels, which takes several phases.
Problem shared_problem() {
    Problem problem({{8, 3, 56, 56}, Type::f32, Tag::nhwc});
    problem.pass = Pass::forward_training;
    problem.fill_the_rest(0);
    return problem;
}

Bytes dst_on(const bnorm::stream &queue, int rounding = FE_TONEAREST) {
    static const Problem problem = shared_problem();
    Call call(problem.forward_desc(), problem.inputs);
    call.rounding = rounding;
    call.run_on(queue);
    return call.tensors.at(BNORM_ARG_DST).bytes();
}

// Starts a thread for each task, or runs them backwards on the caller's. New threads have a
// floating-point mode of their own, as those of a real pool may.
struct Pool {
    int threads;
    bool is_serial;
    int tasks_run = 0;

    bnorm::stream stream() {
        return bnorm::stream::with_threadpool(
            engine(),
            {this, [](void *self) { return static_cast<Pool *>(self)->threads; }, parallel_for});
    }

    static void parallel_for(void *self, int count, void (*task)(void *, int), void *data) {
        Pool &pool = *static_cast<Pool *>(self);
        pool.tasks_run += count;
        std::vector<std::thread> workers;
        for (int i = count - 1; i >= 0; --i) {
            if (pool.is_serial) {
                task(data, i);
                continue;
            }
            workers.emplace_back([=] {
                std::fesetround(FE_DOWNWARD);
                task(data, i);
            });
        }
        for (std::thread &worker : workers) worker.join();
    }
};

#ifndef _WIN32
// Runs `body` in a child process, and returns whether that gave true.
bool holds_in_a_child(const std::function<bool()> &body) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(body() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
}
#endif

}  // namespace

TEST_CASE("The caller's pool gives the same bits, in whatever order it runs tasks", "[host]") {
    Pool pool{GENERATE(-1, 1, 3, 64), GENERATE(false, true)};
    CHECK((dst_on(pool.stream()) == dst_on(stream())));
    CHECK((pool.tasks_run > 0) == (pool.threads > 1));
}

TEST_CASE("A pool needs both functions and a CPU engine") {
    check_invalid([] { bnorm::stream::with_threadpool(engine(), {}); },
                  {on_gpu() ? "CPU engine" : "null function"});
}

TEST_CASE("Every thread rounds to nearest, and the caller gets its own mode back", "[host]") {
    const Bytes nearest = dst_on(stream());
    Pool several{3, false};
    CHECK((dst_on(several.stream(), FE_UPWARD) == nearest));
    CHECK((dst_on(stream(), FE_UPWARD) == nearest));
}

#ifndef _WIN32

TEST_CASE("A child after fork, its own child and its parent all get the same bits", "[host]") {
    const Bytes before = dst_on(stream());
    const auto is_unchanged = [&] { return dst_on(stream()) == before; };
    CHECK(holds_in_a_child(
        [&] { return is_unchanged() && holds_in_a_child(is_unchanged) && is_unchanged(); }));
    CHECK(is_unchanged());
}

TEST_CASE("A fork leaves no lock of another thread taken", "[host]") {
    const Desc late({BNORM_RUNTIME_DIM_VAL}, Type::f32, Tag::x);
    const bnorm::reorder copy({engine(), late, engine(), late});
    const auto copies = [&](int64_t count) {
        Values values(2 * count);
        const Desc md({count}, Type::f32, Tag::x);
        copy.execute(bnorm::stream(engine()), {md, engine(), values.data()},
                     {md, engine(), &values[count]});
        return true;
    };
    std::atomic<bool> stops{false};
    // It goes through more shapes than the reorder keeps.
    std::thread other([&] {
        for (int64_t i = 0; !stops; ++i) copies(1 + i % 20);
    });
    bool all_end = true;
    for (int i = 0; all_end && i < 20; ++i) all_end = holds_in_a_child([&] { return copies(5); });
    stops = true;
    other.join();
    CHECK(all_end);
}

#ifdef _OPENMP

TEST_CASE("A fork leaves the parent's OpenMP threads their private data", "[host]") {
    static int mark = 0;
#pragma omp threadprivate(mark)
    const Bytes before = dst_on(stream());
#pragma omp parallel num_threads(2)
    mark = 7;

    CHECK(holds_in_a_child([&] { return dst_on(stream()) == before; }));
    int lost = 0;
#pragma omp parallel num_threads(2) reduction(+ : lost)
    lost += mark == 7 ? 0 : 1;
    CHECK(lost == 0);
}

#endif
#endif
