// What a library answers about descriptors and requests.
#include <cmath>
#include <functional>

#include "with_bnorm.hpp"

namespace peers {
namespace {

using Numbers = std::vector<long long>;

Numbers status_of(const std::function<void()> &attempt) {
    try {
        attempt();
        return {bnorm_success};
    } catch (const error &failure) {
        return {failure.status};
    }
}

Numbers facts_of(const memory::desc &md) {
    Numbers facts = {md.get_ndims(), static_cast<long long>(md.get_size()),
                     md.get_submemory_offset(), static_cast<int>(md.get_data_type()),
                     static_cast<int>(md.get_format_kind())};
    for (const memory::dims &list : {md.get_dims(), md.get_padded_dims(), md.get_strides(),
                                     md.get_inner_blks(), md.get_inner_idxs()}) {
        facts.insert(facts.end(), list.begin(), list.end());
    }
    return facts;
}

Numbers letters_of(const std::string &text) { return {text.begin(), text.end()}; }

void ask_about_memory(Answers &answers) {
    const auto ask = [&](const std::string &question, const std::function<memory::desc()> &make) {
        answers[question] = status_of([&] { answers[question + " facts"] = facts_of(make()); });
    };
    for (const tag layout : {tag::any, tag::undef, tag::nchw, tag::nhwc, tag::chwn, tag::nChw4c,
                             tag::nChw8c, tag::nChw16c, tag::nChw32c, tag::NChw16n16c, tag::ncw}) {
        const std::string name = bnorm_fmt_tag2str(memory::convert_to_c(layout));
        ask(name, [&] { return memory::desc({3, 35, 2, 5}, type::bf16, layout); });
        ask(name + " empty", [&] { return memory::desc({3, 0, 2, 5}, type::f32, layout); });
    }
    const memory::desc plain({4, 8, 3, 3}, type::f32, tag::nchw);
    const memory::desc blocked({2, 35, 3, 3}, type::f32, tag::nChw16c);
    ask("negative size", [] { return memory::desc({2, -1}, type::f32, tag::nc); });
    ask("undefined type", [] { return memory::desc({2, 1}, type::undef, tag::nc); });
    ask("runtime size", [] {
        return memory::desc({5, BNORM_RUNTIME_DIM_VAL}, type::f32, tag::nc);
    });
    ask("gaps", [] { return memory::desc({2, 3}, type::f32, {10, 2}); });
    ask("repeats", [] { return memory::desc({2, 3}, type::f32, {0, 1}); });
    ask("overlapping strides", [] { return memory::desc({2, 3}, type::f32, {5, 2}); });
    ask("slice", [&] { return plain.submemory_desc({2, 3, 3, 2}, {1, 4, 0, 1}); });
    ask("slice out of range", [&] { return plain.submemory_desc({4, 3, 3, 2}, {1, 4, 0, 1}); });
    ask("slice of blocks", [&] { return blocked.submemory_desc({2, 19, 3, 3}, {0, 16, 0, 0}); });
    ask("slice inside a block", [&] {
        return blocked.submemory_desc({2, 16, 3, 3}, {0, 8, 0, 0});
    });
    ask("reshape", [&] { return blocked.reshape({2, 35, 9}); });
    ask("reshape across blocks", [&] { return blocked.reshape({70, 9}); });
    ask("permute", [&] { return blocked.permute_axes({1, 0, 3, 2}); });
    answers["memory of any"] = status_of([] { memory({{2, 3}, type::f32, tag::any}, cpu()); });
    answers["second engine"] = status_of([] { engine(engine::kind::cpu, 1); });
}

void ask_about_creation(Answers &answers) {
    const memory::dims dims{2, 16, 3, 3};
    const memory::desc data(dims, type::f32, tag::nhwc);
    const memory::desc any(dims, type::f32, tag::any);
    const auto forward = [&](const char *question, prop_kind pass, const memory::desc &src,
                             const memory::desc &dst, flag flags, const primitive_attr &attr = {}) {
        answers[question] =
            status_of([&] { forward_desc(cpu(), pass, src, dst, 1e-5F, flags, attr); });
    };
    const auto of_data = [&](const char *question, const memory::desc &md) {
        forward(question, prop_kind::forward, md, md, flag::none);
    };
    const auto inference = prop_kind::forward_inference;
    primitive_attr scaled;
    scaled.set_scales_mask(BNORM_ARG_SRC, 0);
    primitive_attr harmless;
    harmless.set_deterministic(true);
    harmless.set_fpmath_mode(fpmath_mode::bf16);
    harmless.set_scratchpad_mode(scratchpad_mode::user);

    of_data("src any", any);
    of_data("rank 1", {{16}, type::f32, tag::x});
    of_data("u8", {dims, type::u8, tag::nhwc});
    of_data("s32", {dims, type::s32, tag::nhwc});
    of_data("s8 without statistics", {dims, type::s8, tag::nhwc});
    of_data("runtime batch", {{BNORM_RUNTIME_DIM_VAL, 16}, type::f32, tag::nc});
    of_data("no elements", {{0, 16}, type::f32, tag::nc});
    forward("wrong direction", prop_kind::backward, data, data, flag::none);
    forward("rms_norm", inference, data, data, flag::rms_norm);
    forward("unknown flag", inference, data, data, static_cast<flag>(0x100));
    forward("dst any", inference, data, any, flag::none);
    forward("other rank", inference, data, {{2, 16, 9}, type::f32, tag::nwc}, flag::none);
    forward("other size", inference, data, {{2, 16, 3, 4}, type::f32, tag::nhwc}, flag::none);
    forward("leaky inference", inference, data, data, flag::none,
            with_post_op(algorithm::eltwise_relu, 0.1F));
    forward("s8", inference, {dims, type::s8, tag::nhwc}, {dims, type::s8, tag::nhwc},
            flag::use_global_stats);
    forward("scales", inference, data, data, flag::none, scaled);
    forward("harmless attributes", inference, data, data, flag::none, harmless);

    const forward_desc plain_hint(cpu(), prop_kind::forward, data, data, 1e-5F, flag::none);
    const auto backward = [&](const char *question, prop_kind pass, flag flags) {
        answers[question] = status_of(
            [&] { backward_desc(cpu(), pass, any, any, data, 1e-5F, flags, plain_hint); });
    };
    backward("backward", prop_kind::backward, flag::use_scale);
    backward("backward_data with scale", prop_kind::backward_data, flag::use_scale);
    backward("backward the wrong way", prop_kind::forward, flag::none);
    backward("hint without workspace", prop_kind::backward, flag::fuse_norm_relu);

    bnorm_primitive_desc_t handle = nullptr;
    const auto create = bnorm_batch_normalization_forward_primitive_desc_create;
    answers["null result"] = {
        create(nullptr, cpu().get(), bnorm_forward, data.get(), data.get(), 0, 0, nullptr)};
    answers["null src"] = {
        create(&handle, cpu().get(), bnorm_forward, nullptr, data.get(), 0, 0, nullptr)};
}

// The workspace is opaque, so only its presence must agree.
void ask_about(const primitive_desc &desc, const std::string &name, Answers &answers) {
    const auto facts = [](const memory::desc &md) {
        return md.get_data_type() == type::u8 ? Numbers{1} : facts_of(md);
    };
    for (const int id : argument_ids) {
        answers[name + " argument " + std::to_string(id)] =
            facts(desc.query_md(query::exec_arg_md, id));
    }
    answers[name + " src"] = facts(desc.src_desc());
    answers[name + " dst"] = facts(desc.dst_desc());
    answers[name + " diff_src"] = facts(desc.diff_src_desc());
    answers[name + " diff_dst"] = facts(desc.diff_dst_desc());
    answers[name + " workspace"] = facts(desc.workspace_desc());
    for (const int index : {1, 2}) {
        answers[name + " input statistic " + std::to_string(index)] = facts(desc.src_desc(index));
        answers[name + " output statistic " + std::to_string(index)] = facts(desc.dst_desc(index));
    }
    if ((desc.get_flags() & (bnorm_use_scale | bnorm_use_shift)) != 0) {
        answers[name + " weights"] = facts(desc.weights_desc());
        answers[name + " diff_weights"] = facts(desc.diff_weights_desc());
    }
    int unused = 0;
    answers[name] = {static_cast<int>(desc.get_kind()),
                     static_cast<int>(desc.get_prop_kind()),
                     desc.get_flags(),
                     std::lround(desc.get_epsilon() * 1000),
                     bnorm_primitive_desc_query_s32(desc.get(), bnorm_query_num_of_inputs_s32, 0),
                     bnorm_primitive_desc_query_s32(desc.get(), bnorm_query_num_of_outputs_s32, 0),
                     bnorm_primitive_desc_query(desc.get(), bnorm_query_ndims_s32, 0, &unused)};
}

void ask_about_descriptors(Answers &answers) {
    const memory::desc data({2, 16, 3, 3}, type::f32, tag::nhwc);
    const memory::desc any({2, 16, 3, 3}, type::f32, tag::any);
    for (unsigned bits = 0; bits < 16; ++bits) {
        const auto flags = static_cast<flag>(bits);
        const std::string name = "flags " + std::to_string(bits);
        const forward_desc training(cpu(), prop_kind::forward_training, data, any, 0.125F, flags);
        ask_about(training, name + " training", answers);
        ask_about(forward_desc(cpu(), prop_kind::forward_inference, data, any, 0.125F, flags),
                  name + " inference", answers);
        ask_about(
            backward_desc(cpu(), prop_kind::backward, any, any, data, 0.125F, flags, training),
            name + " backward", answers);
    }

    forward_desc desc(cpu(), prop_kind::forward_inference, data, data, 0.125F, flag::none);
    answers["a clone's next_impl"] = {
        bnorm_primitive_desc_next_impl(forward_desc(desc.get()).get())};
    while (desc.next_impl()) continue;
    answers["last next_impl"] = {bnorm_primitive_desc_next_impl(desc.get())};

    const batch_normalization_forward ready(desc);
    const memory tensor(data, cpu());
    const stream queue(cpu());
    const bnorm_exec_arg_t twice[] = {{BNORM_ARG_SRC, tensor.get()},
                                      {BNORM_ARG_SRC, tensor.get()},
                                      {BNORM_ARG_DST, tensor.get()}};
    answers["argument twice"] = {bnorm_primitive_execute(ready.get(), queue.get(), 3, twice)};
    answers["argument missing"] = {bnorm_primitive_execute(ready.get(), queue.get(), 1, twice)};
    answers["null stream"] = {bnorm_primitive_execute(ready.get(), nullptr, 2, twice + 1)};
    answers["other engine's stream"] = {bnorm_primitive_execute(
        ready.get(), stream(engine(engine::kind::cpu, 0)).get(), 2, twice + 1)};
}

void ask_about_layer_norm(Answers &answers) {
    const memory::dims dims{5, 3, 16};
    const memory::desc any(dims, type::f32, tag::any);
    for (const tag layout : {tag::tnc, tag::ntc}) {
        const memory::desc data(dims, type::f32, layout);
        for (const unsigned bits : {0, 1, 2, 3, 4, 5, 6, 7, 0x22, 0x23}) {
            const auto flags = static_cast<flag>(bits);
            const std::string name = "layer " + std::to_string(static_cast<int>(layout)) +
                                     ", flags " + std::to_string(bits);
            const layer_forward_desc training(cpu(), prop_kind::forward_training, data, any, 0.125F,
                                              flags);
            ask_about(training, name + " training", answers);
            ask_about(layer_forward_desc(cpu(), prop_kind::forward_inference, data, any, type::f32,
                                         0.125F, flags),
                      name + " inference", answers);
            ask_about(layer_backward_desc(cpu(), prop_kind::backward, data, data, data,
                                          training.variance_desc(), 0.125F, flags, training),
                      name + " backward", answers);
        }
    }
    const auto refuse = [&](const char *question, const memory::desc &md, flag flags) {
        answers[question] = status_of(
            [&] { layer_forward_desc(cpu(), prop_kind::forward, md, md, 0.125F, flags); });
    };
    refuse("layer with ReLU", {dims, type::f32, tag::tnc}, flag::fuse_norm_relu);
    refuse("layer of rank 1", {{16}, type::f32, tag::x}, flag::none);
    refuse("layer of any", any, flag::none);
}

void ask_about_group_norm(Answers &answers) {
    const memory::dims dims{2, 12, 5};
    const memory::desc data(dims, type::f32, tag::nwc);
    const memory::desc any(dims, type::f32, tag::any);
    for (unsigned bits = 0; bits < 8; ++bits) {
        const auto flags = static_cast<flag>(bits);
        const std::string name = "group flags " + std::to_string(bits);
        const group_forward_desc training(cpu(), prop_kind::forward_training, data, any, 3, 0.125F,
                                          flags);
        ask_about(training, name + " training", answers);
        ask_about(
            group_forward_desc(cpu(), prop_kind::forward_inference, data, any, 3, 0.125F, flags),
            name + " inference", answers);
        ask_about(group_backward_desc(cpu(), prop_kind::backward, any, any, data, 3, 0.125F, flags,
                                      training),
                  name + " backward", answers);
        answers[name] = {training.get_group_size()};
    }
    const auto refuse = [&](const char *question, memory::dim groups, flag flags,
                            const primitive_attr &attr = {}) {
        answers[question] = status_of([&] {
            group_forward_desc(cpu(), prop_kind::forward, data, data, groups, 0.125F, flags, attr);
        });
    };
    refuse("no groups", 0, flag::none);
    refuse("uneven groups", 5, flag::none);
    refuse("groups with RMS", 3, flag::rms_norm);
    for (const bool sums : {false, true}) {
        post_ops ops;
        sums ? ops.append_sum()
             : ops.append_binary(algorithm::binary_add, {{12}, type::f32, tag::x});
        primitive_attr attr;
        attr.set_post_ops(ops);
        refuse(sums ? "groups with a sum" : "an operand of another rank", 3, flag::none, attr);
    }
}

void ask_about_attributes(Answers &answers) {
    const memory::desc from({2, 16}, type::f32, tag::nc);
    const memory::desc to({2, 16}, type::s8, tag::nc);
    const auto ask = [&](const std::string &question,
                         const std::function<void(primitive_attr &)> &set) {
        primitive_attr attr;
        answers["setting " + question] = status_of([&] { set(attr); });
        answers["reorder with " + question] =
            status_of([&] { reorder::primitive_desc(cpu(), from, cpu(), to, attr); });
    };
    for (int mode = 0; mode <= 6; ++mode) {
        ask("accumulation " + std::to_string(mode), [&](primitive_attr &attr) {
            attr.set_accumulation_mode(static_cast<accumulation_mode>(mode));
        });
    }
    for (const int arg :
         {BNORM_ARG_SRC, BNORM_ARG_DST, BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_WEIGHTS}) {
        for (const rounding_mode mode : {rounding_mode::environment, rounding_mode::stochastic}) {
            ask(bnorm_rounding_mode2str(convert_to_c(mode)) + std::to_string(arg),
                [&](primitive_attr &attr) { attr.set_rounding_mode(arg, mode); });
        }
    }
    for (const fpmath_mode mode : {fpmath_mode::strict, fpmath_mode::bf16}) {
        ask(bnorm_fpmath_mode2str(convert_to_c(mode)),
            [&](primitive_attr &attr) { attr.set_fpmath_mode(mode, true); });
    }
    for (const type own : {type::f32, type::bf16, type::f16, type::f64, type::s8, type::undef}) {
        ask(std::string("scales in ") + bnorm_dt2str(memory::convert_to_c(own)),
            [&](primitive_attr &attr) { attr.set_scales(BNORM_ARG_SRC, 0, {}, own); });
    }
    ask("one group size", [](primitive_attr &attr) { attr.set_scales(BNORM_ARG_SRC, 3, {2}); });
    ask("zero points", [](primitive_attr &attr) { attr.set_zero_points(BNORM_ARG_DST, 0, {}); });
    ask("prelu", [](primitive_attr &attr) {
        post_ops ops;
        ops.append_prelu(2);
        attr.set_post_ops(ops);
    });
    const memory::desc late({BNORM_RUNTIME_DIM_VAL, 16}, type::f32, tag::nc);
    answers["runtime reorder"] =
        status_of([&] { reorder::primitive_desc(cpu(), late, cpu(), late); });
    answers["half a runtime reorder"] =
        status_of([&] { reorder::primitive_desc(cpu(), late, cpu(), to); });
    answers["settings"] = {get_primitive_cache_capacity(),
                           bnorm_set_primitive_cache_capacity(-1),
                           bnorm_set_jit_dump(0),
                           bnorm_set_jit_profiling_flags(64),
                           bnorm_get_cpu_isa_hints(),
                           version()->major,
                           version()->minor};
}

}  // namespace

Answers bnorm_answers() {
    Answers answers;
    ask_about_memory(answers);
    ask_about_creation(answers);
    ask_about_descriptors(answers);
    ask_about_layer_norm(answers);
    ask_about_group_norm(answers);
    ask_about_attributes(answers);
    answers["names"] = letters_of(
        std::string(bnorm_status2str(bnorm_last_impl_reached)) + bnorm_dt2str(bnorm_bf16) +
        bnorm_prop_kind2str(bnorm_forward) + bnorm_prim_kind2str(bnorm_batch_normalization) +
        bnorm_alg_kind2str(bnorm_eltwise_relu) + bnorm_engine_kind2str(bnorm_any_engine) +
        bnorm_cpu_isa2str(bnorm_cpu_isa_avx2) + bnorm_fmt_kind2str(bnorm_blocked) +
        bnorm_scratchpad_mode2str(bnorm_scratchpad_mode_user) +
        bnorm_accumulation_mode2str(bnorm_accumulation_mode_relaxed) +
        bnorm_cpu_isa_hints2str(bnorm_cpu_isa_prefer_ymm) +
        bnorm_quantization_mode2str(bnorm_quantization_mode_static_sazp) +
        bnorm_prim_kind2str(bnorm_prelu) + bnorm_runtime2str(BNORM_RUNTIME_OMP));
    return answers;
}

}  // namespace peers
