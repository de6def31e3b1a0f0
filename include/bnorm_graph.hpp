/// @file
/// The graph API in C++. bnorm_graph.h has each call's rules, and each op's inputs and outputs.

#ifndef BNORM_GRAPH_HPP
#define BNORM_GRAPH_HPP

#include <array>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "bnorm.hpp"
#include "bnorm_graph.h"

// This header is C++11. And a call that changes the graph is not const, although the handle stays.
// NOLINTBEGIN(modernize-concat-nested-namespaces, readability-make-member-function-const)
namespace bnorm {
/// Finding and fusing the normalizations of a model. Start at graph::graph.
namespace graph {

/// The number of a tensor in its graph.
using value = bnorm_graph_value_t;

/// An optional input that is absent.
constexpr value none = BNORM_GRAPH_NONE;

/// Where the channels are.
enum class layout {
    nchw,  ///< On axis 1.
    nhwc,  ///< On the last axis.
};

/// The shape and type of a value.
struct tensor {
    memory::dims dims;       ///< From the outermost axis to the innermost. A scalar has none.
    memory::data_type type;  ///< The type of the elements.

    /// Describes a memory for it.
    memory::desc desc() const {
        return {dims.empty() ? memory::dims{1} : dims, type, memory::dims()};
    }
};

/// A copy of one op. See #bnorm_graph_op_t.
struct op {
    bnorm_graph_op_kind_t kind;           ///< What it computes.
    std::string name;                     ///< See bnorm_graph_op_t::name.
    std::vector<value> inputs;            ///< The values that it reads.
    std::vector<value> outputs;           ///< The values that it writes.
    bnorm_graph_attributes_t attributes;  ///< The options of its kind.
    bool is_partition;                    ///< Whether graph::compile() takes it.
    std::string why_left;                 ///< See bnorm_graph_op_t::why_left.
};

/// The options of a convolution.
struct convolution {
    layout data_layout = layout::nchw;             ///< That of x and of the result.
    std::array<memory::dim, 2> strides{{1, 1}};    ///< For height and width.
    std::array<memory::dim, 2> paddings{{0, 0}};   ///< For height and width, on each side.
    std::array<memory::dim, 2> dilations{{1, 1}};  ///< For height and width.
    memory::dim groups = 1;                        ///< A depthwise convolution ignores it.
};

/// A compiled op. Copies refer to the same thing.
class partition {
public:
    /// See bnorm_graph_partition_execute().
    void execute(const stream &astream, const std::unordered_map<value, memory> &memories) const {
        std::vector<bnorm_graph_arg_t> args;
        for (const value id : needed_) {
            const auto found = memories.find(id);
            if (found != memories.end()) args.push_back({id, found->second.get(true)});
        }
        detail::check(bnorm_graph_partition_execute(handle_.get(), astream.get(),
                                                    static_cast<int>(args.size()), args.data()));
    }

private:
    friend class graph;

    partition(bnorm_graph_partition_t owned, const op &compiled)
        : handle_(owned, bnorm_graph_partition_destroy), needed_(compiled.inputs) {
        needed_.insert(needed_.end(), compiled.outputs.begin(), compiled.outputs.end());
    }

    std::shared_ptr<bnorm_graph_partition> handle_;
    std::vector<value> needed_;
};

/// Ops in an order in which they can run. Copies refer to the same graph.
class graph {
public:
    /// An empty graph.
    graph() : graph(detail::ask<bnorm_graph_t>(bnorm_graph_create)) {}

    /// Takes over a C graph.
    explicit graph(bnorm_graph_t owned) : handle_(owned, bnorm_graph_destroy) {}

    /// The C graph, which stays this object's.
    bnorm_graph_t get() const { return handle_.get(); }

    /// @name Tensors
    /// @{

