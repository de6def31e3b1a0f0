#include "checks.hpp"

#include <cmath>
#include <iomanip>

#include "catch.hpp"

namespace test {
namespace {

void check_outputs(const Problem &problem, const std::map<int, Expected> &expected,
                   const ValuesByArgument &outputs) {
    for (const auto &[id, wanted] : expected) {
        INFO("argument " << id);
        if (problem.left_out.count(id) == 0) check_values(outputs.at(id), wanted);
    }
}

}  // namespace

void check_against_oracle(const Problem &problem, const ForwardTruth &truth,
                          const ValuesByArgument &outputs) {
    check_outputs(problem, truth.outputs, outputs);
    if (problem.row_bound)
        check_values(outputs.at(BNORM_ARG_DST),
                     expect_quantized(problem, truth.unscaled, outputs.at(BNORM_ARG_ROW_SCALES)));
    if (problem.is_backward())
        check_outputs(problem, backward_oracle(problem, truth, outputs), outputs);
}

void check_every_implementation(const Problem &problem) {
    const ForwardTruth truth = forward_oracle(problem);
    for_each_implementation(problem, [&](const ValuesByArgument &outputs) {
        check_against_oracle(problem, truth, outputs);
    });
}

void check_on_vector_kernels(Problem problem, unsigned seed) {
    problem.fill_the_rest(seed);
    INFO(problem.text());
    REQUIRE(is_vectorized(problem.forward_desc().impl_info_str()));
    REQUIRE(is_vectorized(problem.implementations().front()));
    check_every_implementation(problem);
}

void check_in_place_changes_nothing(Problem problem) {
    INFO(problem.text());
    for (const std::string &implementation : problem.implementations()) {
        problem.in_place = false;
        const ValuesByArgument apart = run(problem, implementation);
        problem.in_place = true;
        for (const auto &[id, values] : run(problem, implementation)) {
            INFO(implementation << ", argument " << id);
            check_values(values, {apart.at(id), Values(values.size())});
        }
    }
}

void check_repeats(const Values &actual, const Values &pattern, Type type) {
    REQUIRE(!actual.empty());
    Expected expected;
    for (size_t i = 0; i < actual.size(); ++i) {
        const double value = pattern[i % pattern.size()];
        expected.values.push_back(value);
        expected.bounds.push_back(2e-7 * (1 + std::fabs(value)) + rounding_error(type, value));
    }
    check_values(actual, expected);
}

void check_values(const Values &actual, const Expected &expected) {
    REQUIRE(actual.size() == expected.values.size());
    for (size_t i = 0; i < actual.size(); ++i) {
        const double wanted = expected.values[i];
        if (same_value(actual[i], wanted) || expected.bounds[i] == anything) continue;
        if (std::isfinite(wanted) && std::fabs(actual[i] - wanted) <= expected.bounds[i]) continue;
        FAIL(std::setprecision(16) << "value " << i << " is " << actual[i] << ", not within "
                                   << expected.bounds[i] << " of " << wanted);
    }
}

}  // namespace test
