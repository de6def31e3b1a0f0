#include "oracle.hpp"

#include <algorithm>
#include <cmath>

namespace test {
namespace {

// The bounds of doc/accuracy.md.
struct Bounds {
    explicit Bounds(const Problem &problem) : unit(problem.is_wide() ? 2e-7 : 1) {}

    double unit;
    double mean = 2e-7 * unit;
    double variance = 5e-6 * unit;
    double data = 5e-6 * unit;
    double sum = 1e-6 * unit;
};

// An optional input.
class ValuesOr {
public:
    ValuesOr(const ValuesByArgument &all, int argument, double otherwise)
        : values_(all.count(argument) != 0 ? &all.at(argument) : nullptr), otherwise_(otherwise) {}

    double operator[](size_t i) const { return values_ ? (*values_)[i] : otherwise_; }

private:
    const Values *values_;
    double otherwise_;
};

// One output. A bound covers the arithmetic, and a narrower type than that is allowed one rounding
// more.
class Output {
public:
    Output(const Problem &problem, Type type, size_t count)
        : type_(type),
          rounds_(type != (problem.is_wide() ? Type::f64 : Type::f32)),
          expected_{Values(count), Values(count)} {}

    void expect(size_t i, double value, double bound) {
        value = saturate(type_, value);
        expected_.values[i] = value;
        expected_.bounds[i] =
            bound + (rounds_ ? rounding_error(type_, std::fabs(value) + bound) : 0x1p-149);
        if (bound == anything) expected_.bounds[i] = anything;
        // A value that is too large for its type must become infinite.
        if (std::isinf(round_to(type_, value))) expected_.values[i] = round_to(type_, value);
    }

    operator const Expected &() const { return expected_; }

private:
    Type type_;
    bool rounds_;
    Expected expected_;
};

double inverse_sd(const Problem &problem, double variance) {
    const double sum = variance + problem.epsilon;
    return sum == 0 && !problem.has(Flags::use_global_stats) ? 0 : 1 / std::sqrt(sum);
}

// From statistics that were given to a pass.
double given_inverse_sd(const Problem &problem, const ValuesByArgument &given, int64_t c) {
    if (problem.has(Flags::use_inv_std)) return given.at(BNORM_ARG_INV_STD)[c];
    return inverse_sd(problem, given.at(BNORM_ARG_VARIANCE)[c]);
}

// Those of a channel that the mask leaves in.
using Positions = std::vector<int64_t>;

Positions positions_of(const Channels &channels, int64_t c, const std::vector<bool> &validity) {
    Positions positions;
    for (int64_t p = 0; p < channels.length; ++p) {
        if (validity[channels.index(c, p)]) positions.push_back(p);
    }
    return positions;
}

template <class Term>
double average(const Positions &positions, const Term &term) {
    double sum = 0;
    for (const int64_t p : positions) sum += term(p);
    return sum / static_cast<double>(positions.size());
}

Values scales_of(const Problem &problem) {
    const ValuesOr given(problem.inputs, BNORM_ARG_SCALE, 1);
    Values scales(problem.parameter_count());
    for (size_t i = 0; i < scales.size(); ++i)
        scales[i] = given[i] + (problem.has(Flags::add_one_to_scale) ? 1 : 0);
    return scales;
}

// The mean is kept in two parts, so that it has the digits to judge f64 by.
struct Statistics {
    double rough_mean = 0;
    double correction = 0;
    double variance = 0;
    double r = 0;
    double count = 0;