    /// Adds an input of the graph.
    value input(const memory::dims &dims, memory::data_type type = memory::data_type::f32) {
        return add_tensor({dims, type}, nullptr);
    }
    /// Adds a constant with a copy of the elements.
    value constant(const tensor &described, const void *data) {
        detail::require(data != nullptr, "data is null");
        return add_tensor(described, data);
    }
    /// Adds a constant f32 scalar.
    value constant(float scalar) { return constant({{}, memory::data_type::f32}, &scalar); }
    /// See bnorm_graph_mark_output().
    void mark_output(value id) { detail::check(bnorm_graph_mark_output(get(), id)); }
    /// @}

    /// @name Ops
    /// Each adds the #bnorm_graph_op_kind_t of its name, and returns the outputs.
    /// @{

    /// See #bnorm_graph_batchnorm.
    std::vector<value> batchnorm(value x, value scale, value shift, value mean, value variance,
                                 double epsilon = 1e-5, double momentum = 0.9,
                                 layout data_layout = layout::nchw, bool is_test = false) {
        bnorm_graph_attributes_t a = normalizing(epsilon, data_layout);
        a.momentum = momentum;
        a.is_test = is_test;
        return add_op(bnorm_graph_batchnorm, {x, scale, shift, mean, variance}, a);
    }
    /// See #bnorm_graph_batch_norm_grad.
    std::vector<value> batch_norm_grad(value diff_y, value x, value scale, value mean,
                                       value variance, double epsilon = 1e-5,
                                       layout data_layout = layout::nchw) {
        return add_op(bnorm_graph_batch_norm_grad, {diff_y, x, scale, mean, variance},
                      normalizing(epsilon, data_layout));
    }
    /// See #bnorm_graph_layer_norm.
    value layer_norm(value x, value scale = none, value shift = none,
                     const memory::dims &axes = {-1}, double epsilon = 1e-5, bool rms = false) {
        bnorm_graph_attributes_t a = listing(axes);
        a.epsilon = epsilon;
        a.rms = rms;
        return add_op(bnorm_graph_layer_norm, {x, scale, shift}, a)[0];
    }
    /// See #bnorm_graph_group_norm.
    value group_norm(value x, memory::dim groups, value scale = none, value shift = none,
                     double epsilon = 1e-5, layout data_layout = layout::nchw) {
        bnorm_graph_attributes_t a = normalizing(epsilon, data_layout);
        a.groups = groups;
        return add_op(bnorm_graph_group_norm, {x, scale, shift}, a)[0];
    }
    /// See #bnorm_graph_add.
    value add(value a, value b) { return add_op(bnorm_graph_add, {a, b})[0]; }
    /// See #bnorm_graph_subtract.
    value subtract(value a, value b) { return add_op(bnorm_graph_subtract, {a, b})[0]; }
    /// See #bnorm_graph_multiply.
    value multiply(value a, value b) { return add_op(bnorm_graph_multiply, {a, b})[0]; }
    /// See #bnorm_graph_divide.
    value divide(value a, value b) { return add_op(bnorm_graph_divide, {a, b})[0]; }
    /// See #bnorm_graph_scale.
    value scale(value x, double factor, double bias = 0) {
        bnorm_graph_attributes_t a{};
        a.factor = factor;
        a.bias = bias;
        return add_op(bnorm_graph_scale, {x}, a)[0];
    }
    /// See #bnorm_graph_square.
    value square(value x) { return add_op(bnorm_graph_square, {x})[0]; }
    /// See #bnorm_graph_sqrt.
    value sqrt(value x) { return add_op(bnorm_graph_sqrt, {x})[0]; }
    /// See #bnorm_graph_rsqrt.
    value rsqrt(value x) { return add_op(bnorm_graph_rsqrt, {x})[0]; }
    /// See #bnorm_graph_reduce_mean.
    value reduce_mean(value x, const memory::dims &axes, bool keep_dims = true) {
        return add_op(bnorm_graph_reduce_mean, {x}, listing(axes, keep_dims))[0];
    }
    /// See #bnorm_graph_reduce_sum.
    value reduce_sum(value x, const memory::dims &axes, bool keep_dims = true) {
        return add_op(bnorm_graph_reduce_sum, {x}, listing(axes, keep_dims))[0];
    }
    /// See #bnorm_graph_relu.
    value relu(value x) { return add_op(bnorm_graph_relu, {x})[0]; }
    /// See #bnorm_graph_relu6.
    value relu6(value x) { return add_op(bnorm_graph_relu6, {x})[0]; }
    /// See #bnorm_graph_sigmoid.
    value sigmoid(value x) { return add_op(bnorm_graph_sigmoid, {x})[0]; }
    /// See #bnorm_graph_silu.
    value silu(value x) { return add_op(bnorm_graph_silu, {x})[0]; }
    /// See #bnorm_graph_gelu.
    value gelu(value x) { return add_op(bnorm_graph_gelu, {x})[0]; }
    /// See #bnorm_graph_gelu_tanh.
    value gelu_tanh(value x) { return add_op(bnorm_graph_gelu_tanh, {x})[0]; }
    /// See #bnorm_graph_hardswish.
    value hardswish(value x) { return add_op(bnorm_graph_hardswish, {x})[0]; }
    /// See #bnorm_graph_relu_grad.
    value relu_grad(value diff_y, value y) { return add_op(bnorm_graph_relu_grad, {diff_y, y})[0]; }
    /// See #bnorm_graph_identity.
    value identity(value x) { return add_op(bnorm_graph_identity, {x})[0]; }
    /// See #bnorm_graph_reshape.
    value reshape(value x, const memory::dims &dims) {
        return add_op(bnorm_graph_reshape, {x}, listing(dims))[0];
    }
    /// See #bnorm_graph_transpose.
    value transpose(value x, const memory::dims &axes) {
        return add_op(bnorm_graph_transpose, {x}, listing(axes))[0];
    }
    /// See #bnorm_graph_conv2d.
    value conv2d(value x, value weights, value bias = none,
                 const convolution &options = convolution()) {
        return add_op(bnorm_graph_conv2d, {x, weights, bias}, convolving(options))[0];
    }
    /// See #bnorm_graph_depthwise_conv2d.
    value depthwise_conv2d(value x, value weights, value bias = none,
                           const convolution &options = convolution()) {
        return add_op(bnorm_graph_depthwise_conv2d, {x, weights, bias}, convolving(options))[0];
    }
    /// See bnorm_graph_add_opaque().
    std::vector<value> opaque(const std::string &name, const std::vector<value> &inputs,
                              const std::vector<tensor> &results) {
        std::vector<bnorm_graph_tensor_t> tensors(results.size());
        std::transform(results.begin(), results.end(), tensors.begin(), to_c);
        std::vector<value> outputs(results.size());
        detail::check(bnorm_graph_add_opaque(get(), name.c_str(), static_cast<int>(inputs.size()),
                                             inputs.data(), static_cast<int>(outputs.size()),
                                             tensors.data(), outputs.data()));
        return outputs;
    }
    /// Adds an op of any kind but #bnorm_graph_opaque.
    std::vector<value> add_op(
        bnorm_graph_op_kind_t kind, const std::vector<value> &inputs,
        const bnorm_graph_attributes_t &attributes = bnorm_graph_attributes_t()) {
        std::vector<value> outputs(5, none);
        detail::check(bnorm_graph_add_op(get(), kind, static_cast<int>(inputs.size()),
                                         inputs.data(), &attributes, outputs.data()));
        outputs.erase(std::find(outputs.begin(), outputs.end(), none), outputs.end());
        return outputs;
    }
    /// @}

