// Creating primitive descriptors: what is refused, and what they answer.
#include <cmath>
#include <thread>

#include "support/problem.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

const Dims dims{2, 8, 3, 3};

Problem training(const Desc &data = {dims, Type::f32, Tag::nhwc}) {
    Problem problem(data);
    problem.pass = Pass::forward_training;
    return problem;
}

// An attempt to create the descriptors of a good problem after `spoil` has changed it.
template <class Spoil>
auto after(const Spoil &spoil) {
    return [=] {
        Problem problem = training();
        spoil(problem);
        problem.implementations();
    };
}

auto with_attributes(Pass pass,
                     const std::function<void(bnorm::primitive_attr &, bnorm::post_ops &)> &set) {
    return [=] {
        bnorm::primitive_attr attr;
        bnorm::post_ops ops;
        set(attr, ops);
        attr.set_post_ops(ops);
        const Desc data = training().src;
        if (pass == Pass::backward) {
            BackwardDesc(engine(), pass, data, data, data, 0, Flags::none, ForwardDesc(), attr);
        } else {
            ForwardDesc(engine(), pass, data, data, 0, Flags::none, attr);
        }
    };
}

}  // namespace

TEST_CASE("A wrong batch normalization is invalid, and the message says why") {
    check_invalid(after([](Problem &p) { p.pass = Pass::backward_weights; }),
                  {"prop_kind is backward_weights", "forward_training"});
    check_invalid(after([](Problem &p) { p.flags = Flags::rms_norm | Flags::use_scale; }),
                  {"flags is 34", "32"});
    check_invalid(after([](Problem &p) { p.epsilon = -1e-5F; }), {"epsilon is -1e-05", "positive"});
    check_invalid(after([](Problem &p) { p.epsilon = NAN; }), {"epsilon is nan"});
    check_invalid(after([](Problem &p) {
                      p.src = {dims, Type::f32, Tag::any};
                  }),
                  {"src_desc", "any"});
    check_invalid(after([](Problem &p) { p.src = Desc(); }), {"src_desc", "zero descriptor"});
    check_invalid(after([](Problem &p) {
                      p = training({{8}, Type::f32, Tag::x});
                  }),
                  {"src_desc", "rank 2"});
    check_invalid(after([](Problem &p) {
                      p.dst = {{2, 8, 9}, Type::f32, Tag::ncw};
                  }),
                  {"dst_desc", "2x8x9", "2x8x3x3"});
    check_invalid(after([](Problem &p) {
                      p.dst = {dims, Type::f32, Dims{0, 9, 3, 1}};
                  }),
                  {"dst_desc", "stride of 0"});
    check_invalid(after([](Problem &p) {
                      p.pass = Pass::backward;
                      p.diff_dst = {{2, 8, 3, 4}, Type::f32, Tag::nchw};
                  }),
                  {"diff_dst_desc", "2x8x3x4"});
}

TEST_CASE("What batch normalization does not offer is unimplemented") {
    using bnorm::algorithm;
    check_unimplemented(after([](Problem &p) {
                            p = training({dims, Type::u8, Tag::nhwc});
                        }),
                        {"src_desc has type u8"});
    check_unimplemented(after([](Problem &p) {
                            p = training({{BNORM_RUNTIME_DIM_VAL, 8}, Type::f32, Tag::nc});
                        }),
                        {"?x8", "runtime"});
    check_unimplemented(after([](Problem &p) {
                            p.dst = {dims, Type::f32, Dims{BNORM_RUNTIME_DIM_VAL, 9, 3, 1}};
                        }),
                        {"dst_desc", "runtime"});

    const auto relu = [](auto & /*attr*/, auto &ops) {
        ops.append_eltwise(algorithm::eltwise_relu, 0, 0);
    };
    check_unimplemented(with_attributes(Pass::backward,
                                        [&](auto &attr, auto &ops) {
                                            relu(attr, ops);
                                            relu(attr, ops);
                                        }),
                        {"2 post-ops"});
    check_unimplemented(with_attributes(Pass::backward,
                                        [](auto & /*attr*/, auto &ops) {
                                            ops.append_eltwise(algorithm::eltwise_tanh, 0, 0);
                                        }),
                        {"eltwise_tanh"});
    check_unimplemented(with_attributes(Pass::forward_inference,
                                        [](auto & /*attr*/, auto &ops) { ops.append_sum(); }),
                        {"sum"});
    check_unimplemented(
        with_attributes(Pass::forward_inference,
                        [](auto &attr, auto & /*ops*/) { attr.set_scales_mask(BNORM_ARG_SRC, 0); }),
        {"scales"});
}

