// The same bits on any thread count, from any number of callers.
#include <bnorm_threadpool.h>

#include <cmath>
#include <thread>

#include "support/catch.hpp"
#include "support/checks.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

using namespace test;

namespace {

Problem busy_problem(const Dims &dims, Type type, Layout layout) {
    Problem problem(describe(dims, type, layout));
    problem.flags = Flags::use_scale | Flags::use_shift | Flags::fuse_norm_relu;
    problem.fill_the_rest(3);
    return problem;
}

// Callers with their own outputs, on one primitive whose threads must share channels.
std::vector<Call> calls_of_one_primitive(size_t count, int64_t groups = 0) {
    Problem problem = busy_problem({8, 3, 56, 56}, Type::f32, Layout::channels_last);
    // Its sums over the samples need the scratchpad however the threads share the work.
    if (groups > 0) {
        problem.groups = groups;
        problem.flags = Flags::update_running_stats;
        problem.fill_the_rest(0);
    }
    std::vector<Call> calls;
    while (calls.size() < count) {
        calls.emplace_back(problem.forward_desc(), problem.inputs);
        calls.back().batch_weight = 1;
        calls.back().primitive = calls.front().primitive;
    }
    return calls;
}

void check_same_outputs(const std::vector<Call> &calls) {
    for (const Call &call : calls) {
        for (const auto &[id, tensor] : call.tensors) {
            CHECK((tensor.bytes() == calls.front().tensors.at(id).bytes()));
        }
    }
}

}  // namespace

TEST_CASE("Eight callers can share one primitive") {
    const std::vector<Call> calls = calls_of_one_primitive(9, GENERATE(0, 3));
    calls.front().run();
    std::vector<std::thread> callers;
    for (size_t i = 1; i < calls.size(); ++i) {
        callers.emplace_back([&call = calls[i]] {
            bnorm::stream own(engine());
            for (int repeat = 0; repeat < 20; ++repeat) call.run_on(own);
            own.wait();
        });
    }
    for (std::thread &caller : callers) caller.join();
    check_same_outputs(calls);
}

#if BNORM_CPU_RUNTIME != BNORM_RUNTIME_SEQ

namespace {

#ifdef _OPENMP
int thread_count() { return omp_get_max_threads(); }
void set_thread_count(int threads) { omp_set_num_threads(threads); }
#else
int thread_count() { return bnorm::detail::ask<int>(bnorm_threadpool_interop_get_max_concurrency); }
void set_thread_count(int threads) { bnorm_threadpool_interop_set_max_concurrency(threads); }
#endif

void check_thread_counts(const Problem &problem, const std::string &implementation,
                         std::initializer_list<int> counts) {
    const int usual = thread_count();
    set_thread_count(1);
    const ValuesByArgument alone = run(problem, implementation);
    for (const int threads : counts) {
        set_thread_count(threads);
        INFO(problem.text() << "\n" << implementation << " on " << threads << " threads");
        CHECK((run(problem, implementation) == alone));
    }
    set_thread_count(usual);
}

void check_thread_counts(const Problem &problem) {
    for (const std::string &implementation : problem.implementations())
        check_thread_counts(problem, implementation, {2, 3, 5, 8});
}

}  // namespace

TEST_CASE("Results have the same bits on any thread count", "[large][host]") {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked16);
    const Dims dims = GENERATE(Dims{2, 192, 56, 56}, Dims{1, 3, 301, 299}, Dims{40, 131, 7, 7},
                               Dims{200, 72, 7, 7});
    Problem problem = busy_problem(dims, dims[1] == 131 ? Type::bf16 : Type::f32, layout);
    problem.flags |= Flags::update_running_stats;
    if (dims[0] > 2 && GENERATE(false, true))
        problem.diff_dst = problem.dst = describe(dims, Type::f32, Layout::blocked8);
    problem.fill_the_rest(0);
    check_thread_counts(problem);
}

TEST_CASE("So do those of layer normalization, with its parameters' gradients", "[large][host]") {
    const Dims dims = GENERATE(Dims{9000, 33}, Dims{1100, 768}, Dims{300, 4100}, Dims{2, 150001},
                               Dims{7, 96, 441});
    Problem problem(describe(dims, dims[0] == 1100 ? Type::bf16 : Type::f32, Layout::plain));
    problem.layer = true;
    problem.axes = {1};
    problem.flags = Flags::use_scale | Flags::use_shift;
    problem.fill_the_rest(0);
    check_thread_counts(problem);
}

