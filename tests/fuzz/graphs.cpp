// Builds a graph, fuses it, prints it, and runs its partitions.
#include <bnorm_graph.h>

#include <algorithm>
#include <deque>

#include "input.hpp"

namespace fuzz {
namespace {

using Value = bnorm_graph_value_t;

bnorm_graph_tensor_t tensor_of(const_bnorm_graph_t graph, Value value) {
    bnorm_graph_tensor_t tensor{};
    succeeded(bnorm_graph_get_tensor(graph, value, &tensor, nullptr));
    return tensor;
}

class Builder {
public:
    Builder(Input &input, bnorm_graph_t graph) : input_(input), graph_(graph) {
        const Dims dims = input.dims();
        bnorm_graph_tensor_t x{input.usually({4, 2, 3}), {}, input.type()};
        std::copy(dims.begin(), dims.end(), x.dims);
        values_.push_back(add_tensor(x));
    }

    void add_something() {
        const auto kind =
            input_.usually(static_cast<bnorm_graph_op_kind_t>(input_.up_to(bnorm_graph_hardswish)));
        if (kind == 0) return spell_out_a_norm();
        if (input_.up_to(7) == 7) succeeded(bnorm_graph_mark_output(graph_, recent()));
        const Value x = recent();
        const bnorm_graph_tensor_t tensor = tensor_of(graph_, x);
        const bnorm_dim_t c =
            input_.ConsumeBool() ? tensor.dims[std::max(tensor.ndims, 1) - 1] : tensor.dims[1];
        const auto vector = [&] { return add_tensor({1, {c}, input_.usually(tensor.data_type)}); };
        switch (kind) {
            case bnorm_graph_batchnorm:
                add(kind, {x, vector(), vector(), vector(), vector()});
                break;
            case bnorm_graph_batch_norm_grad:
                add(kind, {x, recent(), vector(), vector(), vector()});
                break;
            case bnorm_graph_layer_norm:
            case bnorm_graph_group_norm:
                add(kind, {x, vector(), input_.usually<Value>(BNORM_GRAPH_NONE)});
                break;
            case bnorm_graph_conv2d:
            case bnorm_graph_depthwise_conv2d:
                add(kind, {x,
                           add_tensor({4,
                                       {c, input_.pick({c, bnorm_dim_t{1}}), 1,
                                        input_.usually<bnorm_dim_t>({1, 2})},
                                       tensor.data_type}),
                           vector()});
                break;
            case bnorm_graph_opaque:
                succeeded(bnorm_graph_add_opaque(graph_, input_.usually("other"), 1, &x, 1,
                                                 input_.usually(&tensor), &values_.emplace_back()));
                break;
            default: add(kind, input_.ConsumeBool() ? std::vector{x, operand()} : std::vector{x});
        }
    }

private:
    Value recent() {
        const int back = input_.pick({0, 0, 0, 1, 2, 3, 5, 9});
        return input_.usually(
            values_[values_.size() - 1 - std::min<size_t>(back, values_.size() - 1)]);
    }

    Value operand() {
        return input_.up_to(3) == 3
                   ? add_tensor({0, {}, tensor_of(graph_, values_.back()).data_type})
                   : recent();
    }

    Value add_tensor(const bnorm_graph_tensor_t &tensor) {
        double elements = 1;
        for (int i = 0; i < std::min(tensor.ndims, BNORM_MAX_NDIMS); ++i)
            elements *= static_cast<double>(tensor.dims[i]);
        const std::vector<double> data(4096, input_.usually(1.0));
        const bool is_constant =
            elements <= static_cast<double>(data.size()) && input_.up_to(3) < 3;
        Value value = BNORM_GRAPH_NONE;
        succeeded(bnorm_graph_add_tensor(graph_, input_.usually(&tensor),
                                         is_constant ? data.data() : nullptr, &value));
        return value;
    }

    bnorm_graph_attributes_t attributes() {
        bnorm_graph_attributes_t a{};
        a.keep_dims = 1;
        a.list_length = 1;
        a.list[0] = -1;
        a.factor = 1;
        const int switches = input_.up_to(31);
        a.channels_last = switches & 1;
        a.is_test = switches & 2;
        a.rms = switches & 4;
        if (switches < 24) return a;
        a.keep_dims = input_.up_to(1);
        a.list_length = input_.usually(input_.up_to(4));
        for (int i = 0; i < 4; ++i) a.list[i] = input_.usually<bnorm_dim_t>(input_.up_to(9) - 2);
        for (double *number : {&a.epsilon, &a.momentum, &a.factor, &a.bias})
            *number = input_.usually(0.5);
        for (bnorm_dim_t *size : {a.strides, a.paddings, a.dilations, &a.groups})
            *size = input_.usually<bnorm_dim_t>({1, 2});
        return a;
    }

