// A primitive that leaves the number of samples to run time gives the bits of one made for it.
#include "support/catch.hpp"
#include "support/checks.hpp"
#include "support/refusal.hpp"
#include "support/samples.hpp"

using namespace test;

namespace {

constexpr int64_t any_size = BNORM_RUNTIME_DIM_VAL;
constexpr auto forward_outputs = {BNORM_ARG_DST,     BNORM_ARG_MEAN, BNORM_ARG_VARIANCE,
                                  BNORM_ARG_INV_STD, BNORM_ARG_SUM,  BNORM_ARG_ROW_SCALES};

// With runtime sizes along the first axes, but where a tensor broadcasts.
Problem opened(Problem problem, int axes = 1) {
    const Dims whole = problem.src.get_dims();
    for (Desc *md : descriptors_of(problem)) {
        Dims dims = md->get_dims();
        Dims strides = md->get_strides();
        for (int axis = 0; axis < axes; ++axis) {
            if (dims[axis] != whole[axis]) continue;
            dims[axis] = any_size;
            std::fill_n(strides.begin(), axis, any_size);
        }
        *md = Desc::with_blocks(dims, md->get_data_type(), strides, md->get_inner_blks(),
                                md->get_inner_idxs());
    }
    return problem;
}

// Runs `desc` on the tensors of the fixed problem.
ValuesByArgument run_with(const bnorm::primitive_desc &desc, const Problem &fixed,
                          bool is_direct = false) {
    Call call(fixed.forward_desc(), fixed.inputs);
    call.primitive = bnorm::primitive(desc);
    call.tensors.erase(BNORM_ARG_SCRATCHPAD);
    if (const Desc md = desc.arg_desc(BNORM_ARG_SCRATCHPAD); !md.is_zero())
        call.tensors.emplace(BNORM_ARG_SCRATCHPAD, md);
    if (fixed.in_place) call.tensors.at(BNORM_ARG_DST) = call.tensors.at(BNORM_ARG_SRC);
    if (is_direct) {
        for (const int part : {2, 0, 1}) call.run_directly(fixed.src.get_dims()[0], part, 3);
    } else {
        call.run();
    }
    return call.values_of(forward_outputs);
}

void check_bits_of_fixed(const Problem &fixed) {
    INFO(fixed.text());
    const Problem open = opened(fixed);
    const std::vector<std::string> theirs = fixed.implementations();
    const std::vector<std::string> ours = open.implementations();
    CHECK((on_gpu() || ours == theirs));
    for (const std::string &name : ours) {
        INFO(name);
        const auto desc = on_implementation(name, [&] { return open.forward_desc(); });
        const ValuesByArgument expected = run(fixed, name);
        check_same_bits(run_with(desc, fixed), expected);
        if (!on_gpu() && !fixed.has_padded_output())
            check_same_bits(run_with(desc, fixed, true), expected);
    }
}

void check_random_open_batch(unsigned seed, int64_t max_elements) {
    CAPTURE(seed);
    Dice dice(seed);
    Problem problem = random_batch(dice, seed, max_elements);
    const auto has_slope_for_each_sample = [](const PostOp &op) {
        return op.algorithm == binary_prelu && op.src1.get_dims()[0] > 1;
    };
    while (problem.has(Flags::update_running_stats) || !problem.stats.is_zero() ||
           std::any_of(problem.more_post_ops.begin(), problem.more_post_ops.end(),
                       has_slope_for_each_sample))
        problem = random_batch(dice, seed, max_elements);
    if (problem.is_backward() || !(problem.layer || problem.groups > 0))
        problem.pass = Pass::forward_inference;
    check_bits_of_fixed(problem);
}

Problem inference(const Desc &data, int64_t groups, Flags flags = Flags::none) {
    Problem problem(data);
    problem.pass = Pass::forward_inference;
    problem.flags = flags | Flags::use_scale | Flags::use_shift;
    problem.groups = groups;
    problem.layer = groups == 0 && !problem.has(Flags::use_global_stats);
    return problem;
}

}  // namespace