    double mean() const { return rough_mean + correction; }
    double deviation(double x) const { return x - rough_mean - correction; }
};

Statistics statistics_of(const Problem &problem, const Values &src, const Channels &channels,
                         int64_t c, const Positions &positions) {
    Statistics s;
    s.count = static_cast<double>(positions.size());
    // Group normalization writes zeros for an empty tensor, and batch normalization nothing.
    if (positions.empty()) return problem.groups > 0 ? s : Statistics{NAN, 0, NAN, NAN, 0};
    if (problem.has(Flags::use_global_stats)) {
        s.rough_mean = ValuesOr(problem.inputs, BNORM_ARG_MEAN, 0)[c];
        s.r = given_inverse_sd(problem, problem.inputs, c);
        return s;
    }
    const auto deviation = [&](int64_t p) { return s.deviation(src[channels.index(c, p)]); };
    if (!problem.has(Flags::rms_norm)) {
        s.rough_mean = average(positions, deviation);
        s.correction = average(positions, deviation);
    }
    s.variance = average(positions, [&](int64_t p) { return deviation(p) * deviation(p); });
    s.r = inverse_sd(problem, s.variance);
    return s;
}

// Whether a backward pass finds this variance again, because its type could not hold it.
bool is_lost(const Problem &problem, const ValuesByArgument &given, int64_t c) {
    if (problem.has(Flags::use_inv_std | Flags::use_global_stats)) return false;
    const double variance = given.at(BNORM_ARG_VARIANCE)[c];
    const Type type = problem.type_of(BNORM_ARG_VARIANCE);
    const double smallest = type == Type::f64 ? 0 : type == Type::f16 ? 0x1p-17 : 0x1p-126;
    return variance == INFINITY || variance + problem.epsilon < smallest;
}

// The outputs of training that have a value for each channel.
void expect_statistics(const Problem &problem, const std::vector<Statistics> &all,
                       std::map<int, Expected> &outputs) {
    const Bounds bounds(problem);
    const auto add = [&](int argument, const auto &value_and_bound) {
        Output output(problem, problem.type_of(argument), all.size());
        for (size_t c = 0; c < all.size(); ++c) {
            const auto [value, bound] = value_and_bound(c, all[c]);
            output.expect(c, value, bound);
        }
        outputs[argument] = output;
    };
    const auto mean = [&](size_t /*c*/, const Statistics &s) {
        return std::pair(s.mean(), bounds.mean * (std::fabs(s.mean()) + std::sqrt(s.variance)));
    };
    const auto variance = [&](size_t /*c*/, const Statistics &s) {
        return std::pair(s.variance, bounds.variance * (s.variance + problem.epsilon));
    };
    // Those of groups are averages over the samples.
    const auto add_running = [&](int argument, bool unbiased, const auto &of_batch) {
        const Values &old = problem.inputs.at(argument);
        const double valid_share =
            static_cast<double>(std::count_if(all.begin(), all.end(),
                                              [](const Statistics &s) { return s.count > 0; })) /
            static_cast<double>(old.size());
        Output output(problem, problem.type_of(argument), old.size());
        for (size_t i = 0; i < old.size(); ++i) {
            double expected = (valid_share > 0 ? 1 - problem.batch_weight : 1) * old[i];
            double allowed = bounds.mean * std::fabs(expected);
            for (size_t c = i; c < all.size(); c += old.size()) {
                const double count = all[c].count;
                if (count == 0) continue;
                const double weight = problem.batch_weight / valid_share *
                                      (unbiased ? count / std::max(count - 1, 1.0) : 1);
                const auto [value, bound] = of_batch(c, all[c]);
                expected += weight * value;
                allowed += weight * (bound + bounds.mean * std::fabs(value));
            }
            output.expect(i, expected, allowed);
        }
        outputs[argument] = output;
    };
    if (!problem.has(Flags::rms_norm)) add(BNORM_ARG_MEAN, mean);
    add(BNORM_ARG_VARIANCE, variance);
    if (problem.has(Flags::use_inv_std)) {
        add(BNORM_ARG_INV_STD, [&](size_t /*c*/, const Statistics &s) {
            return std::pair(s.r, bounds.variance * s.r);
        });
    }
    if (!problem.has(Flags::update_running_stats)) return;
    add_running(BNORM_ARG_RUNNING_MEAN, false, mean);
    add_running(BNORM_ARG_RUNNING_VARIANCE, problem.has(Flags::unbiased_running_variance),
                variance);
}

// The bound on a normalized value after its scale and shift.
double affine_bound(const Bounds &bounds, double normalized, double scale, double shift) {
    return bounds.data * (std::fabs(scale) * (1 + std::fabs(normalized)) + std::fabs(shift));
}

// The flag's ReLU, the scales and the post-ops.
class Steps {
public:
    explicit Steps(const Problem &problem)
        : dims_(problem.src.get_dims()), wide_(problem.is_wide()) {
        const auto operand = [&](int argument, const Desc &md) {
            return md.is_zero() ? Operand{} : Operand{&problem.inputs.at(argument), md.get_dims()};
        };
        const auto scale = [&](int argument, Algorithm algorithm) {
            if (problem.scaled.count(argument) == 0) return;
            const Values &value = problem.inputs.at(BNORM_ARG_ATTR_SCALES | argument);
            steps_.push_back({{algorithm}, {&value, Dims(dims_.size(), 1)}, {}});
        };
        if (problem.fuses_relu()) steps_.push_back({leaky_relu(0), {}, {}});
        scale(BNORM_ARG_SRC, Algorithm::binary_mul);
        int index = 0;
        for (const PostOp &op : problem.post_ops()) {
            steps_.push_back({op, operand(operand_of(index, op.argument()), op.src1),
                              operand(operand_of(index, BNORM_ARG_SRC_2), op.src2)});
            ++index;
        }
        scale(BNORM_ARG_DST, Algorithm::binary_div);
    }

