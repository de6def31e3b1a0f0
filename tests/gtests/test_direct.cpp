// The direct call, and the stream that stays on the calling thread.
#include <filesystem>
#include <thread>

#include "support/catch.hpp"
#include "support/checks.hpp"
#include "support/refusal.hpp"
#include "support/samples.hpp"

using namespace test;

namespace {

ValuesByArgument run_in_parts(const Problem &problem, int parts) {
    Call call(problem.forward_desc(), problem.inputs);
    call.batch_weight = problem.batch_weight;
    call.rounding = problem.rounding;
    if (problem.in_place) call.tensors.at(BNORM_ARG_DST) = call.tensors.at(BNORM_ARG_SRC);
    std::vector<std::thread> others;
    for (int part = 1; part < parts; ++part)
        others.emplace_back([&, part] { call.run_directly(1, part, parts); });
    call.run_directly(1, 0, parts);
    for (std::thread &thread : others) thread.join();
    return call.values_of({BNORM_ARG_DST, BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_INV_STD,
                           BNORM_ARG_RUNNING_MEAN, BNORM_ARG_RUNNING_VARIANCE, BNORM_ARG_WORKSPACE,
                           BNORM_ARG_SUM, BNORM_ARG_ROW_SCALES});
}

void check_random_parts(unsigned seed, int64_t max_elements) {
    CAPTURE(seed);
    Dice dice(seed);
    Problem problem = dice.anything(max_elements);
    if (problem.is_backward()) problem.pass = Pass::forward_training;
    dice.fill(problem, seed);
    INFO(problem.text());
    const ValuesByArgument whole = run(problem, problem.implementations()[0]);
    check_same_bits(run_in_parts(problem, 1), whole);
    if (problem.has_padded_output() || !problem.forward_desc().workspace_desc().is_zero() ||
        (problem.groups > 0 && problem.has(Flags::update_running_stats))) {
        const Call call(problem.forward_desc(), problem.inputs);
        return check_unimplemented([&] { call.run_directly(1, 0, 2); }, {"parts"});
    }
    check_same_bits(run_in_parts(problem, static_cast<int>(dice.roll(2, 7))), whole);
}

Problem rms_rows(int64_t rows) {
    Problem problem({{rows, 8}, Type::f32, Tag::ab});
    problem.layer = true;
    problem.pass = Pass::forward_inference;
    problem.flags = Flags::rms_norm;
    return problem;
}

}  // namespace

TEST_CASE("Any forward pass gives its bits in a direct call", "[host][kernels]") {
    check_random_parts(GENERATE(seeds(0, 100)), 3000);
}

TEST_CASE("The parts of any large one do too", "[host][kernels][large]") {
    check_random_parts(GENERATE(seeds(10000, 10150)), 200000);
}

TEST_CASE("Each part writes a share of the result, and no other part's", "[host]") {
    Problem problem(describe({4, 32, 512}, Type::f32, Layout::plain));
    problem.pass = Pass::forward_inference;
    problem.groups = GENERATE(0, 4);
    problem.layer = problem.groups == 0 && GENERATE(false, true);
    problem.fill_the_rest(1);
    const Call call(problem.forward_desc(), problem.inputs);
    call.run_directly(1, 1, 2);
    const Values dst = call.tensors.at(BNORM_ARG_DST).values();
    CHECK(std::count_if(dst.begin(), dst.end(), [](double y) { return std::isnan(y); }) == 32768);
    check_same_bits(run_in_parts(problem, 2), run(problem, problem.implementations()[0]));
}

TEST_CASE("A backward pass has a direct call, but only a whole one", "[host]") {
    Problem problem = rms_rows(4096);
    problem.pass = Pass::backward;
    problem.flags |= Flags::use_scale;
    problem.user_scratchpad = true;
    problem.fill_the_rest(1);
    const Call forward(problem.forward_desc(), problem.inputs);
    forward.run_directly();
    Call backward(problem.backward_desc(problem.forward_desc()), problem.inputs);
    backward.take_saved_state(forward);
    backward.tensors.erase(BNORM_ARG_SCRATCHPAD);
    check_unimplemented([&] { backward.run_directly(1, 0, 2); }, {"backward"});
    CHECK(backward.tensors.at(BNORM_ARG_DIFF_SRC).is_untouched());
    backward.run_directly();
    check_same_bits(backward.values_of({BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_SCALE}),
                    run(problem, problem.implementations()[0]));
}

