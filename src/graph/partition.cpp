#include "graph/partition.hpp"

#include <algorithm>
#include <array>

using namespace bnorm;
using namespace bnorm::impl;
using namespace bnorm::impl::graph;

namespace {

using Flags = normalization_flags;

constexpr size_t max_operands = 20;
const Flags scale_and_shift = static_cast<Flags>(bnorm_use_scale | bnorm_use_shift);

memory::data_type type_of(const bnorm_graph &graph, Id id) {
    return id == none ? memory::data_type::undef
                      : static_cast<memory::data_type>(graph.tensor(id).type);
}

// The reduced axes are those of a batchnorm, or without the samples those of a group normalization.
primitive_attr over_all_but_channels(const Op &op, const Tensor &x) {
    std::vector<int> axes;
    for (int axis = op.kind == bnorm_graph_group_norm ? 1 : 0; axis < x.rank(); ++axis) {
        if (axis != (op.attributes.channels_last ? x.rank() - 1 : 1)) axes.push_back(axis);
    }
    primitive_attr attr;
    attr.set_reduced_axes(axes);
    attr.set_epsilon_f64(op.attributes.epsilon);
    return attr;
}

post_ops post_ops_for(Kind activation) {
    post_ops ops;
    switch (activation) {
        case bnorm_graph_relu: ops.append_eltwise(algorithm::eltwise_relu, 0, 0); break;
        case bnorm_graph_relu6: ops.append_eltwise(algorithm::eltwise_clip_v2, 0, 6); break;
        case bnorm_graph_silu: ops.append_eltwise(algorithm::eltwise_swish, 1, 0); break;
        case bnorm_graph_gelu: ops.append_eltwise(algorithm::eltwise_gelu_erf, 0, 0); break;
        case bnorm_graph_gelu_tanh: ops.append_eltwise(algorithm::eltwise_gelu_tanh, 0, 0); break;
        case bnorm_graph_hardswish:
            ops.append_eltwise_f64(algorithm::eltwise_hardswish, 1.0 / 6, 0.5);
            break;
        default: break;
    }
    return ops;
}

float epsilon_of(const Op &op) { return static_cast<float>(op.attributes.epsilon); }

template <class Number>
memory filled(memory::dim count, Number value) {
    const auto type =
        sizeof value == sizeof(float) ? memory::data_type::f32 : memory::data_type::f64;
    memory result({{count}, type, memory::format_tag::x}, engine(engine::kind::cpu, 0));
    std::fill_n(static_cast<Number *>(result.get_data_handle()), count, value);
    return result;
}

}  // namespace

// The CPU pads the rows of its workspace to bytes, so no other engine needs more.
Tensor bnorm::impl::graph::workspace_of(const Op &batchnorm, const Tensor &x) {
    const batch_normalization_forward::primitive_desc desc(
        engine(engine::kind::cpu, 0), prop_kind::forward_training, x.desc(), x.desc(),
        epsilon_of(batchnorm), Flags::fuse_norm_relu, over_all_but_channels(batchnorm, x));
    return {{static_cast<memory::dim>(desc.workspace_desc().get_size())}, bnorm_u8};
}

bnorm_graph_partition::bnorm_graph_partition(const bnorm_graph &graph, const Op &op, engine device)
    : device_(std::move(device)) {
    require(op.is_partition(), "the op is ", op.name, "; only a partition can be compiled");
    if (op.kind == bnorm_graph_batchnorm) compile_batchnorm(graph, op);
    if (op.kind == bnorm_graph_batch_norm_grad) compile_gradient(graph, op);
    if (op.kind == bnorm_graph_layer_norm || op.kind == bnorm_graph_group_norm)
        compile_layer_or_group_norm(graph, op);
}

memory bnorm_graph_partition::upload(const memory &host) const {
    memory copy(host.get_desc(), device_);
    const reorder transfer(host, copy);
    stream queue(device_.get_kind() == engine::kind::cpu ? host.get_engine() : device_);
    transfer.execute(queue, host, copy);
    queue.wait();
    return copy;
}

size_t bnorm_graph_partition::keep(memory memory) {
    operands_.emplace_back().own = std::move(memory);
    return operands_.size() - 1;
}

