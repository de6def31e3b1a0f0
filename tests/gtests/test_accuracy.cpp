// The error bounds on data that makes plain f32 sums drift: far from zero, badly ordered, long.
#include <algorithm>
#include <cmath>

#include "support/catch.hpp"
#include "support/checks.hpp"

using namespace test;

namespace {

constexpr int patterns = 12;

// `t` runs from 0 to 1 along the channel. `noise` is new for each value, and `size` for each
// channel.
double awkward_value(int64_t pattern, int64_t position, double t, double noise, double size) {
    switch (pattern % patterns) {
        case 0: return 1e4 * size + noise;
        case 1: return -3e7 * size + 4 * noise;  // The spread is about one rounding of the mean.
        case 2: return size * (t - 0.5);         // Sorted.
        case 3: return position == 0 ? 1e6 * size : noise;
        case 4: return position % 64 < 4 ? 1e3 * size : 0.1;
        // Steps with a mean of zero, where the bound on the mean is tightest. Equal values also
        // make rounding errors add up instead of cancelling.
        case 5: return size * (t < 0.25 ? 3 : -1);
        case 6: return size * (t < 0.5 ? 1 : -1.0001);
        case 7: return size * (t < 0.9 ? 1 : -9);
        case 8: return size * std::exp(20 * t);
        case 9: return noise > 0.999 ? 100 * size : 0;  // Sparse, as after a ReLU.
        case 10: return 1e-12 * (size + noise);
        default: return 1e15 * (size + noise);
    }
}

void check_awkward_data(const Desc &data, bool layer = false) {
    Problem problem(data);
    problem.layer = layer;
    problem.epsilon = 0;
    const auto length = static_cast<double>(problem.channels().length);
    std::minstd_rand random(1);
    std::uniform_real_distribution<double> uniform(-1, 1);
    problem.fill(BNORM_ARG_SRC, [&](int64_t c, int64_t position) {
        return awkward_value(c, position, static_cast<double>(position) / length, uniform(random),
                             1.5 + std::sin(c) / 2);
    });
    problem.fill_the_rest(0);
    check_every_implementation(problem);
}

}  // namespace

TEST_CASE("The bounds hold on awkward data", "[kernels]") {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked16);
    const Dims dims =
        GENERATE(Dims{1, 240, 8}, Dims{1, 240, 64}, Dims{16, 48, 49}, Dims{1, 24, 2048});
    check_awkward_data(describe(dims, Type::f32, layout));
}

TEST_CASE("The bounds hold on awkward rows", "[kernels]") {
    const Dims dims = GENERATE(Dims{240, 24}, Dims{240, 200}, Dims{48, 512}, Dims{24, 3000});
    check_awkward_data({dims, GENERATE(Type::f32, Type::f64), GENERATE(Tag::ab, Tag::ba)}, true);
}

TEST_CASE("The bounds hold on long channels of awkward data", "[large]") {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked8);
    const Dims dims = GENERATE(Dims{1, 2400, 256}, Dims{4, 240, 512}, Dims{32, patterns, 56, 56});
    check_awkward_data(describe(dims, GENERATE(Type::f32, Type::bf16), layout));
}

TEST_CASE("A channel of 2^24 elements and more does not drift", "[large]") {
    Problem problem({{(1 << 24) + 1000, 1}, Type::f32, Tag::nc});
    problem.pass = Pass::forward_training;
    problem.fill(BNORM_ARG_SRC, [](int64_t /*channel*/, int64_t position) {
        return position % 3 == 0 ? 100.3 : 100.1;
    });
    check_against_oracle(problem, forward_oracle(problem), run(problem, ""));
}

