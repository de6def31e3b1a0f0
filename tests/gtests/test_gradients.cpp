// The backward pass against finite differences of the library's own forward pass, so that a
// mistake shared by the library and the oracle would still show.
#include <cmath>
#include <numeric>

#include "support/catch.hpp"
#include "support/checks.hpp"

using namespace test;

namespace {

// The loss whose gradient with respect to dst is diff_dst.
double loss(Problem problem, const std::string &implementation) {
    problem.pass = Pass::forward_training;
    const Values dst = run(problem, implementation).at(BNORM_ARG_DST);
    return std::inner_product(dst.begin(), dst.end(), problem.inputs.at(BNORM_ARG_DIFF_DST).begin(),
                              0.0);
}

void check_differences(Problem problem) {
    problem.flags |= Flags::use_scale | Flags::use_shift;
    problem.fill_the_rest(7);

    // The step cannot move an output by 0.1, so none with a gradient crosses a kink.
    constexpr double step = 1.0 / 128;
    const Values before = forward_oracle(problem).before_activation;
    for (size_t i = 0; i < before.size(); ++i) {
        if (problem.activation_slope(before[i] - 0.1) != problem.activation_slope(before[i] + 0.1))
            problem.inputs[BNORM_ARG_DIFF_DST][i] = 0;
    }
    // Some 30 outputs, each rounded by up to 5e-7, over twice the step; and the step squared.
    constexpr double tolerance = 1e-3;

    const std::map<int, int> gradient_of = {{BNORM_ARG_SRC, BNORM_ARG_DIFF_SRC},
                                            {BNORM_ARG_SRC_1, BNORM_ARG_DIFF_SRC_1},
                                            {BNORM_ARG_SCALE, BNORM_ARG_DIFF_SCALE},
                                            {BNORM_ARG_SHIFT, BNORM_ARG_DIFF_SHIFT}};
    for (const std::string &implementation : problem.implementations()) {
        const ValuesByArgument outputs = run(problem, implementation);
        for (const auto &[input, gradient] : gradient_of) {
            if (problem.inputs.count(input) == 0) continue;
            Values differences(problem.inputs[input].size());
            for (size_t i = 0; i < differences.size(); ++i) {
                Problem above = problem;
                Problem below = problem;
                above.inputs[input][i] += step;
                below.inputs[input][i] -= step;
                differences[i] =
                    (loss(above, implementation) - loss(below, implementation)) / (2 * step);
            }
            INFO(problem.text() << "\n" << implementation << ", input " << input);
            check_values(outputs.at(gradient),
                         {differences, Values(differences.size(), tolerance)});
        }
    }
}

Problem small_problem() {
    return Problem(describe({2, 3, 5}, Type::f32,
                            GENERATE(Layout::plain, Layout::channels_last, Layout::blocked8)));
}

}  // namespace

TEST_CASE("Gradients match central differences", "[kernels]") {
    Problem problem = small_problem();
    problem.flags = GENERATE(Flags::none, Flags::use_global_stats, Flags::fuse_norm_relu,
                             Flags::fuse_norm_add_relu);
    check_differences(problem);
}

TEST_CASE("So do those of the post-ops", "[kernels]") {
    Problem problem = small_problem();
    problem.flags = Flags::fuse_norm_add;
    problem.post_op = GENERATE(leaky_relu(0.2F), clip(-1, 0.5F));
    check_differences(problem);
}

TEST_CASE("So do those of layer normalization", "[kernels]") {
    Problem problem = small_problem();
    problem.layer = true;
    problem.flags = GENERATE(Flags::none, Flags::use_global_stats, Flags::rms_norm);
    check_differences(problem);
}
