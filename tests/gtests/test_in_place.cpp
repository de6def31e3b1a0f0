// In place equals out of place, also where the library sums again after an overflow.
#include <cmath>

#include "support/catch.hpp"
#include "support/checks.hpp"

using namespace test;

namespace {

Problem rows_of_ones(int64_t rows, int64_t width) {
    Problem problem({{rows, width}, Type::f32, Tag::ab});
    problem.layer = true;
    problem.flags = Flags::use_scale | Flags::use_shift;
    problem.in_place = true;
    problem.inputs[BNORM_ARG_DIFF_DST] = Values(rows * width, 1);
    problem.fill_the_rest(0);
    return problem;
}

void check_nan_in_src(int64_t rows, int64_t width) {
    Problem problem = rows_of_ones(rows, width);
    problem.inputs[BNORM_ARG_SRC][5] = NAN;
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_DIFF_SHIFT) == Values(width, rows));
    });
    check_in_place_changes_nothing(problem);
}

void check_overflow_that_cancels(int64_t rows, int64_t width) {
    Problem problem = rows_of_ones(rows, width);
    for (const int64_t row : {0, 1, 40, 41})
        problem.inputs[BNORM_ARG_DIFF_DST][row * width + 5] = row < 40 ? 3e38F : -3e38F;
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        // The bound of doc/accuracy.md, for the column with the large terms.
        Expected expected{Values(width, rows), Values(width)};
        expected.bounds[5] = 1e-6 * 4 * 3e38;
        check_values(out.at(BNORM_ARG_DIFF_SHIFT), expected);
    });
    check_in_place_changes_nothing(problem);
}

}  // namespace

TEST_CASE("A NaN in src leaves diff_shift alone", "[kernels]") {
    check_nan_in_src(1024, GENERATE(8, 100));
}

TEST_CASE("So does one in a channel that is summed in several chunks", "[kernels]") {
    Problem problem(describe({40000, 2}, Type::f32, Layout::plain));
    problem.flags = Flags::use_shift;
    problem.fill_the_rest(0);
    problem.inputs[BNORM_ARG_SRC][5] = NAN;
    check_every_implementation(problem);
}

TEST_CASE("Gradients that overflow f32 and then cancel give a finite sum", "[kernels]") {
    check_overflow_that_cancels(1024, GENERATE(8, 100));
}

TEST_CASE("Both hold for the rows of a transformer", "[large]") {
    check_nan_in_src(4096, 768);
    check_overflow_that_cancels(4096, 768);
}

TEST_CASE("In place gives the bits of out of place, whatever the values", "[kernels]") {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked16);
    Problem problem(describe({9, 19, 7, 7}, GENERATE(Type::f32, Type::bf16), layout));
    problem.layer = GENERATE(false, true);
    problem.flags = Flags::use_scale | Flags::use_shift;
    if (!problem.layer) problem.flags |= GENERATE(Flags::none, Flags::fuse_norm_add_relu);
    problem.fill_the_rest(0);
    check_in_place_changes_nothing(problem);

    for (const int input : {BNORM_ARG_SRC, BNORM_ARG_DIFF_DST}) {
        for (const double value : {double{NAN}, double{INFINITY}, 0x1p127}) {
            CAPTURE(input, value);
            Problem spoiled = problem;
            for (const size_t i : {5, 6, 12, 4000})
                spoiled.inputs[input][i] = i < 12 ? value : -value;
            check_in_place_changes_nothing(spoiled);
        }
    }
}
