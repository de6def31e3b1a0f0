// The checks of execution. After each refusal, nothing may have been written.
#include <algorithm>
#include <random>

#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

using Args = std::unordered_map<int, bnorm::memory>;

Problem scaled_training(const Dims &dims = {2, 8, 5}) {
    Problem problem({dims, Type::f32, Tag::ncw});
    problem.pass = Pass::forward_training;
    problem.flags = Flags::use_scale | Flags::fuse_norm_relu;
    problem.user_scratchpad = true;
    problem.fill_the_rest(0);
    return problem;
}

Args args_of(const Call &call) {
    Args args;
    for (const auto &[id, tensor] : call.tensors) args[id] = tensor.memory();
    return args;
}

bnorm::memory allocate(const Dims &dims, Type type, const Dims &strides = {}) {
    return {{dims, type, strides}, engine()};
}

// Another descriptor over the same buffer.
bnorm::memory alias(const bnorm::memory &memory, const Desc &md) {
    return {md, engine(), memory.get_data_handle()};
}

void check_refused(const std::function<void(Args &)> &spoil,
                   std::initializer_list<const char *> words,
                   const Problem &problem = scaled_training()) {
    const Call call(problem.forward_desc(), problem.inputs);
    Args args = args_of(call);
    spoil(args);
    check_invalid([&] { call.primitive.execute(stream(), args); }, words);
    for (const auto &[id, tensor] : call.tensors) {
        if (problem.inputs.count(id) == 0) CHECK(tensor.is_untouched());
    }
}

}  // namespace

TEST_CASE("A missing argument is refused") {
    check_refused([](Args &a) { a.erase(BNORM_ARG_SCALE); }, {"BNORM_ARG_SCALE is missing"});
    check_refused([](Args &a) { a[BNORM_ARG_WORKSPACE] = bnorm::memory(); },
                  {"BNORM_ARG_WORKSPACE is missing"});
    check_refused(
        [](Args &a) {
            a[BNORM_ARG_SRC] = {a[BNORM_ARG_SRC].get_desc(), engine(), nullptr};
        },
        {"BNORM_ARG_SRC", "null data handle"});
    check_refused([](Args &a) { a.erase(BNORM_ARG_SCRATCHPAD); },
                  {"BNORM_ARG_SCRATCHPAD is missing"}, scaled_training({2, 1, 100000}));
}

TEST_CASE("An argument that does not match its descriptor is refused") {
    check_refused([](Args &a) { a[BNORM_ARG_SCALE] = allocate({8}, Type::bf16); },
                  {"BNORM_ARG_SCALE is bf16", "8 contiguous f32"});
    check_refused([](Args &a) { a[BNORM_ARG_VARIANCE] = allocate({0}, Type::f32); },
                  {"BNORM_ARG_VARIANCE is f32 0", "8 contiguous f32"});
    check_refused([](Args &a) { a[BNORM_ARG_MEAN] = allocate({8}, Type::f32, {2}); },
                  {"BNORM_ARG_MEAN", "strides 2"});
    check_refused(
        [](Args &a) {
            a[BNORM_ARG_SRC] = allocate({2, 8, 5}, Type::f32, {40, 1, 8});
        },
        {"BNORM_ARG_SRC", "40x1x8", "40x5x1"});
    check_refused(
        [](Args &a) {
            a[BNORM_ARG_DST] = allocate({1, 8, 5}, Type::f32);
        },
        {"BNORM_ARG_DST", "1x8x5", "2x8x5"});
    check_refused([](Args &a) { a[BNORM_ARG_WORKSPACE] = allocate({9}, Type::u8); },
                  {"BNORM_ARG_WORKSPACE", "contiguous bytes"});
}

TEST_CASE("A buffer that is not aligned to its elements is refused", "[host]") {
    std::vector<float> buffer(9);
    check_refused(
        [&](Args &a) {
            a[BNORM_ARG_SCALE].set_data_handle(reinterpret_cast<char *>(buffer.data()) + 2);
        },
        {"BNORM_ARG_SCALE is 2 bytes past", "aligned"});
}

TEST_CASE("Outputs may not overlap other arguments") {
    check_refused([](Args &a) { a[BNORM_ARG_VARIANCE] = a[BNORM_ARG_MEAN]; },
                  {"BNORM_ARG_MEAN overlaps BNORM_ARG_VARIANCE"});
    check_refused([](Args &a) { a[BNORM_ARG_SCALE] = a[BNORM_ARG_MEAN]; },
                  {"BNORM_ARG_MEAN overlaps BNORM_ARG_SCALE"});
    check_refused([](Args &a) { a[BNORM_ARG_WORKSPACE] = a[BNORM_ARG_DST]; },
                  {"BNORM_ARG_DST overlaps BNORM_ARG_WORKSPACE"});

    Problem transposing = scaled_training();
    transposing.dst = {{2, 8, 5}, Type::f32, Tag::nwc};
    check_refused([&](Args &a) { a[BNORM_ARG_SRC] = alias(a[BNORM_ARG_DST], transposing.src); },
                  {"BNORM_ARG_DST overlaps BNORM_ARG_SRC"}, transposing);
}

TEST_CASE("dst one element past src is refused", "[host]") {
    std::vector<float> buffer(81, 3);
    check_refused(
        [&](Args &a) {
            a[BNORM_ARG_SRC] = {a[BNORM_ARG_SRC].get_desc(), engine(), buffer.data()};
            a[BNORM_ARG_DST] = {a[BNORM_ARG_DST].get_desc(), engine(), buffer.data() + 1};
        },
        {"BNORM_ARG_DST overlaps BNORM_ARG_SRC", "-4 bytes"});
    CHECK(buffer == std::vector<float>(81, 3));
}