bnorm_graph_partition::Bindings bnorm_graph_partition::bind(
    const bnorm_graph &graph, const Op &op, std::initializer_list<std::pair<int, Id>> values) {
    Bindings bindings;
    for (const auto &[arg, id] : values) {
        if (id == none) continue;
        size_t index = 0;
        while (index < operands_.size() && operands_[index].id != id) ++index;
        bindings.emplace_back(arg, index);
        if (index < operands_.size()) continue;
        const Value &value = graph.values[id];
        operands_.push_back(
            {id, value.tensor, value.tensor.desc(),
             value.constant ? upload(on_host(value, engine(engine::kind::cpu, 0))) : memory(),
             std::count(op.outputs.begin(), op.outputs.end(), id) != 0});
    }
    return bindings;
}

void bnorm_graph_partition::compile_batchnorm(const bnorm_graph &graph, const Op &op) {
    const Tensor &x = graph.tensor(op.inputs[bn_x]);
    const bool training = !op.attributes.is_test;
    primitive_attr attr = over_all_but_channels(op, x);
    const memory::data_type moving_type = type_of(graph, op.inputs[bn_mean]);
    attr.set_parameter_types(type_of(graph, op.inputs[bn_scale]),
                             training ? memory::data_type::undef : moving_type, moving_type);
    Flags flags =
        scale_and_shift | (training ? Flags::update_running_stats : Flags::use_global_stats);
    if (op.input(bn_residual) != none) flags |= Flags::fuse_norm_add;
    if (op.output(bn_mask) != none) flags |= Flags::fuse_norm_relu;
    attr.set_post_ops(post_ops_for(op.activation));
    const batch_normalization_forward::primitive_desc desc(
        device_, training ? prop_kind::forward_training : prop_kind::forward_inference, x.desc(),
        x.desc(), epsilon_of(op), flags, attr);

    Bindings bindings = bind(
        graph, op,
        {{BNORM_ARG_SRC, op.inputs[bn_x]},
         {BNORM_ARG_SRC_1, op.input(bn_residual)},
         {BNORM_ARG_SCALE, op.inputs[bn_scale]},
         {BNORM_ARG_SHIFT, op.inputs[bn_shift]},
         {BNORM_ARG_DST, op.outputs[bn_y]},
         {BNORM_ARG_MEAN, training ? op.outputs[bn_saved_mean] : op.inputs[bn_mean]},
         {BNORM_ARG_VARIANCE, training ? op.outputs[bn_saved_variance] : op.inputs[bn_variance]},
         {BNORM_ARG_RUNNING_MEAN, op.output(bn_new_mean)},
         {BNORM_ARG_RUNNING_VARIANCE, op.output(bn_new_variance)},
         {BNORM_ARG_WORKSPACE, op.output(bn_mask)}});
    if (training) {
        const memory::desc moving = graph.tensor(op.inputs[bn_mean]).desc();
        const reorder copy({device_, moving, device_, moving});
        for (const auto &[from, to] :
             {std::pair<int, int>{bn_mean, bn_new_mean}, {bn_variance, bn_new_variance}}) {
            steps_.push_back(
                {copy, bind(graph, op,
                            {{BNORM_ARG_FROM, op.inputs[from]}, {BNORM_ARG_TO, op.outputs[to]}})});
        }
        bindings.emplace_back(BNORM_ARG_BATCH_WEIGHT, keep(filled(1, 1 - op.attributes.momentum)));
    }
    steps_.push_back({primitive(desc), std::move(bindings)});
}