TEST_CASE("Any forward pass takes its samples at run time", "[kernels]") {
    check_random_open_batch(GENERATE(seeds(0, 200)), 3000);
}

TEST_CASE("So does any large one", "[kernels][large]") {
    check_random_open_batch(GENERATE(seeds(10000, 10060)), 200000);
}

TEST_CASE("One primitive serves batches that end within a pack, or need several slices",
          "[kernels]") {
    const Flags given = Flags::use_global_stats;
    struct Case {
        Dims sample;
        Layout layout;
        int64_t groups;
        Flags flags;
    };
    const Case c = GENERATE_COPY(
        Case{{24}, Layout::plain, 0, Flags::none}, Case{{1}, Layout::plain, 0, Flags::none},
        Case{{6}, Layout::plain, 3, Flags::none}, Case{{3}, Layout::plain, 0, given},
        Case{{1, 3}, Layout::plain, 0, given}, Case{{5, 3, 3}, Layout::channels_last, 0, given},
        Case{{5, 3}, Layout::blocked8, 0, given}, Case{{16386, 1}, Layout::plain, 3, Flags::none},
        Case{{16386, 2}, Layout::plain, 0, Flags::none});
    for (const int64_t samples : {1, 3, 11}) {
        Dims dims = c.sample;
        dims.insert(dims.begin(), samples);
        Problem problem = inference(describe(dims, Type::f32, c.layout), c.groups, c.flags);
        if (!problem.has(given)) problem.pass = Pass::forward_training;
        problem.fill_the_rest(1);
        check_bits_of_fixed(problem);
    }
}

TEST_CASE("Several leading axes may be open, and an operand may follow only some", "[kernels]") {
    const Dims along = GENERATE(Dims{3, 5, 32}, Dims{3, 1, 32}, Dims{1, 5, 32}, Dims{1, 1, 32});
    Problem fixed = inference(describe({3, 5, 32}, Type::f32, Layout::plain), 0);
    fixed.pass = Pass::forward_training;
    fixed.more_post_ops = {binary(Algorithm::binary_mul, {along, Type::f32, Tag::abc})};
    fixed.fill_the_rest(1);
    Problem open = opened(fixed, 2);
    open.more_post_ops[0].src1 = {open.more_post_ops[0].src1.get_dims(), Type::f32, Tag::abc};
    for (const std::string &name : open.implementations()) {
        INFO(name);
        const auto desc = on_implementation(name, [&] { return open.forward_desc(); });
        check_against_oracle(fixed, forward_oracle(fixed), run_with(desc, fixed));
    }
    if (on_gpu()) return;

    Call call(fixed.forward_desc(), fixed.inputs);
    call.primitive = bnorm::primitive(open.forward_desc());
    if ((along[0] == 1) != (along[1] == 1))
        return check_unimplemented([&] { call.run_directly(15); }, {"only some of the runtime"});
    call.run_directly(15);
    check_against_oracle(fixed, forward_oracle(fixed), call.values_of(forward_outputs));
}

TEST_CASE("A row may be in place of the operand that a longer batch would share") {
    Problem fixed = inference(describe({1, 1, 32}, Type::f32, Layout::plain), 0);
    fixed.residual = fixed.src;
    fixed.more_post_ops = {binary(Algorithm::binary_max, fixed.src)};
    fixed.fill_the_rest(1);
    Problem open = fixed;
    open.src = open.dst = open.residual = {{1, any_size, 32}, Type::f32, Tag::abc};
    Call call(fixed.forward_desc(), fixed.inputs);
    call.primitive = bnorm::primitive(open.forward_desc());
    call.tensors.at(BNORM_ARG_DST) = call.tensors.at(operand_of(0, BNORM_ARG_SRC_1));
    call.run();
    check_against_oracle(fixed, forward_oracle(fixed), call.values_of(forward_outputs));
}