    /// @name Reading
    /// @{

    /// The shape and type of a value.
    tensor tensor_of(value id) const {
        bnorm_graph_tensor_t t{};
        detail::check(bnorm_graph_get_tensor(get(), id, &t, nullptr));
        return {{t.dims, t.dims + t.ndims}, static_cast<memory::data_type>(t.data_type)};
    }
    /// The elements of a constant, or null for any other value.
    const void *data_of(value id) const {
        return detail::ask<const void *>(bnorm_graph_get_tensor, get(), id, nullptr);
    }
    /// The number of ops.
    size_t op_count() const { return bnorm_graph_get_op_count(get()); }
    /// See bnorm_graph_get_op().
    op op_at(size_t index) const {
        const auto o = detail::ask<bnorm_graph_op_t>(bnorm_graph_get_op, get(), index);
        return {o.kind,
                o.name,
                {o.inputs, o.inputs + o.ninputs},
                {o.outputs, o.outputs + o.noutputs},
                o.attributes,
                o.is_partition != 0,
                o.why_left};
    }
    /// The graph as text; see bnorm_graph_print().
    std::string text() const { return print(bnorm_graph_text); }
    /// The graph in Graphviz's language; see bnorm_graph_print().
    std::string graphviz() const { return print(bnorm_graph_graphviz); }
    /// @}