TEST_CASE("So do they beside a row whose unused lanes would be infinite", "[host]") {
    Problem problem({{64, 8, 50}, Type::f32, Tag::abc});
    problem.layer = true;
    problem.axes = {0, 2};
    problem.flags = Flags::use_scale;
    problem.fill(BNORM_ARG_SRC, [](int64_t c, int64_t position) {
        return c == 3 ? 1e37 : std::sin(c + position);
    });
    problem.fill_the_rest(0);
    check_thread_counts(problem);
}

TEST_CASE("So do those of group normalization, with an activation", "[large][host]") {
    const auto [dims, groups] =
        GENERATE(std::pair(Dims{1, 64, 70, 70}, 1), std::pair(Dims{1, 96, 50, 50}, 32),
                 std::pair(Dims{33, 120, 7, 7}, 120), std::pair(Dims{2, 4200, 30}, 2));
    Problem problem(describe(dims, Type::f32, GENERATE(Layout::plain, Layout::channels_last)));
    problem.groups = groups;
    problem.flags = Flags::use_scale | Flags::use_shift | Flags::update_running_stats;
    if (groups != 1) problem.post_op = silu();
    problem.fill_the_rest(0);
    check_thread_counts(problem);
}

TEST_CASE("So do those with a residual, row scales or a mask", "[large][host]") {
    const int kind = GENERATE(range(0, 4));
    const Dims dims{6, 20, 3100};
    Problem problem(describe(dims, Type::bf16, GENERATE(Layout::plain, Layout::channels_last)));
    problem.layer = kind == 0;
    problem.groups = kind == 1 || kind == 2 ? 4 : 0;
    problem.flags = Flags::use_scale;
    if (kind < 2) problem.residual = problem.sum = problem.src;
    if (kind == 0) {
        problem.pass = Pass::forward_training;
        problem.dst = {dims, Type::s8, problem.src.get_strides()};
        problem.row_bound = INFINITY;
    }
    if (kind >= 2) {
        problem.mask = describe({6, 1, 3100}, Type::u8, Layout::plain);
        for (int i = 0; i < 6 * 3100; ++i)
            problem.inputs[BNORM_ARG_MASK].push_back(i < 4000 ? i % 3 : i % 3100 < i / 7);
    }
    problem.fill_the_rest(0);
    check_thread_counts(problem);
}

TEST_CASE("So do those of a chain of post-ops", "[large][host]") {
    Problem problem(describe({5, 333, 200}, Type::bf16, Layout::plain));
    problem.layer = GENERATE(false, true);
    problem.pass = Pass::forward_inference;
    problem.more_post_ops = {binary(Algorithm::binary_mul, {{5, 1, 200}, Type::bf16, Tag::abc}),
                             {Algorithm::eltwise_gelu_erf},
                             binary(Algorithm::binary_add, problem.dst)};
    problem.fill_the_rest(0);
    check_thread_counts(problem);
}

// Small enough for the sanitizers, and large enough for threads to share work in each way.
TEST_CASE("Three threads give the bits of one", "[host]") {
    const bool layer = GENERATE(false, true);
    const Dims dims =
        GENERATE(Dims{3000, 33, 1}, Dims{1, 3, 40000}, Dims{40, 67, 49}, Dims{2, 50001, 1});
    Problem problem(describe(dims, Type::f32, GENERATE(Layout::plain, Layout::channels_last)));
    problem.diff_dst = problem.dst = describe(dims, Type::f32, Layout::plain);
    problem.layer = layer;
    problem.flags = Flags::use_scale | Flags::use_shift;
    if (layer) problem.axes = {1};
    if (!layer) problem.flags |= Flags::fuse_norm_relu | Flags::update_running_stats;
    problem.fill_the_rest(0);
    check_thread_counts(problem, problem.implementations().front(), {3});
}

TEST_CASE("The thread count may change after a primitive is created") {
    const std::vector<Call> calls = calls_of_one_primitive(4);
    const int usual = thread_count();
    int threads = 1;
    for (const Call &call : calls) {
        set_thread_count(threads);
        call.run();
        threads += 3;
    }
    set_thread_count(usual);
    check_same_outputs(calls);
}

#endif
#ifdef _OPENMP

TEST_CASE("A primitive runs inside the caller's parallel region") {
    const std::vector<Call> calls = calls_of_one_primitive(4);
    calls.front().run();
#pragma omp parallel for num_threads(3)
    for (size_t i = 1; i < calls.size(); ++i) calls[i].run();
    check_same_outputs(calls);
}

#endif
