// Results that are in range, although something on the way to them is not.
#include <cfenv>
#include <cmath>

#include "support/catch.hpp"
#include "support/checks.hpp"

using namespace test;

namespace {

enum class Kind { batch, layer, long_rows, group };

// Each channel repeats the ramp from 1 to 4 times `size`, and its diff_dst repeats 1, 0, 0, 0.
Problem ramps(Kind kind, double size, Type type = Type::f32) {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last);
    Problem problem(describe({2, 6, kind == Kind::long_rows ? 8400 : 8}, type, layout));
    problem.layer = kind == Kind::layer || kind == Kind::long_rows;
    problem.groups = kind == Kind::group ? 3 : 0;
    problem.fill(BNORM_ARG_SRC, [&](int64_t /*channel*/, int64_t p) { return (p % 4 + 1) * size; });
    problem.fill(BNORM_ARG_DIFF_DST, [](int64_t /*channel*/, int64_t p) { return p % 4 == 0; });
    return problem;
}

Kind any_kind() { return GENERATE(Kind::batch, Kind::layer, Kind::long_rows, Kind::group); }

void set_scale(Problem &problem, double scale) {
    problem.flags |= Flags::use_scale;
    problem.inputs[BNORM_ARG_SCALE] = Values(problem.parameter_count(), round_to(Type::f32, scale));
}

// To four digits.
void check_multiple(const Values &actual, const Values &pattern, double factor) {
    Expected expected;
    for (size_t i = 0; i < actual.size(); ++i)
        expected.add({pattern[i % pattern.size()] * factor, 2e-5 * std::fabs(factor)});
    check_values(actual, expected);
}

}  // namespace

TEST_CASE("A backward pass finds again a variance that its type could not hold", "[kernels]") {
    const double size = GENERATE(1e20, 1e37, 1e-25);
    Problem problem = ramps(any_kind(), size);
    if (size < 1) problem.epsilon = 0;
    problem.in_place = true;
    set_scale(problem, 1);
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_VARIANCE)[0] == (size < 1 ? 0 : INFINITY));
        check_multiple(out.at(BNORM_ARG_DIFF_SRC), dx4, 1 / size);
    });
    problem.post_op = silu();
    check_every_implementation(problem);
}

TEST_CASE("So it does for statistics in f16", "[kernels]") {
    Problem problem = ramps(GENERATE(Kind::batch, Kind::group), 1024);
    problem.stats_type = Type::f16;
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        check_multiple(out.at(BNORM_ARG_DIFF_SRC), dx4, 1.0 / 1024);
    });
}

TEST_CASE("A lost variance changes no bit of the other channels", "[kernels]") {
    Problem problem = ramps(any_kind(), 0.3);
    for (const std::string &implementation : problem.implementations()) {
        Problem spoiled = problem;
        spoiled.inputs[BNORM_ARG_SRC][0] = 0x1p100;
        const Values usual = run(problem, implementation).at(BNORM_ARG_DIFF_SRC);
        const Values beside = run(spoiled, implementation).at(BNORM_ARG_DIFF_SRC);
        CHECK(Values(usual.end() - 8, usual.end()) == Values(beside.end() - 8, beside.end()));
    }
}

TEST_CASE("Any product of the scale, the deviation and diff_dst may leave the range", "[kernels]") {
    const auto [size, scale, gradient] =
        GENERATE(table<double, double, double>({{1e-37, 100, 1e-9},
                                                {1e-10, 1e35, 1e-20},
                                                {1e37, 1e-10, 1e20},
                                                {1e37, 1e30, 1e-6},
                                                {1e-14, 1e-30, 1},
                                                {1e-14, 1, 1e-31},
                                                {1e-3, 1e-3, 1e37},
                                                {1e-10, 1e-15, 1e30}}));
    Problem problem = ramps(any_kind(), size);
    problem.epsilon = 0;
    problem.flags = GENERATE(Flags::none, Flags::use_inv_std);
    set_scale(problem, scale);
    for (double &g : problem.inputs[BNORM_ARG_DIFF_DST]) g = round_to(Type::f32, g * gradient);
    const double factor = scale / size * gradient;
    for_each_implementation(problem, [&, scale = scale](const ValuesByArgument &out) {
        check_multiple(out.at(BNORM_ARG_DST), y4, scale);
        check_multiple(out.at(BNORM_ARG_DIFF_SRC), dx4, factor);
    });
}