    /// See bnorm_graph_fuse().
    graph fuse() const {
        bnorm_graph_t fused = nullptr;
        detail::check(bnorm_graph_fuse(&fused, get()));
        return graph(fused);
    }

    /// See bnorm_graph_partition_compile().
    partition compile(size_t index, const engine &aengine) const {
        const op compiled = op_at(index);
        bnorm_graph_partition_t created = nullptr;
        detail::check(bnorm_graph_partition_compile(&created, get(), index, aengine.get()));
        return {created, compiled};
    }

private:
    static bnorm_graph_tensor_t to_c(const tensor &described) {
        detail::require(described.dims.size() <= BNORM_MAX_NDIMS,
                        "dims has more than BNORM_MAX_NDIMS sizes");
        bnorm_graph_tensor_t t{
            static_cast<int>(described.dims.size()), {}, memory::convert_to_c(described.type)};
        std::copy(described.dims.begin(), described.dims.end(), t.dims);
        return t;
    }

    static bnorm_graph_attributes_t listing(const memory::dims &list, bool keep_dims = false) {
        detail::require(list.size() <= BNORM_MAX_NDIMS,
                        "the list has more than BNORM_MAX_NDIMS entries");
        bnorm_graph_attributes_t a{};
        a.list_length = static_cast<int>(list.size());
        std::copy(list.begin(), list.end(), a.list);
        a.keep_dims = keep_dims;
        return a;
    }

    static bnorm_graph_attributes_t normalizing(double epsilon, layout data_layout) {
        bnorm_graph_attributes_t a{};
        a.epsilon = epsilon;
        a.channels_last = data_layout == layout::nhwc;
        return a;
    }

    static bnorm_graph_attributes_t convolving(const convolution &options) {
        bnorm_graph_attributes_t a = normalizing(0, options.data_layout);
        std::copy(options.strides.begin(), options.strides.end(), a.strides);
        std::copy(options.paddings.begin(), options.paddings.end(), a.paddings);
        std::copy(options.dilations.begin(), options.dilations.end(), a.dilations);
        a.groups = options.groups;
        return a;
    }

    value add_tensor(const tensor &described, const void *data) {
        const bnorm_graph_tensor_t t = to_c(described);
        return detail::ask<value>(bnorm_graph_add_tensor, get(), &t, data);
    }

    std::string print(bnorm_graph_format_t format) const {
        std::vector<char> buffer(detail::ask<size_t>(bnorm_graph_print, get(), format, nullptr, 0) +
                                 1);
        detail::ask<size_t>(bnorm_graph_print, get(), format, buffer.data(), buffer.size());
        return buffer.data();
    }

    std::shared_ptr<bnorm_graph> handle_;
};

}  // namespace graph
}  // namespace bnorm
// NOLINTEND(modernize-concat-nested-namespaces, readability-make-member-function-const)

#endif
