// Living in somebody else's process: its own threads, its floating-point mode, its forks.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <thread>

#include "support/oracle.hpp"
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

Bytes dst_on(const bnorm::stream &queue) {
    static const Problem problem = shared_problem();
    const Call call(problem.forward_desc(), problem.inputs);
    call.run_on(queue);
    return call.tensors.at(BNORM_ARG_DST).bytes();
}

// Starts a thread for each task, or runs them backwards on the caller's. New threads get the
// default floating-point mode, as those of a real pool would have.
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
                std::fesetenv(FE_DFL_ENV);
                task(data, i);
            });
        }
        for (std::thread &worker : workers) worker.join();
    }
};

// Runs a call on a thread whose stack is painted, and finds how much of the paint is gone.
size_t stack_bytes_for(const Call &call, const bnorm::stream &queue) {
    constexpr uint8_t paint = 0xa5;
    Bytes stack(4 << 20, paint);
    std::function<void()> work = [&] { call.run_on(queue); };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack.data(), stack.size());
    pthread_t thread{};
    const auto start = [](void *own) -> void * {
        return (*static_cast<std::function<void()> *>(own))(), nullptr;
    };
    REQUIRE(pthread_create(&thread, &attributes, start, &work) == 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
    return stack.end() -
           std::find_if(stack.begin(), stack.end(), [](uint8_t byte) { return byte != paint; });
}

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

TEST_CASE("Every thread computes in the caller's rounding mode, which is left as it was",
          "[host]") {
    const Bytes nearest = dst_on(stream());
    Pool one{1, true};
    Pool several{3, false};
    std::fesetround(FE_UPWARD);
    const Bytes alone = dst_on(one.stream());
    const bool others_agree = dst_on(several.stream()) == alone && dst_on(stream()) == alone;
    const int mode = std::fegetround();
    std::fesetround(FE_TONEAREST);
    CHECK(mode == FE_UPWARD);
    CHECK(others_agree);
    CHECK((alone != nearest));
    CHECK((dst_on(stream()) == nearest));
}

TEST_CASE("A child after fork, and its parent, still run and get the same bits", "[host]") {
    const Bytes before = dst_on(stream());
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(dst_on(stream()) == before ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
    CHECK((dst_on(stream()) == before));
}

TEST_CASE("An execution fits in the stack that the manual asks for", "[large][host]") {
#ifndef NDEBUG
    WARN("Skipped: the figure is that of an optimized build.");
    return;
#endif
    const Dims dims = GENERATE(Dims{4, 20, 70, 70}, Dims{600, 4, 2, 64});
    const Type type = GENERATE(Type::bf16, Type::f64);
    Problem problem(describe(dims, type, GENERATE(Layout::plain, Layout::channels_last)));
    problem.dst = problem.diff_dst =
        describe(dims, type, GENERATE(Layout::plain, Layout::channels_last));
    problem.layer = GENERATE(false, true);
    problem.flags = Flags::use_scale | Flags::use_shift;
    Pool pool{GENERATE(1, 3), true};
    // The inputs are NaN, which takes the deepest path: each channel is summed again.
    const bnorm::primitive_desc forward = problem.forward_desc();
    for (const bnorm::primitive_desc &desc : {forward, problem.backward_desc(forward)}) {
        CHECK(stack_bytes_for(Call(desc, {}), pool.stream()) < 320 * 1024);
    }
}
