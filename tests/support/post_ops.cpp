#include "post_ops.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace test {
namespace {

const double gelu_factor = std::sqrt(2 / M_PI);

// The bound of doc/post_ops.md.
double tolerance(bool wide) { return wide ? 2e-13 : 1e-6; }

double logistic(double y) { return 1 / (1 + std::exp(-y)); }
double softplus(double y) { return y > 40 ? y : std::log1p(std::exp(y)); }
double normal_distribution(double y) { return std::erfc(-y / std::sqrt(2.0)) / 2; }
// (1 + tanh(u)) / 2 is logistic(2 * u), which keeps its tail.
double gelu_gate(double y) { return logistic(2 * gelu_factor * (y + 0.044715 * y * y * y)); }
// A function that fades does so at infinity too.
double times(double y, double gate) { return gate == 0 ? 0 : y * gate; }

// The most that `f` moves over the values that y may have.
template <class Function>
Bounded spread(const Function &f, Bounded y, double more) {
    const double value = f(y.value);
    if (y.bound == anything) return {value, anything};
    if (!std::isfinite(y.value)) return {value, 0};
    const double below = f(y.value - y.bound - more);
    const double above = f(y.value + y.bound + more);
    if (std::isfinite(below + value + above))
        return {value, std::max(std::fabs(below - value), std::fabs(above - value))};
    return {value, same_value(below, value) && same_value(above, value) ? 0 : anything};
}

}  // namespace

bool PostOp::is_rectifier() const {
    return algorithm == Algorithm::eltwise_relu || algorithm == Algorithm::eltwise_clip ||
           algorithm == Algorithm::eltwise_clip_v2;
}

double PostOp::value(double y, double other, double condition) const {
    const double hard_gate = std::clamp(alpha * y + beta, 0.0, 1.0);
    const double unless_nan = std::isnan(y) || std::isnan(other) ? NAN : 1;
    if (algorithm == binary_prelu) return y <= 0 ? y * other : y;
    switch (algorithm) {
        case Algorithm::eltwise_relu: return y <= 0 ? times(y, alpha) : y;
        case Algorithm::eltwise_clip:
        case Algorithm::eltwise_clip_v2: return std::clamp<double>(y, alpha, beta);
        case Algorithm::eltwise_tanh: return std::tanh(y);
        case Algorithm::eltwise_elu: return y > 0 ? y : alpha * std::expm1(y);
        case Algorithm::eltwise_square: return y * y;
        case Algorithm::eltwise_abs: return std::fabs(y);
        case Algorithm::eltwise_sqrt: return std::sqrt(y);
        case Algorithm::eltwise_linear: return alpha * y + beta;
        case Algorithm::eltwise_soft_relu: return softplus(alpha * y) / alpha;
        case Algorithm::eltwise_hardsigmoid: return hard_gate;
        case Algorithm::eltwise_logistic: return logistic(y);
        case Algorithm::eltwise_exp: return std::exp(y);
        case Algorithm::eltwise_gelu_tanh: return times(y, gelu_gate(y));
        case Algorithm::eltwise_swish: return times(y, logistic(alpha * y));
        case Algorithm::eltwise_log: return std::log(y);
        case Algorithm::eltwise_pow: return alpha * std::pow(y, beta) * unless_nan;
        case Algorithm::eltwise_gelu_erf: return times(y, normal_distribution(y));
        case Algorithm::eltwise_round: return std::nearbyint(y);
        case Algorithm::eltwise_mish: return times(y, std::tanh(softplus(y)));
        case Algorithm::eltwise_hardswish: return times(y, hard_gate);
        case Algorithm::binary_add: return y + other;
        case Algorithm::binary_sub: return y - other;
        case Algorithm::binary_mul: return y * other;
        case Algorithm::binary_div: return y / other;
        case Algorithm::binary_max: return std::max(y, other) * unless_nan;
        case Algorithm::binary_min: return std::min(y, other) * unless_nan;
        case Algorithm::binary_ge: return y >= other ? 1 : 0;
        case Algorithm::binary_gt: return y > other ? 1 : 0;
        case Algorithm::binary_le: return y <= other ? 1 : 0;
        case Algorithm::binary_lt: return y < other ? 1 : 0;
        case Algorithm::binary_eq: return y == other ? 1 : 0;
        case Algorithm::binary_ne: return y != other ? 1 : 0;
        case Algorithm::binary_select: return condition != 0 ? y : other;
        default: return NAN;
    }
}