TEST_CASE("A fused ReLU's backward pass needs the right hint") {
    Problem problem(training().src);
    CHECK(problem.backward_desc(ForwardDesc()));
    const ForwardDesc without_mask = problem.forward_desc().get();
    problem.flags = Flags::fuse_norm_relu;
    Problem other({{2, 8, 9}, Type::f32, Tag::ncw});
    other.flags = Flags::fuse_norm_relu;

    CHECK(problem.backward_desc(problem.forward_desc()).workspace_desc() ==
          problem.forward_desc().workspace_desc());
    check_unimplemented([&] { problem.backward_desc(ForwardDesc()); }, {"hint_fwd_pd is null"});
    check_unimplemented([&] { problem.backward_desc(without_mask); },
                        {"hint_fwd_pd", "without a workspace"});
    check_unimplemented([&] { problem.backward_desc(other.forward_desc()); },
                        {"hint_fwd_pd", "2x8x9"});
}

TEST_CASE("The workspace is about one bit an element, and inference has none") {
    const Dims sizes =
        GENERATE(Dims{2, 16, 8, 8}, Dims{1, 48, 7, 7}, Dims{32, 16, 7, 7}, Dims{3, 16, 1, 1});
    Problem problem = training(describe(
        sizes, Type::f32, GENERATE(Layout::plain, Layout::channels_last, Layout::blocked16)));
    problem.flags = Flags::fuse_norm_relu;
    const auto bits = static_cast<int64_t>(8 * problem.forward_desc().workspace_desc().get_size());
    CHECK(bits >= count_of(sizes));
    // Rows are padded to bytes on the CPU, and the whole to a word on a GPU.
    CHECK(bits <= count_of(sizes) * 8 / 7 + 31);
    problem.pass = Pass::forward_inference;
    CHECK(problem.forward_desc().workspace_desc().is_zero());
}

// The graph layer and bnorm.torch set this much aside before they have a descriptor.
TEST_CASE("In any order of axes, the workspace has at most a byte of padding for each plane") {
    const Dims sizes = GENERATE(Dims{25, 13, 2, 307}, Dims{2, 3, 26, 90}, Dims{9, 17, 9, 17});
    for (const Desc &data : in_every_order(sizes, GENERATE(0, 1))) {
        CAPTURE(text_of(data));
        Problem problem = training(data);
        problem.flags = Flags::fuse_norm_relu;
        CHECK(static_cast<int64_t>(problem.forward_desc().workspace_desc().get_size()) <=
              count_of(sizes) / 7 + sizes[0] * sizes[1] + 8);
    }
}

TEST_CASE("Format any follows src, without its gaps") {
    const Tag tag = GENERATE(Tag::nchw, Tag::nhwc, Tag::nChw8c);
    Problem problem({dims, Type::bf16, Tag::any});
    problem.src = Desc({4, 16, 5, 3}, Type::f32, tag).submemory_desc(dims, {1, 8, 1, 0});
    const bnorm::primitive_desc forward = problem.forward_desc();
    const Desc expected(dims, Type::bf16, tag);
    CHECK(forward.dst_desc() == expected);
    CHECK(problem.backward_desc(forward).diff_src_desc() == expected);
    CHECK(problem.backward_desc(forward).diff_dst_desc() == expected);
}

