// Batch normalization's other options beyond oneDNN's: axes, types, activations, optional outputs.
#include <cmath>

#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

Problem small_batch(Flags flags = Flags::use_scale | Flags::use_shift) {
    Problem problem({{4, 3, 5}, Type::f32, Tag::ncw});
    problem.flags = flags;
    return problem;
}

}  // namespace

TEST_CASE("Every set of reduced axes matches the oracle", "[kernels]") {
    const unsigned set = GENERATE(range(0U, 16U));
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked8);
    Dice dice(set * 4 + static_cast<unsigned>(layout));
    Problem problem(
        describe({3, dice.pick({8, 19, 40}), 4, dice.pick({5, 16})}, Type::f32, layout));
    problem.axes.emplace();
    for (int axis = 0; axis < 4; ++axis) {
        if ((set >> axis & 1) != 0) problem.axes->push_back(dice.one_in(2) ? axis : axis - 4);
    }
    dice.choose_options(problem);
    dice.choose_extras(problem);
    problem.fill_the_rest(set);
    check_every_implementation(problem);
}

TEST_CASE("Axes that collapse to [outer][kept][inner] run on vector kernels", "[kernels]") {
    using Axes = std::vector<int>;
    Problem problem({{6, 10, 7, 9}, Type::f32, Tag::nchw});
    const int choice = GENERATE(range(0, 9));
    // In the last three the kept axes are in another order in memory than in the parameters.
    problem.axes = std::vector<Axes>{{0},          {0, 1}, {0, 3}, {3},   {2, 3},
                                     {0, 1, 2, 3}, {0},    {0, 2}, {2, 3}}[choice];
    if (choice >= 6)
        problem.src = problem.dst = problem.diff_dst =
            problem.diff_src = {problem.src.get_dims(), Type::f32, Tag::nhwc};
    problem.flags = Flags::use_scale | Flags::use_shift | Flags::update_running_stats;
    check_on_vector_kernels(problem, choice);
}

TEST_CASE("A tensor of rank 1 can be reduced to one value", "[kernels]") {
    Problem problem({{4}, Type::f32, Tag::x});
    problem.axes = {0};
    problem.pass = Pass::forward_training;
    problem.inputs[BNORM_ARG_SRC] = {1, 2, 3, 4};
    for_each_implementation(
        problem, [](const ValuesByArgument &out) { check_repeats(out.at(BNORM_ARG_DST), y4); });
}

TEST_CASE("f64 keeps the digits of its data and of epsilon", "[kernels]") {
    Problem problem(
        describe({5, 3, 70}, Type::f64, GENERATE(Layout::plain, Layout::channels_last)));
    problem.epsilon = 0.1;
    problem.flags = Flags::use_scale | Flags::use_shift | Flags::use_inv_std;
    problem.fill(BNORM_ARG_SRC,
                 [](int64_t c, int64_t position) { return std::pow(1e5, c) + std::sin(position); });
    CHECK(problem.forward_desc().get_epsilon_f64() == 0.1);
    CHECK(problem.forward_desc().weights_desc().get_data_type() == Type::f64);
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("f32 data can have f64 parameters", "[kernels]") {
    Problem problem = small_batch();
    problem.stats_type = problem.scale_shift_type = Type::f64;
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("s8 inference rounds to nearest even and saturates", "[kernels]") {
    Problem problem({{1, 1, 7}, Type::s8, Tag::ncw});
    problem.pass = Pass::forward_inference;
    problem.flags = Flags::use_global_stats | Flags::use_scale;
    problem.epsilon = 0;
    problem.inputs = {{BNORM_ARG_SRC, {-128, -1, 1, 3, 5, 50, 127}},
                      {BNORM_ARG_MEAN, {0}},
                      {BNORM_ARG_VARIANCE, {4}},
                      {BNORM_ARG_SCALE, {5}}};
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_DST) == Values{-128, -2, 2, 8, 12, 125, 127});
    });
    problem.inputs[BNORM_ARG_SCALE] = {NAN};
    for_each_implementation(
        problem, [](const ValuesByArgument &out) { CHECK(out.at(BNORM_ARG_DST) == Values(7, 0)); });
}

TEST_CASE("Random s8 problems match the oracle", "[kernels]") {
    const unsigned seed = GENERATE(seeds(0, 40));
    Dice dice(seed);
    const Dims dims = dice.dims(dice.roll(2, 5), 3000);
    const Layout layout = dice.layout();
    Problem problem(describe(dims, Type::s8, layout));
    if (dice.one_in(3))
        (dice.one_in(2) ? problem.src : problem.dst) = describe(dims, dice.type(), layout);
    problem.pass = Pass::forward_inference;
    problem.flags = Flags::use_global_stats | Flags::use_scale | Flags::use_shift |
                    dice.maybe(Flags::fuse_norm_relu);
    problem.fill(BNORM_ARG_SRC,
                 [&](int64_t /*channel*/, int64_t /*position*/) { return dice.roll(-128, 127); });
    check_on_vector_kernels(problem, seed);
}