double PostOp::slope(double y) const {
    switch (algorithm) {
        case Algorithm::eltwise_relu: return y <= 0 ? alpha : 1;
        case Algorithm::eltwise_clip: return y <= alpha || y > beta ? 0 : 1;
        case Algorithm::eltwise_clip_v2: return y <= alpha || y >= beta ? 0 : 1;
        case Algorithm::eltwise_elu: return y > 0 ? 1 : alpha * std::exp(y);
        case Algorithm::eltwise_swish:
            return logistic(alpha * y) +
                   times(alpha * y, logistic(alpha * y) * logistic(-alpha * y));
        case Algorithm::eltwise_gelu_tanh:
            return gelu_gate(y) + times(2 * gelu_factor * y * (1 + 3 * 0.044715 * y * y),
                                        gelu_gate(y) * gelu_gate(-y));
        case Algorithm::eltwise_gelu_erf:
            return normal_distribution(y) + times(y, std::exp(-y * y / 2) / std::sqrt(2 * M_PI));
        case Algorithm::eltwise_mish:
            return std::tanh(softplus(y)) +
                   times(y, logistic(y) / std::pow(std::cosh(softplus(y)), 2));
        case Algorithm::eltwise_hardswish:
            return alpha * y + beta <= 0 ? 0 : alpha * y + beta >= 1 ? 1 : 2 * alpha * y + beta;
        default: return NAN;
    }
}

Bounded PostOp::value(Bounded y, bool wide, double other, double condition) const {
    const auto f = [&](double x) { return value(x, other, condition); };
    if (is_rectifier()) return {f(y.value), y.bound};
    const bool is_exact = is_binary() || algorithm == Algorithm::eltwise_round;
    Bounded result = spread(f, y, is_exact ? 0 : tolerance(wide) * std::fabs(y.value));
    if (result.bound == anything || !std::isfinite(result.value)) return result;
    // The values that y may have are rarely equal to the operand at their ends.
    if ((algorithm == Algorithm::binary_eq || algorithm == Algorithm::binary_ne) && y.bound > 0 &&
        std::fabs(y.value - other) <= y.bound)
        result.bound = 1;
    const double size = std::fabs(result.value);
    result.bound += tolerance(wide) * (is_binary() ? 0.2 * size : size);
    if (std::isfinite(y.value)) result.bound += (wide ? 1e-300 : 2e-38) * (1 + std::fabs(y.value));
    if (wide || size + result.bound <= FLT_MAX) return result;
    return {result.value * INFINITY, size - result.bound > FLT_MAX ? 0 : anything};
}

Bounded PostOp::slope(Bounded y, bool wide) const {
    const double more = is_rectifier() ? 0 : tolerance(wide);
    Bounded result = spread([&](double x) { return slope(x); }, y, more * std::fabs(y.value));
    result.bound += more;
    return result;
}

const std::vector<PostOp> &activations_with_gradients() {
    static const std::vector<PostOp> all{leaky_relu(0),
                                         leaky_relu(0.1F),
                                         relu6(),
                                         clip(-0.5F, 1),
                                         silu(),
                                         {Algorithm::eltwise_swish, -1.702F},
                                         {Algorithm::eltwise_elu, 1.5F},
                                         {Algorithm::eltwise_gelu_tanh},
                                         {Algorithm::eltwise_gelu_erf},
                                         {Algorithm::eltwise_mish},
                                         {Algorithm::eltwise_hardswish, 1.0F / 6, 0.5F}};
    return all;
}

const std::vector<PostOp> &all_activations() {
    static const std::vector<PostOp> all = [] {
        std::vector<PostOp> list = activations_with_gradients();
        list.insert(list.end(), {{Algorithm::eltwise_tanh},
                                 {Algorithm::eltwise_square},
                                 {Algorithm::eltwise_abs},
                                 {Algorithm::eltwise_sqrt},
                                 {Algorithm::eltwise_linear, -0.75F, 0.25F},
                                 {Algorithm::eltwise_soft_relu, 1},
                                 {Algorithm::eltwise_soft_relu, -2},
                                 {Algorithm::eltwise_hardsigmoid, 0.2F, 0.5F},
                                 {Algorithm::eltwise_logistic},
                                 {Algorithm::eltwise_exp},
                                 {Algorithm::eltwise_log},
                                 {Algorithm::eltwise_pow, 0.5F, 3},
                                 {Algorithm::eltwise_pow, 2, 0},
                                 {Algorithm::eltwise_round}});
        return list;
    }();
    return all;
}

size_t broadcast_index(const Dims &operand, const Dims &dims, int64_t element) {
    size_t index = 0;
    size_t stride = 1;
    for (size_t axis = dims.size(); axis-- > 0; element /= dims[axis]) {
        if (operand[axis] > 1) index += element % dims[axis] * stride;
        stride *= operand[axis];
    }
    return index;
}

}  // namespace test