TEST_CASE("Two boxes of one parent are refused exactly when they share an element") {
    const Desc parent({4, 6, 5}, Type::f32, GENERATE(Tag::ncw, Tag::nwc, Tag::bca));
    const bnorm::memory buffer(parent, engine());
    std::mt19937 random(5);
    for (int trial = 0; trial < 300; ++trial) {
        Dims size(3);
        Dims first(3);
        Dims second(3);
        bool intersect = true;
        for (int axis = 0; axis < 3; ++axis) {
            size[axis] = 1 + static_cast<int64_t>(random() % 3);
            const auto places = static_cast<unsigned>(parent.get_dims()[axis] - size[axis] + 1);
            first[axis] = static_cast<int64_t>(random() % places);
            second[axis] = static_cast<int64_t>(random() % places);
            intersect = intersect && std::abs(first[axis] - second[axis]) < size[axis];
        }
        const bnorm::memory from = alias(buffer, parent.submemory_desc(size, first));
        const bnorm::memory to = alias(buffer, parent.submemory_desc(size, second));
        const auto copy = [&] { bnorm::reorder(from, to).execute(stream(), from, to); };
        CAPTURE(size, first, second);
        if (intersect && first != second) {
            check_invalid(copy, {"overlaps"});
        } else {
            CHECK_NOTHROW(copy());
        }
    }
    stream().wait();
}

TEST_CASE("Vectors may have any shape and offset, and surplus arguments are ignored") {
    const Problem problem = scaled_training();
    const Call call(problem.forward_desc(), problem.inputs);
    const Tensor scale(
        Desc({3, 8, 1, 1}, Type::f32, Tag::nchw).submemory_desc({1, 8, 1, 1}, {2, 0, 0, 0}),
        problem.inputs.at(BNORM_ARG_SCALE));
    Args args = args_of(call);
    args[BNORM_ARG_SCALE] = scale.memory();
    for (int surplus = 1000; surplus < 1040; ++surplus) args[surplus] = args[BNORM_ARG_DST];
    args[BNORM_ARG_SHIFT] = args[BNORM_ARG_DST];
    call.primitive.execute(stream(), args);
    check_values(call.tensors.at(BNORM_ARG_DST).values(),
                 forward_oracle(problem).outputs.at(BNORM_ARG_DST));
}

TEST_CASE("backward_data does not need the parameters' gradients") {
    Problem problem = scaled_training();
    problem.flags = Flags::use_scale;
    problem.pass = Pass::backward_data;
    problem.fill_the_rest(0);
    ValuesByArgument outputs = run(problem, "");
    problem.inputs[BNORM_ARG_MEAN] = outputs[BNORM_ARG_MEAN];
    problem.inputs[BNORM_ARG_VARIANCE] = outputs[BNORM_ARG_VARIANCE];
    Call call(problem.backward_desc(ForwardDesc()), problem.inputs);
    call.tensors.erase(BNORM_ARG_DIFF_SCALE);
    call.run();
    CHECK(call.tensors.at(BNORM_ARG_DIFF_SRC).values() == outputs[BNORM_ARG_DIFF_SRC]);
}

TEST_CASE("The argument list and the stream are checked") {
    const Problem problem = scaled_training();
    const Call call(problem.forward_desc(), problem.inputs);
    const_bnorm_primitive_t primitive = call.primitive.get();
    const bnorm_exec_arg_t src{BNORM_ARG_SRC, call.tensors.at(BNORM_ARG_SRC).memory().get()};
    const bnorm_exec_arg_t twice[] = {src, src};
    const auto invalid = bnorm_invalid_arguments;
    check_refusal(bnorm_primitive_execute(primitive, stream().get(), 2, twice), invalid,
                  {"BNORM_ARG_SRC is given twice"});
    check_refusal(bnorm_primitive_execute(primitive, stream().get(), -1, twice), invalid,
                  {"nargs is -1"});
    check_refusal(bnorm_primitive_execute(primitive, stream().get(), 2, nullptr), invalid,
                  {"args is null"});
    check_refusal(bnorm_primitive_execute(primitive, nullptr, 2, twice), invalid,
                  {"stream is null"});
    check_refusal(bnorm_primitive_execute(nullptr, stream().get(), 2, twice), invalid,
                  {"primitive is null"});
    check_invalid([&] { call.run_on(bnorm::stream(bnorm::engine(engine().get_kind(), 0))); },
                  {"stream is on another engine"});
}

TEST_CASE("Objects outlive the handles that they were made from") {
    const Desc data({4, 1}, Type::f32, Tag::nc);
    std::vector<float> values = {1, 1, 3, 3};
    bnorm::primitive primitive;
    bnorm::stream queue;
    bnorm::memory memory;
    {
        const bnorm::engine cpu(bnorm::engine::kind::cpu, 0);
        primitive =
            bnorm::primitive(ForwardDesc(cpu, Pass::forward_inference, data, data, 0, Flags::none));
        queue = bnorm::stream(cpu);
        memory = bnorm::memory(data, cpu, values.data());
    }
    primitive.execute(queue, {{BNORM_ARG_SRC, memory}, {BNORM_ARG_DST, memory}});
    CHECK(values == std::vector<float>{-1, -1, 1, 1});
}
