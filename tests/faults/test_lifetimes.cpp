// What the library allocates, and when it lets go.
#include <algorithm>
#include <fstream>

#include "faults.hpp"
#include "support/catch.hpp"
#include "support/problem.hpp"

using namespace test;

namespace {

int64_t resident_pages() {
    int64_t total = 0;
    int64_t resident = 0;
    std::ifstream("/proc/self/statm") >> total >> resident;
    return resident;
}

// One of each kind of object.
struct Objects {
    bnorm::engine device{on_gpu() ? bnorm::engine::kind::gpu : bnorm::engine::kind::cpu, 0};
    bnorm::stream queue{device};
    Desc data{{4, 3}, Type::f32, Tag::nc};
    bnorm::primitive_attr attr;
    ForwardDesc desc{device, Pass::forward_inference, data, data, 1e-5F, Flags::none, attr};
    bnorm::primitive primitive{desc};
    bnorm::memory tensor{data, device};

    static constexpr int count = 7;

    void destroy(int which) {
        if (which == 0) device.reset(nullptr);
        if (which == 1) queue.reset(nullptr);
        if (which == 2) data.reset(nullptr);
        if (which == 3) attr.reset(nullptr);
        if (which == 4) desc.reset(nullptr);
        if (which == 5) primitive.reset(nullptr);
        if (which == 6) tensor.reset(nullptr);
    }

    // Anything that fails throws.
    void use_the_rest() {
        if (desc) bnorm::primitive(desc).get_kind();
        if (tensor) tensor.get_engine().get_kind();
        if (primitive && queue && tensor)
            primitive.execute(queue, {{BNORM_ARG_SRC, tensor}, {BNORM_ARG_DST, tensor}});
        if (queue) queue.wait();
    }
};

}  // namespace

TEST_CASE("Execution allocates nothing") {
    Problem problem(
        describe({8, 20, 28, 28}, Type::f32, GENERATE(Layout::plain, Layout::channels_last)));
    problem.flags = Flags::use_scale | Flags::use_shift | Flags::fuse_norm_relu;
    if (!on_gpu() && GENERATE(false, true))
        problem.dst = describe({8, 20, 28, 28}, Type::f16, Layout::blocked8);
    problem.fill_the_rest(3);
    const bnorm::primitive_desc forward = problem.forward_desc();
    const int64_t at_start = heap.requests;
    for (const Call &call :
         {Call(forward, problem.inputs), Call(problem.backward_desc(forward), problem.inputs)}) {
        std::unordered_map<int, bnorm::memory> args;
        for (const auto &[id, tensor] : call.tensors) args[id] = tensor.memory();
        const bnorm::stream &queue = stream();
        const int64_t before = heap.requests;
        call.primitive.execute(queue, args);
        const int64_t after = heap.requests;
        CHECK(after == before);
    }
    stream().wait();
    CHECK(heap.requests > at_start);
}

TEST_CASE("Neither does one with another number of samples") {
    Problem problem({{BNORM_RUNTIME_DIM_VAL, 32, 400}, Type::f32, Tag::abc});
    problem.pass = Pass::forward_inference;
    problem.groups = GENERATE(0, 4);
    problem.layer = problem.groups == 0 && GENERATE(false, true);
    if (!problem.layer && problem.groups == 0) problem.flags = Flags::use_global_stats;
    const bnorm::primitive norm(problem.forward_desc());
    const Tensor statistic({{32}, Type::f32, Tag::x}, Values(32, 1));
    for (const int64_t samples : {1, 9, 4}) {
        const Tensor data({{samples, 32, 400}, Type::f32, Tag::abc}, Values(samples * 32 * 400, 1));
        const std::unordered_map<int, bnorm::memory> args{{BNORM_ARG_SRC, data.memory()},
                                                          {BNORM_ARG_DST, data.memory()},
                                                          {BNORM_ARG_MEAN, statistic.memory()},
                                                          {BNORM_ARG_VARIANCE, statistic.memory()}};
        std::vector<bnorm_direct_arg_t> pointers;
        pointers.reserve(args.size());
        for (const auto &[id, tensor] : args) pointers.push_back({id, tensor.get_data_handle()});
        bnorm::stream &queue = stream();
        const int64_t before = heap.requests;
        norm.execute(queue, args);
        if (!on_gpu()) norm.execute_direct(pointers, samples, 1, 2);
        const int64_t after = heap.requests;
        CHECK(after == before);
        queue.wait();
    }
}

