#include "oracle.hpp"

#include <cmath>
#include <iomanip>

#include "catch.hpp"

namespace test {
namespace {

// The bounds of doc/accuracy.md.
constexpr double mean_bound = 2e-7;
constexpr double variance_bound = 5e-6;
constexpr double data_bound = 5e-6;
constexpr double sum_bound = 1e-6;

double value_or(const Problem &problem, int argument, size_t index, double otherwise) {
    const auto found = problem.inputs.find(argument);
    return found == problem.inputs.end() ? otherwise : found->second[index];
}

Expected sized(size_t count) { return {Values(count), Values(count)}; }

// `bound` covers the arithmetic. A narrower type than f32 is allowed one rounding more.
void expect(Expected &expected, size_t i, double value, double bound, Type type) {
    expected.values[i] = value;
    expected.bounds[i] =
        bound + (type == Type::f32 ? 0x1p-149 : rounding_error(type, std::fabs(value) + bound));
    // A value that is too large for its type must become infinite.
    if (std::isinf(round_to(type, value))) expected.values[i] = round_to(type, value);
}

double inverse_sd(const Problem &problem, double variance) {
    const double sum = variance + problem.epsilon;
    return sum == 0 && !problem.has(Flags::use_global_stats) ? 0 : 1 / std::sqrt(sum);
}

template <class Term>
double average(const Channels &channels, int64_t c, const Term &term) {
    double sum = 0;
    for (int64_t p = 0; p < channels.length; ++p) sum += term(channels.index(c, p));
    return sum / static_cast<double>(channels.length);
}

std::map<int, Expected> backward_oracle(const Problem &problem, const ForwardTruth &forward,
                                        const Values &means, const Values &variances) {
    const Channels channels(problem.src.get_dims());
    const Values &x = problem.inputs.at(BNORM_ARG_SRC);
    Values g = problem.inputs.at(BNORM_ARG_DIFF_DST);
    for (size_t i = 0; problem.fuses_relu() && i < g.size(); ++i) {
        if (forward.before_activation[i] <= 0) g[i] = 0;
    }
    const Type type = problem.diff_src.get_data_type();
    const bool frozen = problem.has(Flags::use_global_stats);
    const auto length = static_cast<double>(channels.length);
    Expected diff_src = sized(x.size());
    Expected diff_scale = sized(channels.count);
    Expected diff_shift = sized(channels.count);
    for (int64_t c = 0; c < channels.count; ++c) {
        const double r = inverse_sd(problem, variances[c]);
        const double gain = value_or(problem, BNORM_ARG_SCALE, c, 1) * r;
        const auto normalized = [&](size_t i) { return (x[i] - means[c]) * r; };
        const double mean_g = average(channels, c, [&](size_t i) { return g[i]; });
        const double mean_gx = average(channels, c, [&](size_t i) { return g[i] * normalized(i); });
        expect(diff_shift, c, length * mean_g,
               sum_bound * length * average(channels, c, [&](size_t i) { return std::fabs(g[i]); }),
               Type::f32);
        expect(diff_scale, c, length * mean_gx,
               sum_bound * length *
                   average(channels, c, [&](size_t i) { return std::fabs(g[i] * normalized(i)); }),
               Type::f32);
        for (int64_t p = 0; p < channels.length; ++p) {
            const size_t i = channels.index(c, p);
            const double dx = gain * (frozen ? g[i] : g[i] - mean_g - normalized(i) * mean_gx);
            expect(diff_src, i, dx, data_bound * (std::fabs(gain) + std::fabs(dx)), type);
        }
    }
    std::map<int, Expected> outputs{{BNORM_ARG_DIFF_SRC, diff_src}};
    if (problem.has(Flags::use_scale)) outputs[BNORM_ARG_DIFF_SCALE] = diff_scale;
    if (problem.has(Flags::use_shift)) outputs[BNORM_ARG_DIFF_SHIFT] = diff_shift;
    if (problem.has(Flags::fuse_norm_add_relu)) {
        outputs[BNORM_ARG_DIFF_SRC_1] = {g, Values(g.size())};
    }
    return outputs;
}

void check_outputs(const std::map<int, Expected> &expected, const ValuesByArgument &outputs) {
    for (const auto &[id, wanted] : expected) {
        INFO("argument " << id);
        check_values(outputs.at(id), wanted);
    }
}

}  // namespace

ForwardTruth forward_oracle(const Problem &problem) {
    const Channels channels(problem.src.get_dims());
    const Values &x = problem.inputs.at(BNORM_ARG_SRC);
    const Type type = problem.dst.get_data_type();
    const bool activates = problem.fuses_relu() || problem.relu_post_op;
    const double slope = problem.fuses_relu() ? 0 : problem.relu_post_op.value_or(0);
    Expected dst = sized(x.size());
    Expected means = sized(channels.count);
    Expected variances = sized(channels.count);
    Values before_activation(x.size());
    for (int64_t c = 0; c < channels.count; ++c) {
        // A second pass takes out the rounding of the first.
        const double rough = average(channels, c, [&](size_t i) { return x[i]; });
        const double mean =
            value_or(problem, BNORM_ARG_MEAN, c,
                     rough + average(channels, c, [&](size_t i) { return x[i] - rough; }));
        const double variance =
            value_or(problem, BNORM_ARG_VARIANCE, c,
                     average(channels, c, [&](size_t i) { return (x[i] - mean) * (x[i] - mean); }));
        expect(means, c, mean, mean_bound * (std::fabs(mean) + std::sqrt(variance)), Type::f32);
        expect(variances, c, variance, variance_bound * (variance + problem.epsilon), Type::f32);

        const double r = inverse_sd(problem, variance);
        const double scale = value_or(problem, BNORM_ARG_SCALE, c, 1);
        const double shift = value_or(problem, BNORM_ARG_SHIFT, c, 0);
        for (int64_t p = 0; p < channels.length; ++p) {
            const size_t i = channels.index(c, p);
            const double normalized = (x[i] - mean) * r;
            const double residual = value_or(problem, BNORM_ARG_SRC_1, i, 0);
            const double y = before_activation[i] = scale * normalized + shift + residual;
            const double size = std::fabs(scale) * (1 + std::fabs(normalized)) + std::fabs(shift) +
                                std::fabs(residual);
            expect(dst, i, activates && y <= 0 ? (slope == 0 ? 0 : slope * y) : y,
                   data_bound * size, type);
        }
    }
    ForwardTruth truth{{{BNORM_ARG_DST, dst}}, before_activation};
    if (problem.pass != Pass::forward_inference) {
        truth.outputs[BNORM_ARG_MEAN] = means;
        truth.outputs[BNORM_ARG_VARIANCE] = variances;
    }
    return truth;
}

void check_against_oracle(const Problem &problem, const ForwardTruth &truth,
                          const ValuesByArgument &outputs) {
    check_outputs(truth.outputs, outputs);
    if (!problem.is_backward()) return;
    check_outputs(
        backward_oracle(problem, truth, outputs.at(BNORM_ARG_MEAN), outputs.at(BNORM_ARG_VARIANCE)),
        outputs);
}

void check_every_implementation(const Problem &problem) {
    const ForwardTruth truth = forward_oracle(problem);
    for_each_implementation(problem, [&](const ValuesByArgument &outputs) {
        check_against_oracle(problem, truth, outputs);
    });
}

void check_values(const Values &actual, const Expected &expected) {
    REQUIRE(actual.size() == expected.values.size());
    for (size_t i = 0; i < actual.size(); ++i) {
        const double wanted = expected.values[i];
        if (same_value(actual[i], wanted)) continue;
        if (std::isfinite(wanted) && std::fabs(actual[i] - wanted) <= expected.bounds[i]) continue;
        FAIL(std::setprecision(10) << "value " << i << " is " << actual[i] << ", not within "
                                   << expected.bounds[i] << " of " << wanted);
    }
}

}  // namespace test