    Bounded of(Bounded y, int64_t element) const {
        const auto at = [&](const Operand &operand) {
            return operand.values ? (*operand.values)[broadcast_index(operand.dims, dims_, element)]
                                  : 0;
        };
        for (const Step &step : steps_) y = step.op.value(y, wide_, at(step.src1), at(step.src2));
        return y;
    }

private:
    struct Operand {
        const Values *values = nullptr;
        Dims dims;
    };
    struct Step {
        PostOp op;
        Operand src1;
        Operand src2;
    };

    Dims dims_;
    bool wide_;
    std::vector<Step> steps_;
};

// With the step to its neighbour as the bound, if an error may make it round to that.
Bounded round_normalized(const Problem &problem, const Bounds &bounds, double normalized) {
    const Type type = problem.normalized_type;
    if (type == Type::undef || !std::isfinite(normalized)) return {normalized, 0};
    const double error = affine_bound(bounds, normalized, 1, 0);
    return {round_to(type, normalized),
            round_to(type, normalized + error) - round_to(type, normalized - error)};
}

Expected expect_row_scales(const Problem &problem, const std::vector<Bounded> &unscaled) {
    const Channels channels = problem.channels();
    const Type type = problem.dst.get_data_type();
    const double highest = saturate(type, INFINITY);
    const double smallest = type == Type::s8 ? 0x1p-23 : 1 / (highest * 512);
    Expected scales;
    for (int64_t c = 0; c < channels.count; ++c) {
        Bounded size{0, 0};
        for (int64_t p = 0; p < channels.length; ++p) {
            const auto [y, bound] = unscaled[channels.index(c, p)];
            size = {std::isnan(y) ? y : std::max(size.value, std::fabs(y)),
                    bound == anything || size.bound == anything ? anything
                                                                : std::max(size.bound, bound)};
        }
        const double capped = std::min<double>(round_to(Type::f32, size.value), *problem.row_bound);
        const double scale = std::max(capped / highest, smallest);
        scales.add(
            {scale, size.bound == anything ? anything : size.bound / highest + 2e-7 * scale});
    }
    return scales;
}

// A sum for each scale or shift, with the sum of the sizes of its terms.
struct ParameterSums {
    explicit ParameterSums(size_t count) : sums(count), sizes(count), doubts(count) {}

    void add(size_t i, double term, double doubt) {
        doubts[i] += doubt;
        sums[i] += term;
        sizes[i] += std::fabs(term);
    }

    Expected expected(const Problem &problem) const {
        Output output(problem, problem.type_of(BNORM_ARG_DIFF_SCALE), sums.size());
        for (size_t i = 0; i < sums.size(); ++i)
            output.expect(i, sums[i], Bounds(problem).sum * sizes[i] + doubts[i]);
        return output;
    }