    Value add(bnorm_graph_op_kind_t kind, const std::vector<Value> &inputs) {
        const bnorm_graph_attributes_t a = attributes();
        std::vector<Value> outputs(5, BNORM_GRAPH_NONE);
        const size_t before = bnorm_graph_get_op_count(graph_);
        const bool added =
            succeeded(bnorm_graph_add_op(graph_, kind, static_cast<int>(inputs.size()),
                                         input_.usually(inputs.data()), &a, outputs.data()));
        expect(bnorm_graph_get_op_count(graph_) == before + (added ? 1 : 0),
               "a refusal adds nothing");
        std::remove_copy(outputs.rbegin(), outputs.rend(), std::back_inserter(values_),
                         BNORM_GRAPH_NONE);
        return values_.back();
    }

    // By chance alone the fuzzer would seldom come near this pattern.
    void spell_out_a_norm() {
        const auto mean = [&](Value of) {
            if (input_.ConsumeBool())
                return add(bnorm_graph_divide, {add(bnorm_graph_reduce_sum, {of}), operand()});
            return add(bnorm_graph_reduce_mean, {of});
        };
        const Value x = recent();
        const Value deviation = input_.ConsumeBool() ? x : add(bnorm_graph_subtract, {x, mean(x)});
        Value spread = mean(add(bnorm_graph_square, {deviation}));
        if (input_.ConsumeBool()) spread = add(bnorm_graph_add, {spread, operand()});
        if (input_.ConsumeBool()) {
            add(bnorm_graph_divide, {deviation, add(bnorm_graph_sqrt, {spread})});
        } else {
            add(bnorm_graph_multiply, {add(bnorm_graph_rsqrt, {spread}), deviation});
        }
    }

    Input &input_;
    bnorm_graph_t graph_;
    std::vector<Value> values_;
};

void run(Input &input, const_bnorm_graph_t graph, size_t index, bnorm_engine_t engine,
         bnorm_stream_t stream) {
    bnorm_graph_op_t op{};
    if (!succeeded(bnorm_graph_get_op(graph, index, &op)) || !op.is_partition) return;
    const auto partition = make(bnorm_graph_partition_destroy, bnorm_graph_partition_compile, graph,
                                index, input.usually(engine));
    std::vector<Value> values(op.inputs, op.inputs + op.ninputs);
    values.insert(values.end(), op.outputs, op.outputs + op.noutputs);
    std::deque<Buffer> buffers;
    std::vector<bnorm_graph_arg_t> args;
    for (const Value value : values) {
        bnorm_graph_tensor_t tensor = tensor_of(graph, value);
        if (tensor.ndims == 0) tensor = {1, {1}, tensor.data_type};
        const auto md = make(bnorm_memory_desc_destroy, bnorm_memory_desc_create_with_strides,
                             tensor.ndims, tensor.dims, tensor.data_type, nullptr);
        if (buffers.emplace_back(input, md.get(), engine).is_too_large()) return;
        args.push_back(
            {input.usually(value), (input.rarely() ? buffers.front() : buffers.back()).memory()});
    }
    if (succeeded(bnorm_graph_partition_execute(partition.get(), input.usually(stream),
                                                static_cast<int>(args.size()),
                                                input.usually(args.data()))))
        return;
    for (const Buffer &buffer : buffers) expect(buffer.is_unchanged(), "a refusal writes nothing");
}

// Each op must come after those that make its inputs.
void check_order(const_bnorm_graph_t graph) {
    std::vector<Value> read;
    for (size_t i = 0; i < bnorm_graph_get_op_count(graph); ++i) {
        bnorm_graph_op_t op{};
        bnorm_graph_get_op(graph, i, &op);
        read.insert(read.end(), op.inputs, op.inputs + op.ninputs);
        expect(std::find_first_of(read.begin(), read.end(), op.outputs, op.outputs + op.noutputs) ==
                   read.end(),
               "fusion keeps ops in order");
    }
}

}  // namespace

void drive_graph(Input &input, bnorm_engine_t engine, bnorm_stream_t stream) {
    auto graph = make(bnorm_graph_destroy, bnorm_graph_create);
    Builder builder(input, input.usually(graph.get()));
    for (int count = input.up_to(12); count > 0; --count) builder.add_something();
    for (int count = input.pick({1, 2, 0}); count > 0; --count)
        graph = make(bnorm_graph_destroy, bnorm_graph_fuse, input.usually(graph.get()));
    check_order(graph.get());
    std::vector<char> text(input.up_to(200));
    size_t length = 0;
    succeeded(bnorm_graph_print(graph.get(),
                                input.usually({bnorm_graph_text, bnorm_graph_graphviz}),
                                input.usually(text.data()), text.size(), input.usually(&length)));
    for (size_t i = 0; i <= bnorm_graph_get_op_count(graph.get()); ++i)
        run(input, graph.get(), i, engine, stream);
}

}  // namespace fuzz
