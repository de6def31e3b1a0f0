// The 16-bit loads and stores of every implementation, on every value and every tie.
#include <cmath>
#include <cstring>

#include "support/catch.hpp"
#include "support/checks.hpp"

using namespace test;

namespace {

Values all_values(Type type) {
    Values values;
    for (unsigned bits = 0; bits <= 0xffff; ++bits) {
        const auto element = static_cast<uint16_t>(bits);
        values.push_back(decode(type, &element));
    }
    return values;
}

// With these statistics, dst is src + shift.
Problem identity(Type type, int64_t rows, int64_t channels) {
    Problem problem({{rows, channels}, type, Tag::nc});
    problem.pass = Pass::forward_inference;
    problem.flags = Flags::use_global_stats | Flags::use_shift;
    problem.epsilon = 0;
    problem.inputs = {{BNORM_ARG_SRC, Values(rows * channels, 0)},
                      {BNORM_ARG_MEAN, Values(channels, 0)},
                      {BNORM_ARG_VARIANCE, Values(channels, 1)},
                      {BNORM_ARG_SHIFT, Values(channels, 0)}};
    return problem;
}

void check_rounds(const Problem &problem, const Values &exact) {
    const Type type = problem.dst.get_data_type();
    for (const std::string &implementation : problem.implementations()) {
        Expected expected{{}, Values(exact.size(), 0)};
        for (const double value : exact) {
            // The documented exception: AVX-512's own bf16 instruction.
            const bool flushed =
                implementation == "simd:avx512_bf16" && std::fabs(value) < 0x1p-126;
            expected.values.push_back(flushed ? 0 : round_to(type, value));
        }
        INFO(implementation << ", " << text_of(problem.dst));
        check_values(run(problem, implementation).at(BNORM_ARG_DST), expected);
    }
}

}  // namespace

TEST_CASE("All 65,536 values survive widening and narrowing", "[kernels]") {
    const Type type = GENERATE(Type::bf16, Type::f16);
    Problem problem = identity(type, 0x10000, 1);
    check_rounds(problem, problem.inputs[BNORM_ARG_SRC] = all_values(type));
}

TEST_CASE("Narrowing rounds to nearest even at and beside every tie", "[kernels]") {
    const Type type = GENERATE(Type::bf16, Type::f16);
    Values wide = {1e-40, -1e-10, 65536, 3.4e38F};
    for (const double value : all_values(type)) {
        if (!std::isfinite(value)) continue;
        const auto tie =
            static_cast<float>(value + std::copysign(rounding_error(type, value), value));
        wide.insert(wide.end(), {std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 2 * tie)});
    }
    for (double &value : wide) value = round_to(Type::f32, value);
    Problem problem = identity(type, 1, static_cast<int64_t>(wide.size()));
    check_rounds(problem, problem.inputs[BNORM_ARG_SHIFT] = wide);
}

TEST_CASE("A NaN stays one whatever its payload", "[kernels]") {
    Values nans;
    for (const uint64_t bits : {0x7fffffffffffffffU, 0xffffffffffffffffU, 0x7ff8000000000000U}) {
        std::memcpy(&nans.emplace_back(), &bits, sizeof bits);
    }
    Problem problem = identity(GENERATE(Type::bf16, Type::f16), 1, 3);
    check_rounds(problem, problem.inputs[BNORM_ARG_SHIFT] = nans);
}
