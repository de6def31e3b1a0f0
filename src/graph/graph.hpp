// A graph: values, and the ops between them in an order in which they can run.
//
// This layer runs everything through the public API. Of the library's inside it uses only errors
// and small helpers.
#pragma once

#include <bnorm.hpp>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "bnorm_graph.h"
#include "common/base/error.hpp"

namespace bnorm::impl::graph {

using Id = bnorm_graph_value_t;
using Index = int64_t;  // Of an op.
using Dims = memory::dims;
using Kind = bnorm_graph_op_kind_t;

constexpr Id none = BNORM_GRAPH_NONE;

struct Tensor {
    Dims dims;
    bnorm_data_type_t type;

    int rank() const { return static_cast<int>(dims.size()); }
    memory::dim elements() const;
    // Fails if no memory could have this shape and type.
    memory::desc desc() const;
    // Whether it has these sizes, but for leading ones.
    bool broadcasts_as(const Dims &sizes) const;
    // As f32[2x3].
    std::string text() const;
};

struct Value {
    Tensor tensor;
    std::shared_ptr<const std::vector<std::byte>> constant;
    Index producer = none;
    Index first_consumer = none;
    int64_t uses = 0;
    bool is_output = false;
};

// The inputs and outputs of batchnorm. Fusion adds the last of each.
enum { bn_x, bn_scale, bn_shift, bn_mean, bn_variance, bn_residual };
enum { bn_y, bn_saved_mean, bn_saved_variance, bn_new_mean, bn_new_variance, bn_mask };
// Those of layer_norm and group_norm. Fusion may add the last of each.
enum { norm_x, norm_scale, norm_shift, norm_residual };
enum { norm_y, norm_sum };
// The inputs of batch_norm_grad. Fusion adds the last: a ReLU's output, or its mask.
enum { grad_diff_y, grad_x, grad_scale, grad_mean, grad_variance, grad_relu };

struct Op {
    Kind kind;
    std::string name;
    std::vector<Id> inputs;
    std::vector<Id> outputs;
    bnorm_graph_attributes_t attributes;
    Kind activation = bnorm_graph_identity;  // That was fused in.
    std::string why_left{};

    bool is_partition() const {
        return kind == bnorm_graph_batchnorm || kind == bnorm_graph_batch_norm_grad ||
               kind == bnorm_graph_layer_norm || kind == bnorm_graph_group_norm;
    }
    Id input(size_t i) const { return i < inputs.size() ? inputs[i] : none; }
    Id output(size_t i) const { return i < outputs.size() ? outputs[i] : none; }
    Dims list() const { return {attributes.list, attributes.list + attributes.list_length}; }
    void set_list(const Dims &list);
};

// Null for a number that is no kind.
const char *name_of(Kind kind);

// Checks an op's inputs and attributes, puts those in their usual form, and returns its outputs.
std::vector<Tensor> infer(const bnorm_graph &graph, Op &op);

bnorm_graph fuse(const bnorm_graph &graph);

std::string as_text(const bnorm_graph &graph);
std::string as_graphviz(const bnorm_graph &graph);

// A memory over a constant, only to be read.
memory on_host(const Value &constant, const engine &cpu);
std::vector<double> numbers_of(const Value &constant);

}  // namespace bnorm::impl::graph

struct bnorm_graph {
    using Id = bnorm::impl::graph::Id;
    using Op = bnorm::impl::graph::Op;
    using Tensor = bnorm::impl::graph::Tensor;
    using Value = bnorm::impl::graph::Value;

    const Tensor &tensor(Id id) const { return values[id].tensor; }

    // These fail if the caller's number is out of range.
    const Value &checked_value(Id id, const char *name) const;
    const Op &checked_op(size_t index) const;

    // With `data` it is a constant.
    Id add_value(const Tensor &tensor, const void *data = nullptr);

    // Gives the op new values as outputs. Either all is added, or nothing.
    const Op &add_op(Op op, const std::vector<Tensor> &outputs);

    // Adds an op whose outputs exist.
    void append(Op op);

    std::vector<Value> values;
    std::vector<Op> ops;
};
