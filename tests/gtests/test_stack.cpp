// How much stack an execution takes, on the caller's thread and on workers.
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>

#include "support/catch.hpp"
#include "support/checks.hpp"
#include "support/skip.hpp"

using namespace test;

namespace {

// The C library keeps its own data for the thread in there too.
const size_t stack_bytes = std::max<size_t>(64 << 10, PTHREAD_STACK_MIN);

// Runs `work` on a small stack above a guard page, and returns how many bytes of it that took.
size_t stack_bytes_for(const std::function<void()> &work) {
    constexpr size_t guard = 64 << 10;
    constexpr uint8_t paint = 0xa5;
    auto *const mapping = static_cast<uint8_t *>(
        mmap(nullptr, guard + stack_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    uint8_t *const stack = mapping + guard;
    if (mprotect(stack, stack_bytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    std::fill_n(stack, stack_bytes, paint);

    const uint8_t *top = nullptr;
    std::function<void()> body = [&] {
        top = static_cast<const uint8_t *>(__builtin_frame_address(0));
        work();
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, stack_bytes);
    pthread_t thread{};
    const auto start = [](void *own) -> void * {
        return (*static_cast<std::function<void()> *>(own))(), nullptr;
    };
    if (pthread_create(&thread, &attributes, start, &body) != 0) throw std::bad_alloc();
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);

    const size_t used =
        top - std::find_if(stack, stack + stack_bytes, [](uint8_t byte) { return byte != paint; });
    munmap(mapping, guard + stack_bytes);
    return used;
}

// Each task of its pool gets a small stack of its own.
struct Workers {
    bnorm::stream stream() {
        return bnorm::stream::with_threadpool(
            engine(),
            {this, [](void *self) { return static_cast<Workers *>(self)->threads; }, parallel_for});
    }

    static void parallel_for(void *self, int count, void (*task)(void *, int), void *data) {
        size_t &most = static_cast<Workers *>(self)->most_bytes;
        for (int i = 0; i < count; ++i)
            most = std::max(most, stack_bytes_for([&] { task(data, i); }));
    }

    int threads;
    size_t most_bytes = 0;
};

void check_stack_of(const Call &call) {
    constexpr size_t limit = 32 << 10;
    for (const int threads : {1, 3}) {
        Workers workers{threads};
        const bnorm::stream queue = workers.stream();
        CHECK(stack_bytes_for([&] { call.run_on(queue); }) <= limit);
        CHECK(workers.most_bytes <= limit);
    }
    CHECK(stack_bytes_for([&] { call.run(); }) <= limit);
}

void skip_unless_optimized() {
#ifndef NDEBUG
    skip("the limit on the stack is that of an optimized build.");
#endif
}

}  // namespace

TEST_CASE("Each pass runs on a 64 KB stack, and takes half of it at most", "[.stack]") {
    skip_unless_optimized();
    const Dims dims = GENERATE(Dims{2, 20, 40, 40}, Dims{130, 4, 2, 64});
    const Type type = GENERATE(Type::f32, Type::bf16, Type::f64);
    Problem problem(describe(dims, type, GENERATE(Layout::plain, Layout::channels_last)));
    problem.flags = Flags::use_scale | Flags::use_shift;
    problem.layer = GENERATE(false, true);
    // These options take the deepest calls: stages, and parameters that are converted and
    // scattered.
    if (GENERATE(false, true)) {
        problem.dst = problem.diff_dst = describe(dims, Type::f16, Layout::blocked8);
        problem.scale_shift_type = problem.running_type = Type::bf16;
        problem.axes = {2, 0};
        if (!problem.layer) problem.flags |= Flags::update_running_stats | Flags::fuse_norm_add;
        if (!problem.layer) problem.post_op = relu6();
    }
    INFO(problem.text());

    // Inputs start as NaN, so each channel is summed a second time.
    Problem inference = problem;
    inference.pass = Pass::forward_inference;
    inference.flags = Flags::use_scale | Flags::use_global_stats;
    for (const std::string &name : {std::string(), std::string("ref:any")}) {
        const bnorm::primitive_desc training =
            on_implementation(name, [&] { return problem.forward_desc(); });
        check_stack_of({training, {}});
        check_stack_of(
            {on_implementation(name, [&] { return problem.backward_desc(training); }), {}});
        check_stack_of({on_implementation(name, [&] { return inference.forward_desc(); }), {}});
    }
}

TEST_CASE("So do groups, and passes with steps", "[.stack]") {
    skip_unless_optimized();
    const Dims dims{2, 20, 40, 40};
    Problem problem(describe(dims, GENERATE(Type::bf16, Type::f64), Layout::plain));
    problem.layer = GENERATE(false, true);
    problem.groups = problem.layer ? 0 : 5;
    problem.flags = Flags::use_scale | Flags::use_shift;
    if (!problem.layer) problem.flags |= Flags::update_running_stats;
    problem.scale_shift_type = Type::f16;
    problem.post_op = silu();
    Problem chained = problem;
    chained.pass = Pass::forward_training;
    chained.more_post_ops = {
        binary(Algorithm::binary_mul, describe(dims, Type::f16, Layout::blocked8))};
    chained.fill_the_rest(0);
    for (const std::string &name : {std::string(), std::string("ref:any")}) {
        check_stack_of(
            {on_implementation(name, [&] { return chained.forward_desc(); }), chained.inputs});
        check_stack_of(
            {on_implementation(name, [&] { return problem.backward_desc(problem.forward_desc()); }),
             {}});
    }
}

TEST_CASE("So does a reorder", "[.stack]") {
    skip_unless_optimized();
    const Dims dims{2, 20, 40, 40};
    const Tensor from(describe(dims, Type::f32, Layout::plain));
    const Tensor to(describe(dims, GENERATE(Type::f32, Type::bf16), Layout::blocked8));
    const bnorm::reorder copy(from.memory(), to.memory());
    CHECK(stack_bytes_for([&] { copy.execute(stream(), from.memory(), to.memory()); }) <= 32 << 10);
}
