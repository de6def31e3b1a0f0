// Group and instance normalization: known cases, random problems, large groups, descriptors.
#include <cmath>

#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

Problem group_norm(const Desc &data, int64_t groups,
                   Flags flags = Flags::use_scale | Flags::use_shift) {
    Problem problem(data);
    problem.groups = groups;
    problem.flags = flags;
    return problem;
}

}  // namespace

TEST_CASE("Groups of three", "[kernels]") {
    Problem problem =
        group_norm({{1, 6, 2, 1}, Type::f32, GENERATE(Tag::nchw, Tag::nhwc)}, 2, Flags::use_scale);
    problem.inputs = {{BNORM_ARG_SRC, {1, 2, 3, 4, 5, 6, 10, 30, 20, 60, 40, 50}},
                      {BNORM_ARG_SCALE, {1, 2, 3, 4, 5, 6}},
                      {BNORM_ARG_DIFF_DST, {0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0}}};
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        const Values &dst = out.at(BNORM_ARG_DST);
        const Values &diff_src = out.at(BNORM_ARG_DIFF_SRC);
        check_repeats(out.at(BNORM_ARG_MEAN), {3.5, 35});
        check_repeats(out.at(BNORM_ARG_VARIANCE), {2.9166667, 291.66667});
        check_repeats({dst[0], dst[9]}, {-1.4638476, 7.3192504});
        check_repeats({diff_src[1], diff_src[10]}, {0.4126659, 0.2877511});
        check_repeats(out.at(BNORM_ARG_DIFF_SCALE), {-0.8783086, 0, 0, 0, 0, 0.29277});
    });
}

TEST_CASE("Instance normalization keeps PyTorch's running statistics", "[kernels]") {
    Problem problem = group_norm({{2, 1, 4}, Type::f32, Tag::ncw}, 1,
                                 Flags::update_running_stats | Flags::unbiased_running_variance);
    problem.pass = Pass::forward_training;
    problem.batch_weight = 0.1;
    problem.inputs = {{BNORM_ARG_SRC, {1, 2, 3, 4, 10, 30, 20, 60}},
                      {BNORM_ARG_RUNNING_MEAN, {0}},
                      {BNORM_ARG_RUNNING_VARIANCE, {1}}};
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_RUNNING_MEAN), {1.625});
        check_repeats(out.at(BNORM_ARG_RUNNING_VARIANCE), {24.316667});
    });
}

TEST_CASE("A channel whose scale is zero still has a gradient through its group", "[kernels]") {
    Problem problem = group_norm(describe({2, 4, 19}, Type::f32, Layout::plain), 2);
    problem.inputs[BNORM_ARG_SCALE] = {0, 1.5, -2, 0};
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("Groups far from zero, or at the ends of the range, keep the bounds", "[kernels]") {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked16);
    const auto [center, spread] =
        GENERATE(std::pair(1e4, 1.0), std::pair(0.0, 1e30), std::pair(7.0, 0.0));
    Problem problem = group_norm(describe({2, 16, 5, 9}, Type::f32, layout), 4);
    problem.flags |= Flags::use_inv_std;
    problem.fill(BNORM_ARG_SRC, [center = center, spread = spread](int64_t group, int64_t p) {
        return center + spread * (std::sin(group + 7 * p) + static_cast<double>(p / 45 % 2));
    });
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("Random dense group normalizations run on vector kernels and match the oracle",
          "[kernels]") {
    const unsigned seed = GENERATE(seeds(0, 150));
    CAPTURE(seed);
    Dice dice(seed);
    const Layout layout = dice.pick({Layout::plain, Layout::channels_last});
    Problem problem(describe(dice.dims(dice.roll(2, 5), 4000), dice.type(), layout));
    dice.choose_group_options(problem);
    dice.choose_types(problem, layout);
    if (dice.one_in(3)) dice.choose_steps(problem);
    check_on_vector_kernels(problem, seed);
}

TEST_CASE("A group may have more channels than a thread's buffers", "[kernels]") {
    const Dims dims = GENERATE(Dims{2, 4200}, Dims{1, 4202, 3});
    Problem problem =
        group_norm(describe(dims, Type::f32, GENERATE(Layout::plain, Layout::channels_last)), 2);
    if (dims.size() == 3) problem.post_op = silu();
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("Samples may be the inner axis of a group normalization", "[kernels]") {
    Problem problem =
        group_norm({{5, 6, 3, 7}, Type::f32, GENERATE(Tag::chwn, Tag::NChw16n16c)}, 3);
    problem.flags |= Flags::update_running_stats;
    problem.fill_the_rest(0);
    check_every_implementation(problem);
}

TEST_CASE("An empty group normalization zeroes its statistics and gradients") {
    Problem problem = group_norm(describe({2, 4, 0}, Type::f32, Layout::plain), 2);
    problem.fill_the_rest(0);
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        for (const int id :
             {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT})
            CHECK(out.at(id) == Values(4, 0));
    });
}

TEST_CASE("A group normalization's descriptor answers as oneDNN's does") {
    const Desc data = describe({2, 12, 5}, Type::bf16, Layout::channels_last);
    const bnorm::group_normalization_forward::primitive_desc desc(
        engine(), Pass::forward_training, data, {{2, 12, 5}, Type::s8, Tag::any}, 3, 1e-5F,
        Flags::use_scale);
    CHECK(desc.get_group_size() == 3);
    CHECK(desc.dst_desc() == describe({2, 12, 5}, Type::s8, Layout::channels_last));
    CHECK(desc.mean_desc() == Desc({2, 3}, Type::f32, Tag::ab));
    CHECK(desc.weights_desc() == Desc({12}, Type::f32, Tag::a));
    CHECK(desc.workspace_desc().is_zero());
}

TEST_CASE("A wrong group normalization is refused by name") {
    const auto after = [](void (*change)(Problem &)) {
        return [change] {
            Problem problem = group_norm(describe({2, 12, 5}, Type::f32, Layout::plain), 3);
            change(problem);
            problem.implementations();
        };
    };
    check_invalid(after([](Problem &p) { p.groups = 5; }), {"groups is 5", "divisor of 12"});
    check_invalid(after([](Problem &p) { p.groups = 24; }), {"groups is 24"});
    check_invalid(after([](Problem &p) { p.flags = Flags::rms_norm; }), {"group normalization"});
    check_invalid(after([](Problem &p) { p.axes = {1, 2}; }), {"reduced axes", "leave two"});
    check_unimplemented(after([](Problem &p) {
                            p.src = Desc({2, 12, 5}, Type::u8, Tag::abc);
                        }),
                        {"src_desc has type u8", "forward"});
}