TEST_CASE("More threads than ever need memory, and without it nothing is written", "[host]") {
    Problem problem(describe({64, 17, 40, 40}, Type::f32, Layout::plain));
    problem.dst = describe({64, 17, 40, 40}, Type::f32, Layout::blocked16);
    problem.pass = Pass::forward_training;
    const Call call(problem.forward_desc(), {});
    std::vector<bnorm_exec_arg_t> args;
    for (const auto &[id, tensor] : call.tensors) args.push_back({id, tensor.memory().get()});
    const auto in_turn = [](void * /*pool*/, int count, void (*task)(void *, int), void *data) {
        for (int i = 0; i < count; ++i) task(data, i);
    };
    const bnorm::stream many =
        bnorm::stream::with_threadpool(engine(), {nullptr, [](void *) { return 1000; }, in_turn});
    const auto execute = [&] {
        return bnorm_primitive_execute(call.primitive.get(), many.get(),
                                       static_cast<int>(args.size()), args.data());
    };

    heap.failing_request = heap.requests + 1;
    const bnorm_status_t status = execute();
    heap.failing_request = 0;
    CHECK(status == bnorm_out_of_memory);
    for (const int id : {BNORM_ARG_DST, BNORM_ARG_MEAN}) CHECK(call.tensors.at(id).is_untouched());
    CHECK(execute() == bnorm_success);
    CHECK_FALSE(call.tensors.at(BNORM_ARG_DST).is_untouched());
}

TEST_CASE("The memory for a long mask is given back", "[large][host]") {
    const auto reduce = [](int64_t positions) {
        Problem problem({{positions, 1}, Type::f32, Dims{0, 0}});
        problem.dst = {{positions, 1}, Type::f32, Tag::nc};
        problem.mask = {{positions, 1}, Type::u8, Dims{0, 0}};
        problem.pass = Pass::forward_training;
        problem.phase = bnorm::phase::reduce;
        float value = 1;
        uint8_t valid = 1;
        double moments[3] = {};
        const bnorm::primitive_desc desc = problem.forward_desc();
        bnorm::primitive(desc).execute(
            stream(), {{BNORM_ARG_SRC, {problem.src, engine(), &value}},
                       {BNORM_ARG_MASK, {problem.mask, engine(), &valid}},
                       {BNORM_ARG_MOMENTS, {desc.arg_desc(BNORM_ARG_MOMENTS), engine(), moments}}});
        CHECK(moments[0] == positions);
        return resident_pages();
    };
    const int64_t before = reduce(1 << 20);
    // Its bits and counts take 12,288 pages.
    CHECK(reduce(1 << 27) - before < 1000);
}

// Each new GPU engine builds its kernels again, so that gets a sample.
TEST_CASE("Handles may be destroyed in any order") {
    std::array<int, Objects::count> order{0, 1, 2, 3, 4, 5, 6};
    Objects().use_the_rest();
    const std::pair before(heap.held, opencl.held);
    for (int tried = 0; std::next_permutation(order.begin(), order.end()); ++tried) {
        if (on_gpu() && tried % 500 != 0) continue;
        Objects objects;
        for (const int which : order) {
            objects.destroy(which);
            objects.use_the_rest();
        }
    }
    const std::pair after(heap.held, opencl.held);
    CHECK((after == before));
}

TEST_CASE("A million cycles of create, execute and destroy keep memory flat", "[large][host]") {
    const auto cycle = [](int times) {
        for (int i = 0; i < times; ++i) Objects().use_the_rest();
        return std::pair(heap.held, resident_pages());
    };
    const auto [blocks_before, pages_before] = cycle(1000);
    const auto [blocks_after, pages_after] = cycle(1000000);
    CHECK(blocks_after == blocks_before);
    // A leak of one byte a cycle would be 244 pages.
    CHECK(pages_after - pages_before < 64);
}