TEST_CASE("So it may with given statistics, and for a constant channel", "[kernels]") {
    Problem problem = column_of({0x1p-100, -0x1p-100, 0});
    problem.pass = Pass::backward;
    problem.flags = Flags::use_global_stats | Flags::use_inv_std;
    set_scale(problem, 0x1p50);
    problem.inputs.insert({{BNORM_ARG_MEAN, {0}},
                           {BNORM_ARG_INV_STD, {0x1p100}},
                           {BNORM_ARG_DIFF_DST, {0x1p-60, 0, 0}}});
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_DST) == Values{0x1p50, -0x1p50, 0});
        CHECK(out.at(BNORM_ARG_DIFF_SRC) == Values{0x1p90, 0, 0});
    });

    Problem constant = column_of(Values(3, GENERATE(5.0, 3e38)));
    set_scale(constant, 1e38);
    for_each_implementation(constant, [](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_DST) == Values(3, 0));
    });
}

TEST_CASE("Squares that overflow f64 give NaN, and not zeros", "[kernels]") {
    Problem problem = ramps(any_kind(), GENERATE(1e154, 1e200), Type::f64);
    if (problem.layer) problem.flags = GENERATE(Flags::none, Flags::rms_norm);
    problem.pass = Pass::forward_training;
    for_each_implementation(
        problem, [](const ValuesByArgument &out) { check_repeats(out.at(BNORM_ARG_DST), {NAN}); });
}

TEST_CASE("An RMS row with an infinity has NaN there and zeros elsewhere", "[kernels]") {
    const int64_t length = GENERATE(8, 100, 600, 70000);
    const int64_t place = GENERATE(0, 1, 2) * (length - 1) / 2;
    Problem problem({{1, length}, GENERATE(Type::f32, Type::f64), Tag::ab});
    problem.layer = true;
    problem.pass = Pass::forward_inference;
    problem.flags = Flags::rms_norm;
    problem.inputs[BNORM_ARG_SRC] = Values(length, 2);
    problem.inputs[BNORM_ARG_SRC][place] = INFINITY;
    Values expected(length, 0);
    expected[place] = NAN;
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DST), expected);
    });
}

TEST_CASE("An outlier that comes first costs no digits in f64", "[kernels]") {
    const bool is_masked = GENERATE(false, true);
    const int64_t count = is_masked ? 200000 : 2048;
    Problem problem({is_masked ? Dims{count, 1, 1} : Dims{1, count, 1}, Type::f64, Tag::ncw});
    problem.pass = Pass::forward_training;
    problem.epsilon = 0;
    problem.inputs[BNORM_ARG_SRC] = Values(count, 1.1);
    problem.inputs[BNORM_ARG_SRC][0] = 3;
    double valid = 2048;
    if (is_masked) {
        // The outlier is all that the first chunks have.
        problem.mask = {{count, 1, 1}, Type::u8, Tag::ncw};
        Values &mask = problem.inputs[BNORM_ARG_MASK] = Values(count, 1);
        std::fill_n(mask.begin() + 1, count / 2, 0);
        valid = count / 2.0;
    } else {
        problem.groups = 1;
    }
    const double variance = (3 - 1.1) * (3 - 1.1) * (valid - 1) / valid / valid;
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        check_values(out.at(BNORM_ARG_VARIANCE), {{variance}, {1e-12 * variance}});
    });
}

TEST_CASE("The caller's rounding mode changes no result", "[kernels]") {
    const auto [algorithm, x, y] =
        GENERATE(table<Algorithm, double, double>({{Algorithm::eltwise_gelu_tanh, 10.01F, 10.01F},
                                                   {Algorithm::eltwise_gelu_erf, -13.22F, 0},
                                                   {Algorithm::eltwise_tanh, -43.67F, -1},
                                                   {Algorithm::eltwise_logistic, -89.42F, 0}}));
    Problem problem = column_of({x});
    problem.flags = Flags::use_global_stats | Flags::use_inv_std;
    problem.inputs.insert({{BNORM_ARG_MEAN, {0}}, {BNORM_ARG_INV_STD, {1}}});
    problem.post_op = PostOp{algorithm};
    problem.rounding = GENERATE(FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO);
    for_each_implementation(problem, [y = y](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DST), {y});
    });

    // In these modes an overflow can stop at the largest number.
    Problem large = column_of({1e30, -1e30});
    large.rounding = problem.rounding;
    for_each_implementation(large, [](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DST), {1, -1});
    });
}
