// One program must behave the same on bnorm and on oneDNN.
#include <bnorm.h>
#include <dnnl.h>

#include <cmath>
#include <cstddef>

#include "support/catch.hpp"
#include "support/skip.hpp"
#include "transcript.hpp"

// The build lists every constant of bnorm_types.h that oneDNN should have too.
#define SAME_VALUE(ours, theirs) \
    static_assert(static_cast<long long>(ours) == static_cast<long long>(theirs));
#include "constants.inc"

static_assert(sizeof(bnorm_exec_arg_t) == sizeof(dnnl_exec_arg_t));
static_assert(offsetof(bnorm_exec_arg_t, memory) == offsetof(dnnl_exec_arg_t, memory));
static_assert(sizeof(bnorm_version_t) == sizeof(dnnl_version_t));
static_assert(offsetof(bnorm_version_t, cpu_runtime) == offsetof(dnnl_version_t, cpu_runtime));

TEST_CASE("Statuses and queries agree with oneDNN") {
    peers::Answers ours = peers::bnorm_answers();
    const peers::Answers theirs = peers::dnnl_answers();
    CHECK(ours.size() == theirs.size());
    for (const auto &[question, answer] : theirs) {
        INFO(question);
        CHECK(ours[question] == answer);
    }
}

TEST_CASE("Results agree with oneDNN") {
    const peers::Results ours = peers::bnorm_results();
    const peers::Results theirs = peers::dnnl_results();
    REQUIRE(!theirs.empty());
    for (const auto &[name, expected] : theirs) {
        INFO(name);
        // Both may be off by the f32 bound, and so land on either side of a 16-bit rounding.
        const float tolerance = name.rfind("f32", 0) == 0   ? 1e-5F
                                : name.rfind("f16", 0) == 0 ? 0x1p-10F
                                                            : 0x1p-7F;
        const std::vector<float> &actual = ours.at(name);
        REQUIRE(actual.size() == expected.size());
        size_t wrong = 0;
        for (size_t i = 0; i < actual.size(); ++i) {
            wrong += std::fabs(actual[i] - expected[i]) <= tolerance * (1 + std::fabs(expected[i]))
                         ? 0
                         : 1;
        }
        CHECK(wrong == 0);
    }
}

TEST_CASE("oneDNN has a result for each of ours to be compared with", "[.all_types]") {
    const size_t ours = peers::bnorm_results().size();
    const size_t theirs = peers::dnnl_results().size();
    if (theirs < ours)
        test::skip(std::to_string(ours - theirs) +
                   " tensors have a type that oneDNN lacks on this CPU.");
    CHECK(theirs == ours);
}
