// The C entry points of the graph layer.
#include <algorithm>

#include "api/boundary.hpp"
#include "graph/partition.hpp"

using namespace bnorm::impl;
using namespace bnorm::impl::graph;

namespace {

// A failure of the public API keeps its status.
template <class Body>
bnorm_status_t guard_layer(const Body &body) {
    return guard([&] {
        try {
            body();
        } catch (const bnorm::error &failure) {
            throw Error(failure.status, failure.what());
        }
    });
}

Tensor read_tensor(const bnorm_graph_tensor_t &tensor) {
    require(tensor.ndims >= 0 && tensor.ndims <= BNORM_MAX_NDIMS, "ndims is ", tensor.ndims,
            "; it must be from 0 to ", BNORM_MAX_NDIMS);
    return {{tensor.dims, tensor.dims + tensor.ndims}, tensor.data_type};
}

std::vector<Id> read_inputs(const bnorm_graph &graph, int ninputs, const Id *inputs) {
    require(ninputs >= 0 && (inputs != nullptr || ninputs == 0), "ninputs is ", ninputs,
            "; it may not be negative, nor inputs null");
    for (int i = 0; i < ninputs; ++i) {
        if (inputs[i] != none) graph.checked_value(inputs[i], "an input");
    }
    return {inputs, inputs + ninputs};
}

}  // namespace

bnorm_status_t bnorm_graph_create(bnorm_graph_t *graph) {
    return create(graph, "graph", [] { return bnorm_graph{}; });
}

bnorm_status_t bnorm_graph_destroy(bnorm_graph_t graph) { return destroy(graph); }

bnorm_status_t bnorm_graph_add_tensor(bnorm_graph_t graph, const bnorm_graph_tensor_t *tensor,
                                      const void *data, bnorm_graph_value_t *value) {
    return guard_layer([&] {
        Id &added = BNORM_NON_NULL(value);
        added = BNORM_NON_NULL(graph).add_value(read_tensor(BNORM_NON_NULL(tensor)), data);
    });
}

bnorm_status_t bnorm_graph_add_op(bnorm_graph_t graph, bnorm_graph_op_kind_t kind, int ninputs,
                                  const bnorm_graph_value_t *inputs,
                                  const bnorm_graph_attributes_t *attributes,
                                  bnorm_graph_value_t *outputs) {
    return guard_layer([&] {
        require(name_of(kind) && kind != bnorm_graph_opaque, "kind is ", static_cast<int>(kind),
                "; it must be one of bnorm_graph_op_kind_t, and not opaque");
        Id &first = BNORM_NON_NULL(outputs);
        Op op{kind,
              name_of(kind),
              read_inputs(BNORM_NON_NULL(graph), ninputs, inputs),
              {},
              attributes ? *attributes : bnorm_graph_attributes_t{}};
        const std::vector<Tensor> tensors = infer(*graph, op);
        const Op &added = graph->add_op(std::move(op), tensors);
        std::copy(added.outputs.begin(), added.outputs.end(), &first);
    });
}

bnorm_status_t bnorm_graph_add_opaque(bnorm_graph_t graph, const char *name, int ninputs,
                                      const bnorm_graph_value_t *inputs, int noutputs,
                                      const bnorm_graph_tensor_t *tensors,
                                      bnorm_graph_value_t *outputs) {
    return guard_layer([&] {
        require(noutputs >= 0 && ((tensors && outputs) || noutputs == 0), "noutputs is ", noutputs,
                "; it may not be negative, nor tensors or outputs null");
        std::vector<Tensor> results(noutputs);
        std::transform(tensors, tensors + noutputs, results.begin(), read_tensor);
        Op op{bnorm_graph_opaque,
              &BNORM_NON_NULL(name),
              read_inputs(BNORM_NON_NULL(graph), ninputs, inputs),
              {},
              {}};
        const Op &added = graph->add_op(std::move(op), results);
        std::copy(added.outputs.begin(), added.outputs.end(), outputs);
    });
}

bnorm_status_t bnorm_graph_mark_output(bnorm_graph_t graph, bnorm_graph_value_t value) {
    return guard([&] {
        BNORM_NON_NULL(graph).checked_value(value, "value");
        graph->values[value].is_output = true;
    });
}

bnorm_status_t bnorm_graph_get_tensor(const_bnorm_graph_t graph, bnorm_graph_value_t value,
                                      bnorm_graph_tensor_t *tensor, const void **data) {
    return guard([&] {
        const Value &found = BNORM_NON_NULL(graph).checked_value(value, "value");
        if (data) *data = found.constant ? found.constant->data() : nullptr;
        if (!tensor) return;
        *tensor = {found.tensor.rank(), {}, found.tensor.type};
        std::copy(found.tensor.dims.begin(), found.tensor.dims.end(), tensor->dims);
    });
}

size_t bnorm_graph_get_op_count(const_bnorm_graph_t graph) { return graph ? graph->ops.size() : 0; }

bnorm_status_t bnorm_graph_get_op(const_bnorm_graph_t graph, size_t index, bnorm_graph_op_t *op) {
    return guard([&] {
        const Op &found = BNORM_NON_NULL(graph).checked_op(index);
        BNORM_NON_NULL(op) = {found.kind,
                              found.name.c_str(),
                              static_cast<int>(found.inputs.size()),
                              found.inputs.data(),
                              static_cast<int>(found.outputs.size()),
                              found.outputs.data(),
                              found.attributes,
                              found.is_partition() ? 1 : 0,
                              found.why_left.c_str()};
    });
}

bnorm_status_t bnorm_graph_print(const_bnorm_graph_t graph, bnorm_graph_format_t format,
                                 char *buffer, size_t capacity, size_t *length) {
    return guard([&] {
        require(format == bnorm_graph_text || format == bnorm_graph_graphviz, "format is ",
                static_cast<int>(format), "; it must be one of bnorm_graph_format_t");
        require(buffer != nullptr || capacity == 0, "buffer is null; capacity is ", capacity);
        const std::string text =
            (format == bnorm_graph_text ? as_text : as_graphviz)(BNORM_NON_NULL(graph));
        BNORM_NON_NULL(length) = text.size();
        if (capacity > 0) buffer[text.copy(buffer, capacity - 1)] = 0;
    });
}

bnorm_status_t bnorm_graph_fuse(bnorm_graph_t *fused, const_bnorm_graph_t graph) {
    return guard_layer([&] {
        bnorm_graph_t &handle = BNORM_NON_NULL(fused);
        handle = new bnorm_graph(fuse(BNORM_NON_NULL(graph)));
    });
}

bnorm_status_t bnorm_graph_partition_compile(bnorm_graph_partition_t *partition,
                                             const_bnorm_graph_t graph, size_t index,
                                             bnorm_engine_t engine) {
    return guard_layer([&] {
        bnorm_graph_partition_t &handle = BNORM_NON_NULL(partition);
        const Op &op = BNORM_NON_NULL(graph).checked_op(index);
        // Only borrowed: the primitives keep the engine alive.
        handle =
            new bnorm_graph_partition(*graph, op, bnorm::engine(&BNORM_NON_NULL(engine), true));
    });
}

bnorm_status_t bnorm_graph_partition_execute(const_bnorm_graph_partition_t partition,
                                             bnorm_stream_t stream, int nargs,
                                             const bnorm_graph_arg_t *args) {
    return guard_layer([&] { BNORM_NON_NULL(partition).execute(stream, args, nargs); });
}

bnorm_status_t bnorm_graph_partition_destroy(bnorm_graph_partition_t partition) {
    return destroy(partition);
}