TEST_CASE("A descriptor answers with what it was given") {
    Problem problem(training().src);
    problem.flags = Flags::use_shift | Flags::fuse_norm_add_relu;
    problem.epsilon = 0.25F;
    const ForwardDesc forward = problem.forward_desc().get();
    const BackwardDesc backward = problem.backward_desc(forward).get();
    const Desc per_channel({8}, Type::f32, Tag::x);

    CHECK(forward.get_kind() == bnorm::primitive::kind::batch_normalization);
    CHECK(bnorm::primitive(forward).get_kind() == forward.get_kind());
    CHECK(forward.get_prop_kind() == Pass::forward_training);
    CHECK(forward.get_flags() == problem.flags);
    CHECK(forward.get_epsilon() == 0.25F);
    CHECK(forward.get_engine().get() == engine().get());
    for (const Desc &md :
         {forward.mean_desc(), forward.variance_desc(), forward.weights_desc(), forward.dst_desc(2),
          backward.src_desc(1), backward.diff_weights_desc()}) {
        CHECK(md == per_channel);
    }
    for (const Desc &md :
         {forward.src_desc(1), forward.diff_src_desc(), forward.diff_weights_desc(),
          backward.dst_desc(), forward.src_desc(-1)}) {
        CHECK(md.is_zero());
    }
    CHECK(forward.query_md(bnorm::query::exec_arg_md, BNORM_ARG_SRC_1) == problem.dst);
    CHECK(bnorm_primitive_desc_query_s32(forward.get(), bnorm_query_num_of_inputs_s32, 0) == 3);
    CHECK(bnorm_primitive_desc_query_s32(forward.get(), bnorm_query_num_of_outputs_s32, 0) == 4);

    int64_t unused = 0;
    check_refusal(bnorm_primitive_desc_query(forward.get(), bnorm_query_strides, 0, &unused),
                  bnorm_unimplemented, {"what is 14"});
    CHECK(bnorm_primitive_desc_query_md(forward.get(), bnorm_query_flags, 0) == nullptr);
}

TEST_CASE("Scratch is the library's or the user's, never both") {
    Problem problem = training({{64, 8, 56, 56}, Type::f32, Tag::nhwc});
    const ForwardDesc by_library = problem.forward_desc().get();
    problem.user_scratchpad = true;
    const ForwardDesc by_user = problem.forward_desc().get();

    const int64_t bytes = by_library.query_s64(bnorm::query::memory_consumption_s64);
    CHECK(bytes > 0);
    CHECK(by_library.scratchpad_desc().is_zero());
    CHECK(by_user.scratchpad_desc().get_size() == static_cast<size_t>(bytes));
    CHECK(by_user.query_s64(bnorm::query::memory_consumption_s64) == 0);
    CHECK(by_user.get_primitive_attr().get_scratchpad_mode() == bnorm::scratchpad_mode::user);
}

TEST_CASE("next_impl ends on the last implementation, and a clone does not move") {
    bnorm::primitive_desc desc = training().forward_desc();
    const std::string best = desc.impl_info_str();
    ForwardDesc clone(desc.get());
    while (desc.next_impl()) CHECK(desc.impl_info_str() != best);
    CHECK(desc.impl_info_str() == training().implementations().back());
    CHECK(bnorm_primitive_desc_next_impl(desc.get()) == bnorm_last_impl_reached);
    CHECK_FALSE(clone.next_impl());
    CHECK(clone.impl_info_str() == best);
    CHECK_THROWS_AS(BackwardDesc(desc.get()), bnorm::error);
    CHECK_THROWS_AS(bnorm::reorder::primitive_desc(desc.get()), bnorm::error);
}

TEST_CASE("Support can be checked without an exception") {
    const Desc good = training().src;
    const Desc bytes(dims, Type::u8, Tag::nhwc);
    CHECK(bnorm::batch_normalization_forward::check_support(engine(), Pass::forward, good, good, 0,
                                                            Flags::none));
    const bnorm::support answer = bnorm::batch_normalization_backward::check_support(
        engine(), Pass::backward, bytes, good, good, 0, Flags::none, ForwardDesc());
    CHECK(answer.status == bnorm::status::unimplemented);
    CHECK(answer.reason.find("diff_src_desc has type u8") == 0);

    const ForwardDesc empty(engine(), Pass::forward, bytes, bytes, 0, Flags::none,
                            bnorm::primitive_attr(), true);
    CHECK_FALSE(empty);
    CHECK_THROWS_AS(bnorm::batch_normalization_forward(empty), bnorm::error);
}

TEST_CASE("Each thread has its own last error") {
    check_refusal(bnorm_set_verbose(7), bnorm_invalid_arguments, {"level is 7"});
    std::string at_start = "unread";
    std::thread([&] {
        at_start = bnorm_get_last_error();
        bnorm_set_verbose(8);
    }).join();
    CHECK(at_start.empty());
    CHECK(std::string(bnorm_get_last_error()).find("level is 7") == 0);
}