TEST_CASE("A direct call refuses bad arguments, and writes nothing", "[host]") {
    const bnorm::primitive open(rms_rows(BNORM_RUNTIME_DIM_VAL).forward_desc());
    std::vector<float> data(64, 2);
    float *const x = data.data();
    float *const y = x + 32;
    const auto refuses = [&](const void *src, const void *dst, int64_t samples, int part, int parts,
                             std::initializer_list<const char *> words) {
        check_invalid(
            [&] {
                open.execute_direct({{BNORM_ARG_SRC, src}, {BNORM_ARG_DST, dst}}, samples, part,
                                    parts);
            },
            words);
    };
    refuses(x, nullptr, 2, 0, 1, {"BNORM_ARG_DST", "null"});
    refuses(reinterpret_cast<char *>(x) + 2, y, 2, 0, 1, {"BNORM_ARG_SRC", "aligned"});
    refuses(x, x + 8, 2, 0, 1, {"BNORM_ARG_DST overlaps BNORM_ARG_SRC"});
    refuses(x, y, -1, 0, 1, {"samples is -1"});
    refuses(x, y, INT64_MAX, 0, 1, {"samples is"});
    refuses(x, y, 2, 2, 2, {"part is 2"});
    refuses(x, y, 2, 0, 0, {"parts is 0"});
    check_invalid(
        [&] {
            open.execute_direct({{BNORM_ARG_SRC, x}, {BNORM_ARG_SRC, x}});
        },
        {"twice"});
    check_invalid(
        [&] {
            bnorm::primitive(rms_rows(2).forward_desc())
                .execute_direct({{BNORM_ARG_SRC, x}, {BNORM_ARG_DST, y}}, 2);
        },
        {"samples is 2", "no runtime size"});
    check_refusal(bnorm_primitive_execute_direct(nullptr, 0, nullptr, 1, 0, 1),
                  bnorm_invalid_arguments, {"primitive is null"});
    open.execute_direct({{BNORM_ARG_SRC, nullptr}, {BNORM_ARG_DST, nullptr}}, 0);
    CHECK(data == std::vector<float>(64, 2));

    open.execute_direct({{BNORM_ARG_SRC, x}, {BNORM_ARG_DST, x + 8}}, 1);
    open.execute_direct({{BNORM_ARG_SRC, y}, {BNORM_ARG_DST, y}}, 3);
    CHECK(std::count(data.begin(), data.end(), 2.0F) == 32);
}

TEST_CASE("Only a normalization on a CPU has a direct call") {
    const Desc md({2, 8}, Type::f32, Tag::ab);
    const bnorm::primitive other = on_gpu() ? bnorm::primitive(rms_rows(2).forward_desc())
                                            : bnorm::reorder({engine(), md, engine(), md});
    check_unimplemented([&] { other.execute_direct({{BNORM_ARG_SRC, nullptr}}); }, {"CPU engine"});
}

TEST_CASE("A stream that stays on the calling thread needs a CPU engine, and gives the same bits") {
    const auto stays = bnorm::stream::flags::calling_thread;
    if (on_gpu()) return check_invalid([&] { bnorm::stream(engine(), stays); }, {"CPU engine"});
    Problem problem = rms_rows(16384);
    problem.fill_the_rest(1);
    const Call call(problem.forward_desc(), problem.inputs);
    const bnorm::stream own(engine(), stays);
#ifdef __linux__
    // OpenMP would give a new thread a new team. A thread that has just ended may still be listed.
    const auto count_threads = [] {
        return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    };
    bool has_started_any = true;
    std::thread([&] {
        const auto before = count_threads();
        call.run_on(own);
        has_started_any = count_threads() > before;
    }).join();
    CHECK_FALSE(has_started_any);
#else
    call.run_on(own);
#endif
    check_same_bits(call.values_of({BNORM_ARG_DST}), run(problem, problem.implementations()[0]));
}