// The gradient of a ReLU after a normalization that changes nothing. It goes to the op's first
// output.
void bnorm_graph_partition::compile_relu_gradient(const bnorm_graph &graph, const Op &op) {
    const Tensor &x = graph.tensor(op.inputs[grad_x]);
    primitive_attr attr = over_all_but_channels(op, x);
    attr.set_parameter_types(memory::data_type::f32, memory::data_type::f32);
    attr.set_post_ops(post_ops_for(bnorm_graph_relu));
    const batch_normalization_backward::primitive_desc desc(
        device_, prop_kind::backward_data, x.desc(), x.desc(), x.desc(), epsilon_of(op),
        Flags::use_global_stats | Flags::use_inv_std, {}, attr);
    Bindings bindings = bind(graph, op,
                             {{BNORM_ARG_SRC, op.inputs[grad_relu]},
                              {BNORM_ARG_DIFF_DST, op.inputs[grad_diff_y]},
                              {BNORM_ARG_DIFF_SRC, op.outputs[0]}});
    const memory::dim channels = graph.tensor(op.inputs[grad_scale]).elements();
    bindings.emplace_back(BNORM_ARG_MEAN, keep(upload(filled(channels, 0.0F))));
    bindings.emplace_back(BNORM_ARG_INV_STD, keep(upload(filled(channels, 1.0F))));
    steps_.push_back({primitive(desc), std::move(bindings)});
}

// Given a ReLU's output in place of its mask, it passes the gradient through that first, and then
// works in place.
void bnorm_graph_partition::compile_gradient(const bnorm_graph &graph, const Op &op) {
    const Tensor &x = graph.tensor(op.inputs[grad_x]);
    const Id passed = op.input(grad_relu);
    const bool has_mask = passed != none && graph.tensor(passed).type == bnorm_u8;
    const bool gates_first = passed != none && !has_mask;
    if (gates_first) compile_relu_gradient(graph, op);

    const Flags flags = scale_and_shift | (has_mask ? Flags::fuse_norm_relu : Flags::none);
    primitive_attr attr = over_all_but_channels(op, x);
    attr.set_parameter_types(type_of(graph, op.inputs[grad_scale]),
                             type_of(graph, op.inputs[grad_mean]));
    const batch_normalization_forward::primitive_desc training(
        device_, prop_kind::forward_training, x.desc(), x.desc(), epsilon_of(op), flags, attr);
    const batch_normalization_backward::primitive_desc desc(device_, prop_kind::backward, x.desc(),
                                                            x.desc(), x.desc(), epsilon_of(op),
                                                            flags, training, attr);
    steps_.push_back({primitive(desc), bind(graph, op,
                                            {{BNORM_ARG_DIFF_DST,
                                              gates_first ? op.outputs[0] : op.inputs[grad_diff_y]},
                                             {BNORM_ARG_SRC, op.inputs[grad_x]},
                                             {BNORM_ARG_SCALE, op.inputs[grad_scale]},
                                             {BNORM_ARG_MEAN, op.inputs[grad_mean]},
                                             {BNORM_ARG_VARIANCE, op.inputs[grad_variance]},
                                             {BNORM_ARG_DIFF_SRC, op.outputs[0]},
                                             {BNORM_ARG_DIFF_SCALE, op.outputs[1]},
                                             {BNORM_ARG_DIFF_SHIFT, op.outputs[2]},
                                             {BNORM_ARG_WORKSPACE, has_mask ? passed : none}})});
}

void bnorm_graph_partition::compile_layer_or_group_norm(const bnorm_graph &graph, const Op &op) {
    const memory::desc x = graph.tensor(op.inputs[norm_x]).desc();
    const Id scale = op.inputs[norm_scale];
    const Id shift = op.inputs[norm_shift];
    const Id residual = op.input(norm_residual);
    const Id sum = op.output(norm_sum);
    const memory::data_type type = type_of(graph, std::max(scale, shift));
    const prop_kind pass = prop_kind::forward_inference;
    Flags flags = (scale == none ? Flags::none : Flags::use_scale) |
                  (shift == none ? Flags::none : Flags::use_shift);
    primitive_attr attr = over_all_but_channels(op, graph.tensor(op.inputs[norm_x]));
    if (residual != none)
        attr.set_residual(graph.tensor(residual).desc(), {}, sum == none ? memory::desc() : x);
    attr.set_post_ops(post_ops_for(op.activation));
    primitive norm;
    if (op.kind == bnorm_graph_group_norm) {
        attr.set_parameter_types(type, memory::data_type::undef);
        norm = group_normalization_forward(
            {device_, pass, x, x, op.attributes.groups, epsilon_of(op), flags, attr});
    } else {
        const Dims axes = op.list();
        attr.set_reduced_axes({axes.begin(), axes.end()});
        if (op.attributes.rms) flags |= Flags::rms_norm;
        norm =
            layer_normalization_forward({device_, pass, x, x, type, epsilon_of(op), flags, attr});
    }
    steps_.push_back({norm, bind(graph, op,
                                 {{BNORM_ARG_SRC, op.inputs[norm_x]},
                                  {BNORM_ARG_RESIDUAL, residual},
                                  {BNORM_ARG_SUM, sum},
                                  {BNORM_ARG_SCALE, scale},
                                  {BNORM_ARG_SHIFT, shift},
                                  {BNORM_ARG_DST, op.outputs[norm_y]}})});
}

