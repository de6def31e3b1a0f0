// What a library computes.
#include <cmath>

#include "with_bnorm.hpp"

namespace peers {
namespace {

using Args = std::unordered_map<int, memory>;

// Moves values between a tensor and f32 in logical order.
void copy(std::vector<float> &values, const memory &tensor, bool into_tensor) {
    const memory::desc plain_desc(tensor.get_desc().get_dims(), type::f32, memory::dims());
    values.resize(plain_desc.get_size() / sizeof(float));
    const memory plain(plain_desc, cpu(), values.data());
    memory from = into_tensor ? plain : tensor;
    memory to = into_tensor ? tensor : plain;
    stream queue(cpu());
    reorder(from, to).execute(queue, from, to);
    queue.wait();
}

void fill(Args &args, int id, const memory::desc &md) {
    const bool is_positive = id == BNORM_ARG_VARIANCE || id >= BNORM_ARG_ATTR_SCALES;
    args[id] = memory(md, cpu());
    std::vector<float> values(md.get_size());
    for (size_t i = 0; i < values.size(); ++i)
        values[i] = (is_positive ? 2.0F : 0.25F) + std::sin(static_cast<float>(i * i % 1009 + id));
    copy(values, args[id], true);
}

void execute(const primitive_desc &desc, Args &args) {
    for (const int id : argument_ids) {
        const memory::desc md = desc.query_md(query::exec_arg_md, id);
        if (!md.is_zero() && args.count(id) == 0) fill(args, id, md);
    }
    stream queue(cpu());
    primitive(desc).execute(queue, args);
    queue.wait();
}

constexpr bool allow_empty = true;

void record(const Args &args, const std::string &name, Results &results) {
    for (const auto &[id, tensor] : args) {
        if (id != BNORM_ARG_WORKSPACE)
            copy(results[name + ", argument " + std::to_string(id)], tensor, false);
    }
}

// oneDNN's RMS gradient is not the analytic one, so only the forward pass of that is compared.
void compute_layer(const memory::desc &data, flag flags, const std::string &name,
                   Results &results) {
    const layer_forward_desc training(cpu(), prop_kind::forward_training, data, data, 0.1F, flags,
                                      primitive_attr(), allow_empty);
    if (!training) return;
    Args args;
    execute(training, args);
    if ((flags & flag::rms_norm) == flag::none) {
        execute(layer_backward_desc(cpu(), prop_kind::backward, data, data, data, 0.1F, flags,
                                    training),
                args);
    }
    record(args, name, results);
}

void compute_s8(tag layout, Results &results) {
    const memory::desc data({2, 32, 5, 5}, type::s8, layout);
    Args args;
    execute(forward_desc(cpu(), prop_kind::forward_inference, data, data, 1e-3F,
                         static_cast<flag>(0xf)),
            args);
    record(args, "s8 " + std::to_string(static_cast<int>(layout)), results);
}

void compute(const memory::desc &data, flag flags, const std::string &name, Results &results) {
    const bool leaky = (flags & flag::fuse_norm_relu) == flag::none;
    const forward_desc inference(
        cpu(), prop_kind::forward_inference, data, data, 1e-3F, flags,
        leaky ? with_post_op(algorithm::eltwise_relu, 0.1F) : primitive_attr(), allow_empty);
    const forward_desc training(cpu(), prop_kind::forward_training, data, data, 1e-3F, flags,
                                primitive_attr(), allow_empty);
    if (!inference || !training) return;
    Args args;
    execute(inference, args);
    record(args, name + " inference", results);
    execute(training, args);
    execute(backward_desc(cpu(), prop_kind::backward, data, data, data, 1e-3F, flags, training),
            args);
    record(args, name + " training", results);
}

// At rank 2, oneDNN 3.13 corrupts the heap.
void compute_groups(const memory::desc &data, flag flags, const std::string &name,
                    Results &results) {
    if (data.get_ndims() == 2) return;
    const memory::dim channels = data.get_dims()[1];
    for (const memory::dim groups : {memory::dim{1}, channels % 4 == 0 ? 4 : channels}) {
        const group_forward_desc training(cpu(), prop_kind::forward_training, data, data, groups,
                                          0.1F, flags, primitive_attr(), allow_empty);
        if (!training) return;
        Args args;
        execute(training, args);
        execute(group_backward_desc(cpu(), prop_kind::backward, data, data, data, groups, 0.1F,
                                    flags, training),
                args);
        record(args, name + " in groups, " + std::to_string(groups), results);
    }
}

// `operand` is that of the last post-op, if that has one.
void compute_with(const std::string &name, const post_ops &ops, type src, type dst,
                  const memory::desc &operand, Results &results) {
    const memory::dims dims{3, 8, 20};
    const auto flags = flag::use_scale | flag::use_shift;
    const auto pass = prop_kind::forward_inference;
    primitive_attr attr;
    attr.set_post_ops(ops);
    Args given;
    for (const auto &[argument, own] :
         {std::pair(BNORM_ARG_SRC, src), std::pair(BNORM_ARG_DST, dst)}) {
        if (own == type::f32) continue;
        attr.set_scales_mask(argument, 0);
        fill(given, BNORM_ARG_ATTR_SCALES | argument, {{1}, type::f32, tag::x});
    }
    if (!operand.is_zero())
        fill(given, BNORM_ARG_ATTR_MULTIPLE_POST_OP(ops.len() - 1) | BNORM_ARG_SRC_1, operand);
    const memory::desc from(dims, src, tag::abc);
    const memory::desc to(dims, dst, tag::abc);
    Args args = given;
    execute(layer_forward_desc(cpu(), pass, from, to, 0.1F, flags, attr), args);
    record(args, "f32 layer with " + name, results);
    execute(group_forward_desc(cpu(), pass, from, to, 2, 0.1F, flags, attr), given);
    record(given, "f32 groups with " + name, results);
}

void compute_post_ops(Results &results) {
    for (int value = bnorm_eltwise_relu; value <= bnorm_eltwise_hardswish; ++value) {
        // These come first for the functions that only take positive numbers.
        post_ops ops;
        if (value == bnorm_eltwise_sqrt || value == bnorm_eltwise_log) {
            ops.append_eltwise(algorithm::eltwise_square, 0, 0);
            ops.append_eltwise(algorithm::eltwise_linear, 1, 0.5F);
        }
        ops.append_eltwise(static_cast<algorithm>(value), 0.25F, 2);
        compute_with(std::to_string(value), ops, type::f32, type::f32, {}, results);
    }
    for (int value = bnorm_binary_add; value <= bnorm_binary_ne; ++value) {
        for (const memory::dims &dims : {memory::dims{3, 1, 20}, {1, 8, 1}, {3, 8, 20}}) {
            const memory::desc operand(dims, type::f32, tag::abc);
            post_ops ops;
            ops.append_eltwise(algorithm::eltwise_swish, 1, 0);
            ops.append_binary(static_cast<algorithm>(value), operand);
            compute_with(std::to_string(value) + " of " + std::to_string(operand.get_size()), ops,
                         type::f32, type::f32, operand, results);
        }
    }
    post_ops widen;
    widen.append_eltwise(algorithm::eltwise_linear, 20, 3);
    compute_with("s8 dst", widen, type::f32, type::s8, {}, results);
    compute_with("u8 dst", widen, type::f32, type::u8, {}, results);
    compute_with("s8 src", widen, type::s8, type::f32, {}, results);
}

void compute_reorder(Results &results) {
    const memory::desc from({4, 6, 5}, type::s8, tag::abc);
    const memory::desc to({4, 6, 5}, type::u8, tag::acb);
    post_ops ops;
    ops.append_sum(0.75F);
    primitive_attr attr;
    attr.set_post_ops(ops);
    Args args;
    for (const int argument : {BNORM_ARG_SRC, BNORM_ARG_DST}) {
        const bool is_src = argument == BNORM_ARG_SRC;
        attr.set_scales_mask(argument, is_src ? 2 : 0);
        attr.set_zero_points_mask(argument, 0);
        fill(args, argument, is_src ? from : to);
        fill(args, BNORM_ARG_ATTR_SCALES | argument, {{is_src ? 6 : 1}, type::f32, tag::x});
        fill(args, BNORM_ARG_ATTR_ZERO_POINTS | argument, {{1}, type::s32, tag::x});
    }
    stream queue(cpu());
    reorder({cpu(), from, cpu(), to, attr}).execute(queue, args);
    queue.wait();
    record(args, "f32 reorder", results);
}

}  // namespace

Results bnorm_results() {
    const std::pair<memory::dims, tag> layouts[] = {{{9, 20}, tag::nc},
                                                    {{3, 5, 17}, tag::ncw},
                                                    {{2, 32, 5, 5}, tag::nchw},
                                                    {{2, 32, 5, 5}, tag::nhwc},
                                                    {{2, 35, 5, 3}, tag::nhwc},
                                                    {{2, 19, 4, 3}, tag::nChw8c},
                                                    {{2, 19, 4, 3}, tag::nChw16c},
                                                    {{2, 8, 2, 3, 4}, tag::ndhwc}};
    Results results;
    for (const type element : {type::f32, type::bf16, type::f16}) {
        for (const auto &[dims, layout] : layouts) {
            for (unsigned bits = 0; bits < 16; ++bits) {
                const std::string name = std::string(bnorm_dt2str(memory::convert_to_c(element))) +
                                         " " + bnorm_fmt_tag2str(memory::convert_to_c(layout)) +
                                         ", C " + std::to_string(dims[1]) + ", flags " +
                                         std::to_string(bits);
                compute({dims, element, layout}, static_cast<flag>(bits), name, results);
                if (bits < 8)
                    compute_groups({dims, element, layout}, static_cast<flag>(bits), name, results);
                const unsigned layer_bits = bits < 8 ? bits : bits - 8 + bnorm_rms_norm;
                compute_layer({dims, element, layout}, static_cast<flag>(layer_bits),
                              name + " layer", results);
            }
        }
    }
    for (const tag layout : {tag::nchw, tag::nhwc}) compute_s8(layout, results);
    compute_post_ops(results);
    compute_reorder(results);
    return results;
}

}  // namespace peers