TEST_CASE("Each activation's value and gradient at its kinks", "[kernels]") {
    struct Case {
        PostOp post_op;
        Values dst;
        Values diff_src;
    };
    const Type type = GENERATE(Type::f32, Type::bf16, Type::f64);
    for (const Case &c : {Case{leaky_relu(0.25F), {-1, 0, 3, 6, 7, NAN}, {0.25, 0.25, 1, 1, 1, 1}},
                          Case{relu6(), {0, 0, 3, 6, 6, NAN}, {0, 0, 1, 0, 0, 1}},
                          Case{clip(3, 6), {3, 3, 3, 6, 6, NAN}, {0, 0, 0, 1, 0, 1}}}) {
        Problem problem = column_of({-4, 0, 3, 6, 7, NAN}, type);
        problem.pass = Pass::backward;
        problem.flags = Flags::use_global_stats | Flags::use_inv_std;
        problem.post_op = c.post_op;
        problem.inputs.insert(
            {{BNORM_ARG_MEAN, {0}}, {BNORM_ARG_INV_STD, {1}}, {BNORM_ARG_DIFF_DST, Values(6, 1)}});
        for_each_implementation(problem, [&](const ValuesByArgument &out) {
            check_values(out.at(BNORM_ARG_DST), {c.dst, Values(6)});
            CHECK(out.at(BNORM_ARG_DIFF_SRC) == c.diff_src);
        });
    }
}

TEST_CASE("Any gradient can be asked for alone, with the bits that it has among all", "[kernels]") {
    const std::set<int> gradients{BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_SRC_1, BNORM_ARG_DIFF_SCALE,
                                  BNORM_ARG_DIFF_SHIFT};
    Problem problem(describe({4, 3, GENERATE(5, 3000)}, Type::f32, Layout::channels_last));
    problem.flags = Flags::use_scale | Flags::use_shift | Flags::fuse_norm_add_relu |
                    GENERATE(Flags::none, Flags::use_global_stats);
    problem.fill_the_rest(0);
    for (const std::string &implementation : problem.implementations()) {
        const ValuesByArgument all = run(problem, implementation);
        for (const int wanted : gradients) {
            Problem alone = problem;
            alone.left_out = gradients;
            alone.left_out.erase(wanted);
            CAPTURE(implementation, wanted);
            CHECK((run(alone, implementation).at(wanted) == all.at(wanted)));
        }
    }
    problem.left_out = gradients;
    check_invalid([&] { run(problem, ""); }, {"BNORM_ARG_DIFF_SRC is missing", "another gradient"});
}

TEST_CASE("With the inverse standard deviation, the variance is optional", "[kernels]") {
    Problem problem = small_batch(Flags::use_inv_std);
    problem.left_out = {BNORM_ARG_VARIANCE};
    check_on_vector_kernels(problem, 0);
    CHECK(problem.backward_desc(problem.forward_desc()).arg_desc(BNORM_ARG_VARIANCE).is_zero());
}

TEST_CASE("Attributes read back") {
    bnorm::primitive_attr attr;
    std::vector<int> axes;
    CHECK_FALSE(attr.get_reduced_axes(axes));
    CHECK(std::isnan(attr.get_epsilon_f64()));
    attr.set_reduced_axes({-1, 0});
    attr.set_parameter_types(Type::f16, Type::bf16, Type::f64);
    attr.set_epsilon_f64(0.1);
    attr.set_phase(bnorm::phase::apply);
    attr.set_variance_mode(bnorm::variance_mode::one_step);
    std::vector<Type> types(3);
    attr.get_parameter_types(types[0], types[1], types[2]);
    CHECK((attr.get_reduced_axes(axes) && axes == std::vector<int>{-1, 0}));
    CHECK(types == std::vector<Type>{Type::f16, Type::bf16, Type::f64});
    CHECK(attr.get_epsilon_f64() == 0.1);
    CHECK(attr.get_phase() == bnorm::phase::apply);
    CHECK(attr.get_variance_mode() == bnorm::variance_mode::one_step);

    check_invalid([&] { attr.set_reduced_axes(std::vector<int>(13)); }, {"naxes is 13"});
    check_invalid([&] { attr.set_parameter_types(Type::f32, Type::s8); }, {"stats is s8"});
    check_invalid([&] { attr.set_epsilon_f64(-1); }, {"epsilon is -1"});
    check_invalid([&] { attr.set_phase(static_cast<bnorm::phase>(7)); }, {"phase is 7"});
}

TEST_CASE("Contradictory options are refused, with the reason") {
    const auto after = [](const std::function<void(Problem &)> &change) {
        Problem problem = small_batch();
        change(problem);
        return [=] { problem.implementations(); };
    };
    check_invalid(after([](Problem &p) {
                      p.axes = {0, 3};
                  }),
                  {"axis of attr is 3", "from -3 to 2"});
    check_invalid(after([](Problem &p) { p.axes = {2, -1}; }), {"axis 2 twice"});
    check_invalid(after([](Problem &p) { p.post_op = clip(2, 1); }), {"clip from 2 to 1"});
    check_invalid(after([](Problem &p) { p.one_step = true; }),
                  {"variance mode", "batch normalization"});
    check_invalid(after([](Problem &p) {
                      p.phase = bnorm::phase::apply;
                      p.flags = Flags::use_global_stats;
                  }),
                  {"use_global_stats", "phases"});
    check_unimplemented(after([](Problem &p) {
                            p.dst = {{4, 3, 5}, Type::s8, Tag::ncw};
                        }),
                        {"dst_desc has type s8", "given statistics"});

    Problem problem = small_batch();
    problem.epsilon = 0.1;
    check_invalid(
        [&] {
            ForwardDesc(engine(), Pass::forward, problem.src, problem.dst, 0.2F, Flags::none,
                        problem.attributes());
        },
        {"epsilon is 0.2", "attr's, 0.1"});
}