TEST_CASE("A constant channel has variance 0 and gives exactly the shift", "[kernels]") {
    const Values constants = {0, 0.1, -1.0 / 3, 1e4 + 0.1, 16777215, 7e-15, 3e-41, -1e30, 3.4e38};
    const auto channels = static_cast<int64_t>(constants.size());
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked8);
    Problem problem(
        describe({GENERATE(1, 11), channels, GENERATE(3, 47, 1031)}, Type::f32, layout));
    problem.pass = Pass::forward_training;
    problem.flags = Flags::use_scale | Flags::use_shift;
    problem.epsilon = GENERATE(1e-5F, 0.0F);
    problem.fill(BNORM_ARG_SRC, [&](int64_t c, int64_t /*position*/) { return constants[c]; });
    problem.fill_the_rest(0);

    Problem shifts = problem;
    shifts.fill(BNORM_ARG_SRC, [&](int64_t c, int64_t /*position*/) {
        return problem.inputs[BNORM_ARG_SHIFT][c];
    });
    for_each_implementation(problem, [&](const ValuesByArgument &outputs) {
        CHECK(outputs.at(BNORM_ARG_VARIANCE) == Values(channels, 0));
        CHECK((outputs.at(BNORM_ARG_DST) == shifts.inputs[BNORM_ARG_SRC]));
    });
}

TEST_CASE("The bounds hold at both ends of f32's range", "[kernels]") {
    const Values sizes = {1, 1e-30, 1e-22, 1e19, 1e30, 3.4e38};
    Problem problem(
        describe({3, 6, 50}, Type::f32, GENERATE(Layout::plain, Layout::channels_last)));
    problem.pass = Pass::forward_training;
    problem.epsilon = 0;
    // With the last size, even the difference from the mean is past the largest f32.
    problem.fill(BNORM_ARG_SRC, [&](int64_t c, int64_t position) {
        return sizes[c] * (position % 5 == 0 ? -1 : 0.9);
    });
    check_every_implementation(problem);
}

TEST_CASE("Gradient sums that overflow f32 on the way are redone", "[kernels]") {
    Problem problem(
        describe({2, 2, 40}, Type::f32, GENERATE(Layout::plain, Layout::channels_last)));
    problem.flags = Flags::use_scale | Flags::use_global_stats;
    problem.inputs = {{BNORM_ARG_MEAN, {0, 0}}, {BNORM_ARG_VARIANCE, {0x1p120, 1}}};
    problem.fill(BNORM_ARG_SRC, [](int64_t c, int64_t position) {
        return (c == 0 ? 1e18 : 1) * std::sin(position);
    });
    problem.fill(BNORM_ARG_DIFF_DST, [](int64_t c, int64_t position) {
        return (c == 0 ? 1e25 : 1) * std::cos(position);
    });
    problem.fill_the_rest(0);
    check_every_implementation(problem);
}

TEST_CASE("NaN passes through every activation and keeps its gradient", "[kernels]") {
    Problem problem(describe({1, 2, 5}, GENERATE(Type::f32, Type::bf16, Type::f16),
                             GENERATE(Layout::plain, Layout::channels_last)));
    problem.flags = Flags::use_global_stats;
    const int activation = GENERATE(0, 1, 2, 3);
    if (activation < 2) {
        problem.flags |= activation == 0 ? Flags::fuse_norm_relu : Flags::fuse_norm_add_relu;
    } else {
        problem.pass = Pass::forward_inference;
        problem.post_op = leaky_relu(activation == 2 ? 0 : 0.25F);
    }
    const Values special = {NAN, INFINITY, -INFINITY, -8, 8};
    problem.inputs = {{BNORM_ARG_MEAN, {0, 1}}, {BNORM_ARG_VARIANCE, {1, 1}}};
    problem.fill(BNORM_ARG_SRC,
                 [&](int64_t /*channel*/, int64_t position) { return special[position]; });
    problem.fill_the_rest(0);
    check_every_implementation(problem);
}

TEST_CASE("An output of exactly zero blocks the gradient", "[kernels]") {
    Problem problem({{3, 1}, Type::f32, Tag::nc});
    problem.flags = Flags::use_global_stats | Flags::fuse_norm_relu;
    problem.epsilon = 0;
    problem.inputs = {{BNORM_ARG_SRC, {1, 2, 3}},
                      {BNORM_ARG_MEAN, {2}},
                      {BNORM_ARG_VARIANCE, {1}},
                      {BNORM_ARG_DIFF_DST, {5, 6, 7}}};
    for_each_implementation(problem, [](const ValuesByArgument &outputs) {
        CHECK(outputs.at(BNORM_ARG_DIFF_SRC) == Values{0, 0, 7});
    });
}