bnorm_memory_t bnorm_graph_partition::find(const Operand &operand, const bnorm_graph_arg_t *args,
                                           int count) {
    if (operand.own) return operand.own.get();
    const auto *found = std::find_if(
        args, args + count, [&](const auto &arg) { return arg.value == operand.id && arg.memory; });
    require(found != args + count, "value %", operand.id, " is missing; the partition needs it");
    const auto *desc =
        detail::ask<const_bnorm_memory_desc_t>(bnorm_memory_get_memory_desc, found->memory);
    if (bnorm_memory_desc_equal(desc, operand.desc.get()) == 0) {
        fail(bnorm_invalid_arguments, "value %", operand.id, " is ", *desc,
             "; it must be a dense, row-major ", operand.tensor.text());
    }
    return found->memory;
}

// A GPU's handle is no address, so all that it tells is whether two buffers are the same one.
bnorm_graph_partition::Span bnorm_graph_partition::locate(const Operand &operand,
                                                          bnorm_memory_t memory) const {
    const auto kind = detail::ask<bnorm_engine_kind_t>(
        bnorm_engine_get_kind, detail::ask<bnorm_engine_t>(bnorm_memory_get_engine, memory));
    require(static_cast<engine::kind>(kind) == device_.get_kind(), "value %", operand.id,
            " is on another kind of engine; it must be on the partition's");
    const auto handle =
        reinterpret_cast<uintptr_t>(detail::ask<void *>(bnorm_memory_get_data_handle, memory));
    require(handle != 0, "value %", operand.id, " has a null data handle; it needs a buffer");
    if (kind != bnorm_cpu) return {handle, handle + 1};
    const size_t alignment = bnorm_data_type_size(operand.tensor.type);
    require(handle % alignment == 0, "value %", operand.id, " is ", handle % alignment,
            " bytes past a multiple of ", alignment, "; it must be aligned to its elements");
    return {handle, handle + operand.desc.get_size()};
}

// The checks of all operands come first, so that a later step's refusal does not follow a write.
void bnorm_graph_partition::execute(bnorm_stream_t stream, const bnorm_graph_arg_t *args,
                                    int count) const {
    require(count >= 0 && (args != nullptr || count == 0), "nargs is ", count,
            "; it may not be negative, nor args null");
    std::array<bnorm_memory_t, max_operands> memories{};
    std::array<Span, max_operands> spans{};
    for (size_t i = 0; i < operands_.size(); ++i) {
        memories[i] = find(operands_[i], args, count);
        if (operands_[i].own || operands_[i].tensor.elements() == 0) continue;
        spans[i] = locate(operands_[i], memories[i]);
        for (size_t j = 0; j < i; ++j) {
            const bool overlap = spans[i].begin < spans[j].end && spans[j].begin < spans[i].end;
            require(!overlap || !(operands_[i].is_output || operands_[j].is_output), "values %",
                    operands_[j].id, " and %", operands_[i].id,
                    " share memory; an output needs its own");
        }
    }
    for (const Step &step : steps_) {
        std::array<bnorm_exec_arg_t, max_operands> bound{};
        std::transform(step.bindings.begin(), step.bindings.end(), bound.begin(),
                       [&](const auto &binding) {
                           return bnorm_exec_arg_t{binding.first, memories[binding.second]};
                       });
        detail::check(bnorm_primitive_execute(
            step.primitive.get(), stream, static_cast<int>(step.bindings.size()), bound.data()));
    }
}
