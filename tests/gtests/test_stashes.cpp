// Passes whose reduce phase writes too: a sum of src, a slope's gradients, or the block before. It
// must do so once, even where it has to sum the data again.
#include <cmath>

#include "support/checks.hpp"
#include "support/dice.hpp"

using namespace test;

namespace {

// Some groups are summed again about their mean, and some in f64.
Problem uneven_groups(const Dims &dims, int64_t groups, Type type, Layout layout) {
    Problem problem(describe(dims, type, layout));
    problem.groups = groups;
    problem.flags = Flags::use_scale | Flags::use_shift;
    problem.fill(BNORM_ARG_SRC, [=](int64_t group, int64_t p) {
        const double size = group % 7 == 3 && type != Type::f16 ? 1e25 : 1;
        return size * (std::sin(group + 0.7 * p) + (group % 5 == 1 ? 40 : 0));
    });
    return problem;
}

void check_also_in_place(Problem problem) {
    problem.fill_the_rest(0);
    check_on_vector_kernels(problem, 0);
    check_in_place_changes_nothing(problem);
}

}  // namespace

TEST_CASE("A block may be written while the next is summed", "[kernels]") {
    const auto [channels, plane] =
        GENERATE(table<int64_t, int64_t>({{300, 523}, {40, 3200}, {24, 3101}}));
    Problem problem = uneven_groups({2, channels, plane}, channels / 2, Type::f32, Layout::plain);
    problem.pass = Pass::forward_training;
    check_also_in_place(problem);
}

TEST_CASE("An addend for each channel is added once", "[kernels]") {
    const Type type = GENERATE(Type::f32, Type::bf16, Type::f16);
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked16);
    const int variant = GENERATE(0, 1, 2);
    const int64_t channels = GENERATE(20, 32);
    Problem problem =
        uneven_groups({2, channels, variant == 0 ? 1100 : 75}, channels / 4, type, layout);
    problem.pass = Pass::forward_training;
    problem.residual = describe({variant == 1 ? 1 : 2, channels, 1},
                                variant == 1 ? Type::f32 : type, Layout::plain);
    if (variant == 1) problem.post_op = silu();
    if (variant == 2) problem.sum = problem.src;
    problem.fill_the_rest(0);
    // OpenCL leaves groups in padded blocks to its strided kernels.
    if (on_gpu() && layout == Layout::blocked16 && channels % 16 != 0)
        check_every_implementation(problem);
    else
        check_on_vector_kernels(problem, 0);
    check_in_place_changes_nothing(problem);
}

TEST_CASE("A slope's gradients are kept for the apply phase, in any type", "[kernels]") {
    const Type type = GENERATE(Type::f32, Type::bf16, Type::f16);
    const auto [layout, groups, plane] =
        GENERATE(table<Layout, int64_t, int64_t>({{Layout::plain, 5, 301},
                                                  {Layout::plain, 0, 301},
                                                  {Layout::blocked16, 0, 37},
                                                  {Layout::channels_last, 5, 37}}));
    Problem problem = uneven_groups({3, 20, plane}, groups, type, layout);
    problem.post_op = silu();
    check_also_in_place(problem);
}

TEST_CASE("So they are for a long run that is not aligned, or outgrows the buffer", "[kernels]") {
    Problem problem = uneven_groups({1, 2, GENERATE(6151, 140001)}, 1,
                                    GENERATE(Type::f32, Type::bf16), Layout::plain);
    problem.post_op = silu();
    check_also_in_place(problem);
}
