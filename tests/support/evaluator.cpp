#include "evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "channels.hpp"
#include "post_ops.hpp"

namespace test {
namespace {

using bnorm::graph::none;
using bnorm::graph::value;

// Broadcasts, by taking index 0 along an axis of size 1 and ignoring indices in front.
int64_t element_at(const Dims &dims, const Dims &indices) {
    int64_t element = 0;
    auto index = indices.end() - static_cast<int64_t>(dims.size());
    for (const int64_t size : dims) element = element * size + *index++ % size;
    return element;
}

std::vector<bool> listed_axes(const bnorm::graph::op &op, size_t rank) {
    std::vector<bool> listed(rank);
    for (int i = 0; i < op.attributes.list_length; ++i) listed[op.attributes.list[i]] = true;
    return listed;
}

double arithmetic(const bnorm::graph::op &op, double a, double b) {
    switch (op.kind) {
        case bnorm_graph_add: return a + b;
        case bnorm_graph_subtract: return a - b;
        case bnorm_graph_multiply: return a * b;
        case bnorm_graph_divide: return a / b;
        case bnorm_graph_scale: return a * op.attributes.factor + op.attributes.bias;
        case bnorm_graph_square: return a * a;
        case bnorm_graph_sqrt: return std::sqrt(a);
        case bnorm_graph_rsqrt: return 1 / std::sqrt(a);
        case bnorm_graph_relu: return std::max(a, 0.0);
        case bnorm_graph_relu6: return std::clamp(a, 0.0, 6.0);
        case bnorm_graph_sigmoid: return PostOp{Algorithm::eltwise_logistic}.value(a);
        case bnorm_graph_silu: return silu().value(a);
        case bnorm_graph_gelu: return PostOp{Algorithm::eltwise_gelu_erf}.value(a);
        case bnorm_graph_gelu_tanh: return PostOp{Algorithm::eltwise_gelu_tanh}.value(a);
        case bnorm_graph_hardswish: return a * std::clamp(a + 3, 0.0, 6.0) / 6;
        case bnorm_graph_relu_grad: return b <= 0 ? 0 : a;
        default: throw std::logic_error("cannot evaluate " + op.name);
    }
}

}  // namespace

Evaluator::Evaluator(const Graph &graph, bool compiles) : graph_(graph) {
    for (size_t i = 0; i < graph.op_count(); ++i) {
        for (const value id : graph.op_at(i).outputs) {
            pending_.resize(std::max<size_t>(pending_.size(), id + 1));
            pending_[id] = true;
        }
    }
    for (size_t i = 0; i < graph.op_count(); ++i) {
        const Op op = graph.op_at(i);
        if (compiles && op.is_partition) {
            run_partition(i);
            continue;
        }
        const std::vector<Values> results = evaluate(op);
        for (size_t k = 0; k < op.outputs.size(); ++k) values_[op.outputs[k]] = results[k];
    }
}

const Values &Evaluator::operator[](value id) {
    if (values_.count(id) != 0) return values_[id];
    if (id < static_cast<value>(pending_.size()) && pending_[id])
        throw std::logic_error("the ops are out of order");
    const auto *constant = static_cast<const float *>(graph_.data_of(id));
    Values &values = values_[id] = Values(count_of(dims_of(id)));
    for (size_t i = 0; i < values.size(); ++i) {
        values[i] = constant ? constant[i]
                             : round_to(Type::f32, std::sin(static_cast<double>(i * i + id) + 0.5));
    }
    return values;
}

void Evaluator::run_partition(size_t index) {
    const Op op = graph_.op_at(index);
    std::map<value, Tensor> tensors;
    for (const value id : op.inputs) {
        if (id != none && !graph_.data_of(id))
            tensors.emplace(id, Tensor(graph_.tensor_of(id).desc(), (*this)[id]));
    }
    for (const value id : op.outputs) tensors.emplace(id, Tensor(graph_.tensor_of(id).desc()));
    std::unordered_map<value, bnorm::memory> memories;
    for (const auto &[id, tensor] : tensors) memories[id] = tensor.memory();
    const bnorm::graph::partition partition = graph_.compile(index, engine());
    partition.execute(stream(), memories);
    for (const value id : op.outputs) values_[id] = tensors.at(id).values();
}

std::vector<Values> Evaluator::evaluate(const Op &op) {
    if (op.kind == bnorm_graph_group_norm) return {normalize_groups(op)};
    if (op.is_partition) return normalize(op);
    switch (op.kind) {
        case bnorm_graph_identity:
        case bnorm_graph_reshape: return {(*this)[op.inputs[0]]};
        case bnorm_graph_reduce_mean:
        case bnorm_graph_reduce_sum: return {reduce(op)};
        case bnorm_graph_transpose: return {transpose(op)};
        case bnorm_graph_conv2d:
        case bnorm_graph_depthwise_conv2d: return {convolve(op)};
        default: return {combine(op)};
    }
}

Values Evaluator::combine(const Op &op) {
    const Dims dims = dims_of(op.outputs[0]);
    Values result;
    for (int64_t i = 0; i < count_of(dims); ++i) {
        const auto operand = [&](value id) {
            return (*this)[id][element_at(dims_of(id), indices_of(dims, i))];
        };
        result.push_back(arithmetic(op, operand(op.inputs.front()), operand(op.inputs.back())));
    }
    return result;
}

Values Evaluator::reduce(const Op &op) {
    const Dims dims = dims_of(op.inputs[0]);
    const Channels channels(dims, listed_axes(op, dims.size()));
    const double count =
        op.kind == bnorm_graph_reduce_mean ? static_cast<double>(channels.length) : 1;
    Values result(channels.count);
    for (int64_t c = 0; c < channels.count; ++c) {
        for (int64_t p = 0; p < channels.length; ++p)
            result[c] += (*this)[op.inputs[0]][channels.index(c, p)] / count;
    }
    return result;
}

Values Evaluator::transpose(const Op &op) {
    const Dims dims = dims_of(op.outputs[0]);
    Values result;
    for (int64_t i = 0; i < count_of(dims); ++i) {
        Dims from(dims.size());
        for (size_t axis = 0; axis < dims.size(); ++axis)
            from[op.attributes.list[axis]] = indices_of(dims, i)[axis];
        result.push_back((*this)[op.inputs[0]][element_at(dims_of(op.inputs[0]), from)]);
    }
    return result;
}

Values Evaluator::convolve(const Op &op) {
    const bnorm_graph_attributes_t &a = op.attributes;
    const Dims in = dims_of(op.inputs[0]);
    const Dims kernel = dims_of(op.inputs[1]);
    const Dims out = dims_of(op.outputs[0]);
    const int channel = a.channels_last ? 3 : 1;
    const int height = a.channels_last ? 1 : 2;
    const int64_t taps = count_of(kernel) / kernel[0];
    Values result;
    for (int64_t i = 0; i < count_of(out); ++i) {
        const Dims to = indices_of(out, i);
        double sum = op.inputs[2] == none ? 0 : (*this)[op.inputs[2]][to[channel]];
        for (int64_t weight = to[channel] * taps; weight < (to[channel] + 1) * taps; ++weight) {
            const Dims tap = indices_of(kernel, weight);
            Dims from = to;
            from[channel] = to[channel] / (kernel[0] / a.groups) * kernel[1] + tap[1];
            bool is_inside = true;
            for (int k = 0; k < 2; ++k) {
                from[height + k] =
                    to[height + k] * a.strides[k] + tap[2 + k] * a.dilations[k] - a.paddings[k];
                is_inside = is_inside && from[height + k] >= 0 && from[height + k] < in[height + k];
            }
            if (is_inside)
                sum += (*this)[op.inputs[1]][weight] * (*this)[op.inputs[0]][element_at(in, from)];
        }
        result.push_back(sum);
    }
    return result;
}

Values Evaluator::normalize_groups(const Op &op) {
    const Dims dims = dims_of(op.inputs[0]);
    const size_t axis = op.attributes.channels_last ? dims.size() - 1 : 1;
    std::map<Dims, std::vector<int64_t>> groups;
    for (int64_t i = 0; i < count_of(dims); ++i) {
        const Dims at = indices_of(dims, i);
        groups[{at[0], at[axis] * op.attributes.groups / dims[axis]}].push_back(i);
    }
    const Values &x = (*this)[op.inputs[0]];
    Values result(x.size());
    for (const auto &[group, members] : groups) {
        const auto count = static_cast<double>(members.size());
        double mean = 0;
        double variance = 0;
        for (const int64_t i : members) mean += x[i] / count;
        for (const int64_t i : members) variance += std::pow(x[i] - mean, 2) / count;
        for (const int64_t i : members) {
            const int64_t c = indices_of(dims, i)[axis];
            result[i] = (x[i] - mean) / std::sqrt(variance + op.attributes.epsilon);
            if (op.inputs[1] != none) result[i] *= (*this)[op.inputs[1]][c];
            if (op.inputs[2] != none) result[i] += (*this)[op.inputs[2]][c];
        }
    }
    return result;
}

std::vector<Values> Evaluator::normalize(const Op &op) {
    const bnorm_graph_attributes_t &a = op.attributes;
    const bool layer = op.kind == bnorm_graph_layer_norm;
    const bool backward = op.kind == bnorm_graph_batch_norm_grad;
    const Dims dims = dims_of(op.inputs[0]);
    std::vector<bool> reduced = listed_axes(op, dims.size());
    if (!layer) {
        reduced.flip();
        reduced[a.channels_last ? dims.size() - 1 : 1] = false;
    }
    const Channels channels(dims, reduced);
    const auto in = [&](size_t i, size_t at, double otherwise = 0) {
        return op.inputs[i] == none ? otherwise : (*this)[op.inputs[i]][at];
    };
    std::vector<Values> out(5, Values(channels.count));
    out[0].resize(count_of(dims));
    const auto length = static_cast<double>(channels.length);
    for (int64_t c = 0; c < channels.count; ++c) {
        const auto x = [&](int64_t p) { return in(backward ? 1 : 0, channels.index(c, p)); };
        const auto sum_of = [&](const auto &term) {
            double sum = 0;
            for (int64_t p = 0; p < channels.length; ++p) sum += term(p);
            return sum;
        };
        const bool given = backward || a.is_test;
        const double mean = given ? in(3, c) : sum_of(x) / length;
        const double variance =
            given ? in(4, c) : sum_of([&](int64_t p) { return std::pow(x(p) - mean, 2); }) / length;
        const double r = 1 / std::sqrt(variance + a.epsilon);
        const auto dy = [&](int64_t p) { return in(0, channels.index(c, p)); };
        out[1][c] = backward ? sum_of([&](int64_t p) { return dy(p) * (x(p) - mean) * r; }) : mean;
        out[2][c] = backward ? sum_of(dy) : variance;
        for (size_t k = 3; k < op.outputs.size(); ++k)
            out[k][c] = a.momentum * in(k, c) + (1 - a.momentum) * out[k - 2][c];
        for (int64_t p = 0; p < channels.length; ++p) {
            const double normalized = (x(p) - mean) * r;
            out[0][channels.index(c, p)] =
                backward ? in(2, c) * r * (dy(p) - (out[2][c] + normalized * out[1][c]) / length)
                         : normalized * in(1, layer ? p : c, 1) + in(2, layer ? p : c);
        }
    }
    return out;
}

}  // namespace test
