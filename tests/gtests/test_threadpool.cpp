// oneDNN's threadpool_iface.
#include <bnorm_threadpool.hpp>

#include <thread>

#include "support/checks.hpp"
#include "support/refusal.hpp"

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

}  // namespace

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
    const auto limit = [] {
        return bnorm::detail::ask<int>(bnorm_threadpool_interop_get_max_concurrency);
    };
    const int usual = limit();
    int own = 0;
    std::thread([&] {
        bnorm_threadpool_interop_set_max_concurrency(usual + 5);
        own = limit();
    }).join();
    CHECK(own == usual + 5);
    CHECK(limit() == usual);
    check_refusal(bnorm_threadpool_interop_set_max_concurrency(0), bnorm_invalid_arguments,
                  {"max_concurrency is 0"});
}