TEST_CASE("The memories of an open batch may be slices of a wider matrix") {
    const Desc wide({3, 2, 48}, Type::f32, Tag::abc);
    const Desc modulation({3, 1, 48}, Type::f32, Tag::abc);
    const int64_t column = GENERATE(8, 3);
    Problem fixed = inference(describe({3, 2, 8}, Type::f32, Layout::plain), 0);
    fixed.src = wide.submemory_desc({3, 2, 8}, {0, 0, column});
    fixed.more_post_ops = {
        binary(Algorithm::binary_mul, modulation.submemory_desc({3, 1, 8}, {0, 0, 17}))};
    fixed.fill_the_rest(1);
    Problem open = fixed;
    open.src = {{any_size, any_size, 8}, Type::f32, Dims{any_size, 48, 1}};
    open.dst = {{any_size, any_size, 8}, Type::f32, Tag::abc};
    open.more_post_ops[0].src1 = {{any_size, 1, 8}, Type::f32, Dims{48, 48, 1}};
    if (on_gpu() && column % 4 != 0)
        return check_invalid([&] { run_with(open.forward_desc(), fixed); }, {"offset 3"});
    check_against_oracle(fixed, forward_oracle(fixed), run_with(open.forward_desc(), fixed));
}

TEST_CASE("An open batch may be empty, and its memories must agree in their sizes") {
    const Desc open({any_size, any_size, 8}, Type::f32, Tag::abc);
    Problem problem = inference(open, 0);
    problem.flags = Flags::none;
    const bnorm::primitive norm(problem.forward_desc());
    const auto run_on = [&](const Desc &src, const Desc &dst) {
        const Tensor result(dst);
        norm.execute(stream(),
                     {{BNORM_ARG_SRC, Tensor(src).memory()}, {BNORM_ARG_DST, result.memory()}});
        stream().wait();
    };
    const auto dense = [](const Dims &dims) { return Desc(dims, Type::f32, Tag::abc); };
    run_on(dense({0, 3, 8}), dense({0, 3, 8}));
    run_on(dense({3, 0, 8}), dense({3, 0, 8}));
    for (const Desc &dst :
         {dense({3, 2, 8}), dense({2, 3, 4}), Desc({2, 3, 8}, Type::f32, Tag::bac),
          Desc({2, 3, 8}, Type::f32, Dims{32, 8, 1}), Desc({6, 8}, Type::f32, Tag::ab),
          Desc({2, 3, 8}, Type::f16, Tag::abc)})
        check_invalid(
            [&] {
                run_on(dense({2, 3, 8}), dst);
            },
            {"BNORM_ARG_DST", "?x?x8", "sizes 2x3"});
}

TEST_CASE("Any other runtime size is unimplemented") {
    const auto refuses = [](const Problem &problem, std::initializer_list<const char *> words) {
        check_unimplemented([&] { problem.implementations(); }, words);
    };
    const Desc rows({any_size, 8}, Type::f32, Tag::ab);
    const Desc images({any_size, 8, 4}, Type::f32, Tag::abc);
    refuses(inference({{4, any_size}, Type::f32, Tag::ab}, 0), {"4x?", "leading axes"});
    refuses(inference({{4, 8, any_size}, Type::f32, Tag::abc}, 2), {"4x8x?", "axis 0"});
    refuses(inference({{any_size, 8}, Type::f32, Tag::ba}, 0), {"BNORM_ARG_SRC", "must be fixed"});
    refuses(inference({{any_size, 8}, Type::f32, Dims{4, 1}}, 0), {"after the one before"});
    refuses(inference({{4, 8}, Type::f32, Dims{any_size, 1}}, 0), {"number of samples"});
    refuses(inference({{any_size, 0}, Type::f32, Tag::ab}, 0), {"is 0"});

    Problem problem = inference(rows, 0);
    problem.pass = Pass::backward;
    refuses(problem, {"backward"});
    problem = inference(rows, 0);
    problem.more_post_ops = {prelu({2, 8})};
    refuses(problem, {"mask 3", "runtime samples"});
    problem = inference(images, 2, Flags::update_running_stats);
    problem.pass = Pass::forward_training;
    refuses(problem, {"update_running_stats"});
    problem = inference(images, 0, Flags::use_global_stats | Flags::fuse_norm_relu);
    problem.pass = Pass::forward_training;
    refuses(problem, {"workspace"});
}