    Values sums;
    Values sizes;
    Values doubts;  // What the errors of an activation's slopes may add.
};

}  // namespace

ForwardTruth forward_oracle(const Problem &problem) {
    const Channels channels = problem.channels();
    const Bounds bounds(problem);
    const Steps steps(problem);
    const Values x = problem.summed_src();
    const std::vector<bool> validity = problem.validity();
    const Values scales = scales_of(problem);
    const ValuesOr shifts(problem.inputs, BNORM_ARG_SHIFT, 0);
    const ValuesOr residuals(problem.inputs, BNORM_ARG_SRC_1, 0);
    Output dst(problem, problem.dst.get_data_type(), x.size());
    ForwardTruth truth{
        {}, Values(x.size()), std::vector<Bounded>(problem.row_bound ? x.size() : 0)};
    std::vector<Statistics> statistics;
    const auto parameter_index = problem.parameter_index();
    for (int64_t c = 0; c < channels.count; ++c) {
        const Positions positions = positions_of(channels, c, validity);
        const Statistics s =
            statistics.emplace_back(statistics_of(problem, x, channels, c, positions));
        for (const int64_t p : positions) {
            const size_t i = channels.index(c, p);
            const double scale = scales[parameter_index(c, p)];
            const double shift = shifts[parameter_index(c, p)];
            const auto [normalized, doubt] =
                round_normalized(problem, bounds, s.deviation(x[i]) * s.r);
            const double y = truth.before_activation[i] = scale * normalized + shift + residuals[i];
            const Bounded result =
                steps.of({y, affine_bound(bounds, normalized, scale,
                                          std::fabs(shift) + std::fabs(residuals[i])) +
                                 doubt * std::fabs(scale)},
                         static_cast<int64_t>(i));
            dst.expect(i, result.value, result.bound);
            if (problem.row_bound) truth.unscaled[i] = result;
        }
    }
    if (problem.row_bound) {
        truth.outputs[BNORM_ARG_ROW_SCALES] = expect_row_scales(problem, truth.unscaled);
    } else {
        truth.outputs[BNORM_ARG_DST] = dst;
    }
    if (!problem.sum.is_zero()) {
        for (const double value : x)
            truth.outputs[BNORM_ARG_SUM].add({round_to(problem.sum.get_data_type(), value), 0});
    }
    if (problem.pass != Pass::forward_inference && !problem.has(Flags::use_global_stats)) {
        expect_statistics(problem, statistics, truth.outputs);
    }
    return truth;
}

Expected expect_quantized(const Problem &problem, const std::vector<Bounded> &unscaled,
                          const Values &scales) {
    const Channels channels = problem.channels();
    Output dst(problem, problem.dst.get_data_type(), unscaled.size());
    for (int64_t c = 0; c < channels.count; ++c) {
        for (int64_t p = 0; p < channels.length; ++p) {
            const size_t i = channels.index(c, p);
            const auto [y, bound] = unscaled[i];
            const double error = std::isinf(y) ? 0 : (bound + 2e-7 * std::fabs(y)) / scales[c];
            dst.expect(i, y / scales[c],
                       bound == anything || std::isinf(scales[c]) ? anything
                       : std::isnan(error)                        ? 0
                                                                  : error);
        }
    }
    return dst;
}

std::map<int, Expected> backward_oracle(const Problem &problem, const ForwardTruth &forward,
                                        const ValuesByArgument &given) {
    const Channels channels = problem.channels();
    const Bounds bounds(problem);
    const Values x = problem.stored_src();
    const std::vector<bool> validity = problem.validity();
    const Values scales = scales_of(problem);
    const ValuesOr diff_sum(
        problem.inputs,
        problem.left_out.count(BNORM_ARG_DIFF_SUM) == 0 ? BNORM_ARG_DIFF_SUM : BNORM_ARG_UNDEF, 0);
    Values dy = problem.inputs.at(BNORM_ARG_DIFF_DST);
    Output diff_residual(problem, problem.diff_dst.get_data_type(), x.size());
    const ValuesOr shifts(problem.inputs, BNORM_ARG_SHIFT, 0);
    const bool recomputes = problem.post_op && !problem.has_mask();
    const bool wide = problem.is_wide();
    Values doubt(dy.size());  // The bound on the error of dy.
    for (size_t i = 0; !recomputes && i < dy.size(); ++i) {
        const double slope = problem.activation_slope(forward.before_activation[i]);
        dy[i] = slope == 0 || !validity[i] ? 0 : dy[i] * slope;
        diff_residual.expect(i, dy[i],
                             slope == 0 || slope == 1 ? 0 : bounds.mean * std::fabs(dy[i]));
    }

    Output diff_src(problem, problem.diff_src.get_data_type(), x.size());
    ParameterSums diff_scale(problem.parameter_count());
    const auto parameter_index = problem.parameter_index();
    ParameterSums diff_shift = diff_scale;
    for (int64_t c = 0; c < channels.count; ++c) {
        const Positions positions = positions_of(channels, c, validity);
        const double mean = problem.has(Flags::rms_norm) ? 0 : given.at(BNORM_ARG_MEAN)[c];
        const double r = is_lost(problem, given, c)
                             ? statistics_of(problem, x, channels, c, positions).r
                             : given_inverse_sd(problem, given, c);
        const auto parameter = [&](int64_t p) { return parameter_index(c, p); };
        const auto normalized = [&](int64_t p) { return (x[channels.index(c, p)] - mean) * r; };
        const auto g = [&](int64_t p) { return dy[channels.index(c, p)] * scales[parameter(p)]; };
        for (const int64_t p : positions) {
            if (!recomputes) break;
            const size_t i = channels.index(c, p);
            const double scale = scales[parameter(p)];
            const double shift = shifts[parameter(p)];
            const Bounded slope = problem.post_op->slope(
                {scale * normalized(p) + shift, affine_bound(bounds, normalized(p), scale, shift)},
                wide);
            doubt[i] = std::isnan(dy[i]) ? 0 : std::fabs(dy[i]) * slope.bound;
            dy[i] = slope.value == 0 && problem.post_op->is_rectifier() ? 0 : dy[i] * slope.value;
        }
        const auto doubt_of_g = [&](int64_t p) {
            return doubt[channels.index(c, p)] * std::fabs(scales[parameter(p)]);
        };
        const double mean_doubt = !recomputes ? 0 : average(positions, [&](int64_t p) {
            return std::isnan(normalized(p)) ? 0 : doubt_of_g(p) * (1 + std::fabs(normalized(p)));
        });
        const bool frozen = problem.has(Flags::use_global_stats);
        const double mean_g = frozen || problem.has(Flags::rms_norm) ? 0 : average(positions, g);
        const double mean_gx =
            frozen ? 0 : average(positions, [&](int64_t p) { return g(p) * normalized(p); });
        const double usual_scale =
            average(positions, [&](int64_t p) { return std::fabs(scales[parameter(p)]); });
        for (const int64_t p : positions) {
            const size_t i = channels.index(c, p);
            const double dx = r * (frozen ? g(p) : g(p) - mean_g - normalized(p) * mean_gx);
            const double doubt_of_dx =
                doubt_of_g(p) +
                (frozen || !recomputes ? 0 : mean_doubt * (1 + std::fabs(normalized(p))));
            diff_src.expect(
                i, dx + diff_sum[i],
                bounds.data * (r * usual_scale * problem.gradient_size + std::fabs(dx)) +
                    r * doubt_of_dx + bounds.mean * std::fabs(diff_sum[i]));
            diff_scale.add(parameter(p), dy[i] * normalized(p),
                           doubt[i] * std::fabs(normalized(p)));
            diff_shift.add(parameter(p), dy[i], doubt[i]);
        }
    }
    std::map<int, Expected> outputs{{BNORM_ARG_DIFF_SRC, diff_src}};
    if (problem.has(Flags::use_scale)) outputs[BNORM_ARG_DIFF_SCALE] = diff_scale.expected(problem);
    if (problem.has(Flags::use_shift)) outputs[BNORM_ARG_DIFF_SHIFT] = diff_shift.expected(problem);
    if (problem.adds_residual()) outputs[BNORM_ARG_DIFF_SRC_1] = diff_residual;
    return outputs;
}

}  // namespace test
