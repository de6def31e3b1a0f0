#include "graph/graph.hpp"

#include <functional>
#include <iterator>
#include <numeric>

namespace bnorm::impl::graph {

memory::dim Tensor::elements() const {
    return std::accumulate(dims.begin(), dims.end(), memory::dim{1}, std::multiplies<>());
}

memory::desc Tensor::desc() const {
    for (const memory::dim size : dims)
        require(size >= 0, "dims is ", text(), "; a size may not be negative");
    return {dims.empty() ? Dims{1} : dims, static_cast<memory::data_type>(type), Dims()};
}

std::string Tensor::text() const { return concat(type, "[", Sizes{dims.data(), rank()}, "]"); }

void Op::set_list(const Dims &list) {
    attributes.list_length = static_cast<int>(list.size());
    std::copy(list.begin(), list.end(), attributes.list);
}

const char *name_of(Kind kind) {
    static constexpr const char *names[] = {nullptr,
                                            "batchnorm",
                                            "batch_norm_grad",
                                            "layer_norm",
                                            "add",
                                            "subtract",
                                            "multiply",
                                            "divide",
                                            "scale",
                                            "square",
                                            "sqrt",
                                            "rsqrt",
                                            "reduce_mean",
                                            "reduce_sum",
                                            "relu",
                                            "relu6",
                                            "relu_grad",
                                            "identity",
                                            "reshape",
                                            "transpose",
                                            "conv2d",
                                            "depthwise_conv2d",
                                            "opaque",
                                            "group_norm",
                                            "sigmoid",
                                            "silu",
                                            "gelu",
                                            "gelu_tanh",
                                            "hardswish"};
    return static_cast<size_t>(kind) < std::size(names) ? names[kind] : nullptr;
}

memory on_host(const Value &constant, const engine &cpu) {
    return {constant.tensor.desc(), cpu, const_cast<std::byte *>(constant.constant->data())};
}

std::vector<double> numbers_of(const Value &constant) {
    const engine cpu(engine::kind::cpu, 0);
    std::vector<double> numbers(constant.tensor.elements());
    const memory from = on_host(constant, cpu);
    const memory to(Tensor{constant.tensor.dims, bnorm_f64}.desc(), cpu, numbers.data());
    reorder(from, to).execute(stream(cpu), from, to);
    return numbers;
}

bool Tensor::broadcasts_as(const Dims &sizes) const {
    Dims padded = dims;
    if (padded.size() < sizes.size()) padded.insert(padded.begin(), sizes.size() - dims.size(), 1);
    return padded == sizes && !sizes.empty();
}

}  // namespace bnorm::impl::graph

using namespace bnorm::impl;
using graph::none;

const graph::Value &bnorm_graph::checked_value(Id id, const char *name) const {
    require(id >= 0 && id < static_cast<Id>(values.size()), name, " is ", id, "; the graph has ",
            values.size(), " values");
    return values[id];
}

const graph::Op &bnorm_graph::checked_op(size_t index) const {
    require(index < ops.size(), "index is ", index, "; the graph has ", ops.size(), " ops");
    return ops[index];
}

graph::Id bnorm_graph::add_value(const Tensor &tensor, const void *data) {
    const size_t size = tensor.desc().get_size();
    const auto *bytes = static_cast<const std::byte *>(data);
    values.push_back(
        {tensor,
         data ? std::make_shared<const std::vector<std::byte>>(bytes, bytes + size) : nullptr});
    return static_cast<Id>(values.size()) - 1;
}

const graph::Op &bnorm_graph::add_op(Op op, const std::vector<Tensor> &outputs) {
    const size_t before = values.size();
    try {
        for (const Tensor &output : outputs) op.outputs.push_back(add_value(output));
        append(std::move(op));
    } catch (...) {
        values.resize(before);
        throw;
    }
    return ops.back();
}

void bnorm_graph::append(Op op) {
    const auto index = static_cast<graph::Index>(ops.size());
    const Op &added = ops.emplace_back(std::move(op));
    for (const Id id : added.outputs) values[id].producer = index;
    for (const Id id : added.inputs) {
        if (id != none && values[id].uses++ == 0) values[id].first_consumer = index;
    }
}
