// Describes some tensors and an operation on them, asks about it, and runs it.
#include <algorithm>
#include <deque>

#include "common/runtime/argument_ids.hpp"
#include "input.hpp"

namespace fuzz {
namespace {

using Desc = Owned<bnorm_memory_desc>;
using Attr = Owned<bnorm_primitive_attr>;
using PrimitiveDesc = Owned<bnorm_primitive_desc>;

template <class... Args>
Desc make_desc(Args... args) {
    return make(bnorm_memory_desc_destroy, args...);
}

template <class... Args>
PrimitiveDesc make_operation(Args... args) {
    return make(bnorm_primitive_desc_destroy, args...);
}

Desc strided(Input &input, int rank, const Dims &dims, bnorm_data_type_t type) {
    Dims strides{};
    uint64_t inside = 1;
    for (const int axis : input.axes()) {
        if (axis < 0 || axis >= std::min(rank, BNORM_MAX_NDIMS)) continue;
        strides[axis] =
            input.usually(static_cast<bnorm_dim_t>(inside * input.pick({1, 1, 1, 1, 2, 0})));
        inside = std::max<uint64_t>(inside, strides[axis]) * std::max<bnorm_dim_t>(dims[axis], 1);
    }
    return make_desc(bnorm_memory_desc_create_with_strides, rank, input.usually(dims.data()), type,
                     input.usually(strides.data()));
}

Desc tagged(Input &input, int rank, const Dims &dims, bnorm_data_type_t type) {
    const bnorm_format_tag_t tag =
        rank == 2   ? input.pick({bnorm_ab, bnorm_ba})
        : rank == 3 ? input.pick({bnorm_abc, bnorm_acb, bnorm_bac, bnorm_aBc4b, bnorm_aBc8b,
                                  bnorm_aBc16b, bnorm_aBc32b, bnorm_ABc16a16b})
        : rank == 4 ? input.pick({bnorm_nchw, bnorm_nhwc, bnorm_nChw8c, bnorm_nChw16c,
                                  bnorm_format_tag_any})
                    : input.pick({bnorm_ncdhw, bnorm_ndhwc, bnorm_nCdhw16c, bnorm_a});
    return make_desc(bnorm_memory_desc_create_with_tag, rank, input.usually(dims.data()), type,
                     input.usually(tag));
}

Desc in_blocks(Input &input, int rank, const Dims &dims, bnorm_data_type_t type) {
    const Dims sizes{input.usually<bnorm_dim_t>({8, 2, 64}), input.usually<bnorm_dim_t>({1, 4})};
    const Dims axes{input.usually<bnorm_dim_t>({1, 0, 2}), input.usually<bnorm_dim_t>({0, 1})};
    const int count = input.usually({1, 2, 0});
    Dims strides{};
    uint64_t inside = count == 0 ? 1 : sizes[0] * static_cast<uint64_t>(count == 1 ? 1 : sizes[1]);
    for (int axis = std::min(rank, BNORM_MAX_NDIMS) - 1; axis >= 0; --axis) {
        strides[axis] = input.usually(static_cast<bnorm_dim_t>(inside));
        inside *= std::max<bnorm_dim_t>(dims[axis], 1);
    }
    return make_desc(bnorm_memory_desc_create_with_blocks, rank, dims.data(), type,
                     input.usually(strides.data()), count, input.usually(sizes.data()),
                     input.usually(axes.data()), input.usually<bnorm_dim_t>({0, 3}));
}

Desc through_a_blob(Input &input, const Desc &md) {
    std::array<uint8_t, 440> blob{};
    size_t size = input.usually(blob.size());
    succeeded(bnorm_memory_desc_get_blob(blob.data(), &size, md.get()));
    if (input.rarely())
        blob[input.up_to(static_cast<int>(blob.size()) - 1)] =
            static_cast<uint8_t>(input.up_to(255));
    return make_desc(bnorm_memory_desc_create_with_blob, input.usually(blob.data()));
}

Desc describe(Input &input, int rank, const Dims &dims) {
    const auto lay_out = input.pick({tagged, strided, tagged, strided, in_blocks});
    const bnorm_data_type_t type = input.type();
    switch (input.up_to(7)) {
        case 4: return through_a_blob(input, lay_out(input, rank, dims, type));
        case 5: {
            Dims parent = dims;
            Dims offsets{};
            for (size_t i = 0; i < 5; ++i) {
                offsets[i] = input.usually<bnorm_dim_t>({0, 0, 1, 16});
                parent[i] = static_cast<bnorm_dim_t>(static_cast<uint64_t>(dims[i]) + offsets[i] +
                                                     input.up_to(1));
            }
            return make_desc(bnorm_memory_desc_create_submemory,
                             lay_out(input, rank, parent, type).get(), dims.data(),
                             input.usually(offsets.data()));
        }
        case 6:
            return make_desc(bnorm_memory_desc_reshape,
                             lay_out(input, input.up_to(5), input.dims(), type).get(), rank,
                             input.usually(dims.data()));
        case 7:
            return make_desc(bnorm_memory_desc_permute_axes, lay_out(input, rank, dims, type).get(),
                             input.usually(input.axes().data()));
        default: return make_desc(bnorm_memory_desc_clone, lay_out(input, rank, dims, type).get());
    }
}

// Mostly one that broadcasts to `dims`.
Desc operand(Input &input, int rank, Dims dims) {
    for (bnorm_dim_t &size : dims) size = input.ConsumeBool() ? 1 : size;
    return describe(input, rank, dims);
}

bnorm_status_t append_one(Input &input, bnorm_post_ops_t ops, int rank, const Dims &dims) {
    const auto from = [&](bnorm_alg_kind_t first, bnorm_alg_kind_t last) {
        return input.usually(static_cast<bnorm_alg_kind_t>(first + input.up_to(last - first)));
    };
    switch (input.up_to(4)) {
        case 4: return bnorm_post_ops_append_prelu(ops, input.usually({2, 0, 3}));
        case 2:
            return bnorm_post_ops_append_binary_v2(ops, from(bnorm_binary_add, bnorm_binary_select),
                                                   operand(input, rank, dims).get(),
                                                   operand(input, rank, dims).get());
        case 3:
            return bnorm_post_ops_append_sum(ops, input.usually(1.0F), input.usually(0),
                                             input.optional_type());
        default:
            return bnorm_post_ops_append_eltwise(
                ops, from(bnorm_eltwise_relu, bnorm_eltwise_hardswish), input.usually({0.0F, 0.5F}),
                input.usually({6.0F, 0.0F}));
    }
}

void set_post_ops(Input &input, bnorm_primitive_attr_t attr, int rank, const Dims &dims) {
    const auto ops = make(bnorm_post_ops_destroy, bnorm_post_ops_create);
    for (int count = input.rarely() ? input.up_to(40) : input.pick({1, 1, 2, 3}); count > 0;
         --count)
        succeeded(append_one(input, input.usually(ops.get()), rank, dims));
    const int index = input.usually(0);
    succeeded(bnorm_post_ops_get_params_eltwise(ops.get(), index, nullptr, nullptr, nullptr));
    succeeded(bnorm_post_ops_get_params_binary(ops.get(), index, nullptr, nullptr));
    succeeded(bnorm_post_ops_get_params_sum(ops.get(), index, nullptr, nullptr, nullptr));
    succeeded(bnorm_primitive_attr_set_post_ops(
        attr, make(bnorm_post_ops_destroy, bnorm_post_ops_clone, input.usually(ops.get())).get()));
}

bnorm_status_t set_one(Input &input, bnorm_primitive_attr_t attr) {
    switch (input.up_to(10)) {
        case 0:
            return bnorm_primitive_attr_set_reduced_axes(attr, input.usually({1, 2, 3, 0, -1}),
                                                         input.usually(input.axes().data()));
        case 1:
            return bnorm_primitive_attr_set_parameter_types(
                attr, input.optional_type(), input.optional_type(), input.optional_type());
        case 2:
            return bnorm_primitive_attr_set_phase(
                attr, input.usually({bnorm_phase_reduce, bnorm_phase_apply}));
        case 3:
            return bnorm_primitive_attr_set_scratchpad_mode(
                attr, input.usually(bnorm_scratchpad_mode_user));
        case 4:
            return bnorm_primitive_attr_set_variance_mode(attr,
                                                          input.usually(bnorm_variance_one_step));
        case 5: return bnorm_primitive_attr_set_epsilon_f64(attr, input.usually(1e-5));
        case 6:
            return bnorm_primitive_attr_set_fpmath_mode(attr, input.usually(bnorm_fpmath_mode_any));
        case 7: return bnorm_primitive_attr_set_deterministic(attr, input.usually(1));
        case 8:
            return bnorm_primitive_attr_set_zero_points_mask(
                attr, input.usually({BNORM_ARG_SRC, BNORM_ARG_DST}), input.usually({0, 2}));
        default:
            return bnorm_primitive_attr_set_scales(
                attr, input.usually({BNORM_ARG_SRC, BNORM_ARG_DST}), input.usually({0, 0, 1, 3}),
                input.usually(0), input.dims().data(), input.usually({bnorm_f32, bnorm_bf16}));
    }
}

bnorm_status_t set_fusion(Input &input, bnorm_primitive_attr_t attr, int rank, Dims dims) {
    const auto maybe = [&](const Desc &md) { return input.ConsumeBool() ? md : nullptr; };
    switch (input.up_to(3)) {
        case 0:
            return bnorm_primitive_attr_set_residual(attr, operand(input, rank, dims).get(),
                                                     maybe(operand(input, rank, dims)).get(),
                                                     maybe(describe(input, rank, dims)).get());
        case 1: return bnorm_primitive_attr_set_normalized_type(attr, input.type());
        case 2:
            return bnorm_primitive_attr_set_row_scales(attr, input.usually(1), input.usually(2.0F));
        default:
            dims[1] = input.usually<bnorm_dim_t>(1);
            return bnorm_primitive_attr_set_mask(
                attr, strided(input, rank, dims, input.usually(bnorm_u8)).get());
    }
}

Attr attributes(Input &input, int rank, const Dims &dims) {
    const Attr attr = make(bnorm_primitive_attr_destroy, bnorm_primitive_attr_create);
    if (input.up_to(3) >= 2) set_post_ops(input, attr.get(), rank, dims);
    for (int count = input.up_to(3); count > 0; --count)
        succeeded(set_one(input, input.usually(attr.get())));
    for (int count = input.pick({0, 0, 1, 2}); count > 0; --count)
        succeeded(set_fusion(input, input.usually(attr.get()), rank, dims));
    return make(bnorm_primitive_attr_destroy, bnorm_primitive_attr_clone,
                input.usually(attr.get()));
}

PrimitiveDesc operation(Input &input, bnorm_engine_t engine) {
    const int rank = input.usually({2, 3, 4, 4, 5, 1, BNORM_MAX_NDIMS});
    const Dims dims = input.dims();
    const Desc src = describe(input, rank, dims);
    const Desc dst = input.ConsumeBool() ? describe(input, rank, dims) : src;
    const Desc diff = input.ConsumeBool() ? describe(input, rank, dims) : src;
    const Attr attr = attributes(input, rank, dims);
    const float epsilon = input.usually(1e-5F);
    const unsigned flags = input.usually(input.up_to(7) | input.pick({0U, 0U, 8U, 16U, 32U}) |
                                         input.pick({0, 0, 1, 2, 4, 6, 12, 20, 31, 32, 64}) << 16);
    const auto forward = input.usually({bnorm_forward_training, bnorm_forward_inference});
    const auto backward = input.usually({bnorm_backward, bnorm_backward_data});
    const int kind = input.up_to(8);
    if (kind < 2) {
        const PrimitiveDesc hint =
            make_operation(bnorm_batch_normalization_forward_primitive_desc_create, engine, forward,
                           src.get(), dst.get(), epsilon, flags, attr.get());
        return kind == 0 ? hint
                         : make_operation(bnorm_batch_normalization_backward_primitive_desc_create,
                                          engine, backward, diff.get(), dst.get(), src.get(),
                                          epsilon, flags, hint.get(), attr.get());
    }
    const Desc stats = input.up_to(3) == 3 ? describe(input, std::max(rank, 1) - 1, dims) : nullptr;
    const auto groups = input.usually<bnorm_dim_t>({1, dims[1], 2});
    switch (kind) {
        case 2:
            return make_operation(bnorm_layer_normalization_forward_primitive_desc_create_v2,
                                  engine, forward, src.get(), dst.get(), stats.get(),
                                  input.optional_type(), epsilon, flags, attr.get());
        case 3:
            return make_operation(bnorm_layer_normalization_backward_primitive_desc_create_v2,
                                  engine, backward, diff.get(), dst.get(), src.get(), stats.get(),
                                  input.optional_type(), input.optional_type(), epsilon, flags,
                                  nullptr, attr.get());
        case 4:
            return make_operation(bnorm_reorder_primitive_desc_create, src.get(), engine, dst.get(),
                                  input.usually(engine), attr.get());
        case 7:
            return make_operation(bnorm_group_normalization_forward_primitive_desc_create, engine,
                                  forward, src.get(), dst.get(), groups, epsilon, flags,
                                  attr.get());
        case 8:
            return make_operation(bnorm_group_normalization_backward_primitive_desc_create, engine,
                                  backward, diff.get(), dst.get(), src.get(), groups, epsilon,
                                  flags, nullptr, attr.get());
        case 5:
            return make_operation(bnorm_moments_merge_primitive_desc_create, engine, dims[0],
                                  dims[1], attr.get());
        default:
            return make_operation(bnorm_folding_primitive_desc_create, engine, src.get(),
                                  input.optional_type(), input.usually({0, 1}),
                                  input.usually({0, 1}), input.usually<bnorm_dim_t>({1, 2}),
                                  epsilon, flags, attr.get());
    }
}

std::vector<int> all_arguments() {
    std::vector<int> ids;
    for (const auto &[id, name] : bnorm::impl::argument_ids) ids.push_back(id);
    for (const int id : {BNORM_ARG_SRC, BNORM_ARG_DST})
        ids.insert(ids.end(), {BNORM_ARG_ATTR_SCALES | id, BNORM_ARG_ATTR_ZERO_POINTS | id});
    for (int i = 0; i < 3; ++i) {
        const int post_op = BNORM_ARG_ATTR_MULTIPLE_POST_OP(i);
        ids.insert(ids.end(), {post_op | BNORM_ARG_SRC_1, post_op | BNORM_ARG_SRC_2});
    }
    return ids;
}

void ask(Input &input, const_bnorm_primitive_desc_t desc) {
    const auto what = [&] {
        return input.usually(
            static_cast<bnorm_query_t>(input.pick({0, 128, 256}) + input.up_to(20)));
    };
    int64_t result = 0;
    const bnorm_status_t status =
        bnorm_primitive_desc_query(desc, what(), input.usually({0, 1, 2}), input.usually(&result));
    if (status != bnorm_not_required) succeeded(status);
    bnorm_primitive_desc_query_s32(desc, what(), input.usually(0));
    const auto *md = bnorm_primitive_desc_query_md(desc, what(), input.usually({0, 1, 2}));
    succeeded(bnorm_memory_desc_query_v2(md, what(), input.usually(0), input.usually(&result)));
    expect(*bnorm_fmt_tag2str(input.usually(bnorm_a)) != 0, "each value has a name");
}

}  // namespace

void drive_primitive(Input &input, bnorm_engine_t engine, bnorm_stream_t stream) {
    const PrimitiveDesc desc = operation(input, engine);
    for (int skipped = input.up_to(2); skipped > 0; --skipped)
        bnorm_primitive_desc_next_impl(desc.get());
    const auto primitive = make(bnorm_primitive_destroy, bnorm_primitive_create, desc.get());

    std::deque<Buffer> buffers;
    std::vector<bnorm_exec_arg_t> args;
    bool is_too_large = false;
    for (const int id : all_arguments()) {
        const auto *md = bnorm_primitive_desc_query_md(desc.get(), bnorm_query_exec_arg_md, id);
        if (bnorm_memory_desc_equal(
                md, make_desc(bnorm_memory_desc_create_with_strides, 0, nullptr, bnorm_f32, nullptr)
                        .get()))
            continue;
        const Desc other = input.rarely() ? describe(input, input.up_to(4), input.dims()) : nullptr;
        Buffer *host = !buffers.empty() && input.up_to(7) == 7 ? &buffers.front() : nullptr;
        is_too_large |=
            buffers.emplace_back(input, other ? other.get() : md, engine, host).is_too_large();
        const Buffer &given = input.rarely()
                                  ? buffers[input.up_to(static_cast<int>(buffers.size()) - 1)]
                                  : buffers.back();
        args.push_back({input.usually(id), input.usually(given.memory())});
    }
    const int count = input.rarely() ? -1 : static_cast<int>(args.size());
    if (!is_too_large && !succeeded(bnorm_primitive_execute(primitive.get(), stream, count,
                                                            input.usually(args.data())))) {
        for (const Buffer &buffer : buffers)
            expect(buffer.is_unchanged(), "a refusal writes nothing");
    }
    ask(input, desc.get());
}

}  // namespace fuzz
