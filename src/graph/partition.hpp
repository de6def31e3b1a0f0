// One op of a graph, compiled to primitives.
#pragma once

#include "graph/graph.hpp"

namespace bnorm::impl::graph {

// What a training batchnorm of x with a ReLU gives its gradient.
Tensor workspace_of(const Op &batchnorm, const Tensor &x);

}  // namespace bnorm::impl::graph

struct bnorm_graph_partition {
public:
    bnorm_graph_partition(const bnorm_graph &graph, const bnorm::impl::graph::Op &op,
                          bnorm::engine device);

    void execute(bnorm_stream_t stream, const bnorm_graph_arg_t *args, int count) const;

private:
    using Id = bnorm::impl::graph::Id;
    using Op = bnorm::impl::graph::Op;

    // A value that the caller passes, or a constant of the partition's own. Executions share
    // nothing that they write.
    struct Operand {
        Id id = bnorm::impl::graph::none;
        bnorm::impl::graph::Tensor tensor;
        bnorm::memory::desc desc;
        bnorm::memory own;
        bool is_output = false;
    };

    struct Span {
        uintptr_t begin = 0;
        uintptr_t end = 0;
    };

    // Arguments, and the numbers of their operands.
    using Bindings = std::vector<std::pair<int, size_t>>;

    struct Step {
        bnorm::primitive primitive;
        Bindings bindings;
    };

    void compile_batchnorm(const bnorm_graph &graph, const Op &op);
    void compile_relu_gradient(const bnorm_graph &graph, const Op &op);
    void compile_gradient(const bnorm_graph &graph, const Op &op);
    void compile_layer_or_group_norm(const bnorm_graph &graph, const Op &op);

    // Those of the values that are not none.
    Bindings bind(const bnorm_graph &graph, const Op &op,
                  std::initializer_list<std::pair<int, Id>> values);
    size_t keep(bnorm::memory memory);
    bnorm::memory upload(const bnorm::memory &host) const;
    static bnorm_memory_t find(const Operand &operand, const bnorm_graph_arg_t *args, int count);
    Span locate(const Operand &operand, bnorm_memory_t memory) const;

    bnorm::engine device_;
    std::vector<Operand> operands_;
    std::vector<Step> steps_;
};
