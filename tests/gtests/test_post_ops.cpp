// Post-ops and scales: each function on its own, chains, broadcasts and refusals.
#include <cfloat>
#include <cmath>

#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

// A normalization that changes nothing, so that these values are the post-op's own inputs.
Problem identity_of(const Values &values, const PostOp &op, Type type = Type::f32) {
    Problem problem({{1, 1, static_cast<int64_t>(values.size())}, type, Tag::ncw});
    problem.groups = 1;
    problem.flags = Flags::use_global_stats | Flags::use_inv_std;
    problem.post_op = op;
    problem.inputs = {{BNORM_ARG_SRC, values},
                      {BNORM_ARG_MEAN, {0}},
                      {BNORM_ARG_INV_STD, {1}},
                      {BNORM_ARG_DIFF_DST, Values(values.size(), 1)}};
    return problem;
}

Values inputs_of_every_size() {
    Values values{0, NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, 0.5, 1.5, 2.5, -3, 3, 6};
    for (int i = -1100; i <= 1100; ++i) values.push_back(static_cast<float>(i * 0.01013));
    for (int i = -1200; i <= 1200; ++i) values.push_back(static_cast<float>(i * 0.0917));
    for (int i = -300; i <= 300; ++i) {
        const auto size = static_cast<float>(std::exp(i * 0.27));
        values.insert(values.end(), {size, -size});
    }
    return values;
}

Problem over_rows(const Desc &data) {
    Problem problem(data);
    problem.layer = true;
    problem.pass = Pass::forward_inference;
    problem.flags = Flags::use_scale | Flags::use_shift;
    return problem;
}

}  // namespace

TEST_CASE("Every function keeps its bound, on inputs of every size", "[kernels]") {
    const PostOp op = GENERATE(from_range(all_activations()));
    const bool wide = GENERATE(false, true);
    CAPTURE(bnorm_alg_kind2str(bnorm::convert_to_c(op.algorithm)), op.alpha, wide);
    const Values inputs = inputs_of_every_size();
    Problem problem = identity_of(inputs, op, wide ? Type::f64 : Type::f32);
    problem.pass = std::isnan(op.slope(1)) ? Pass::forward_inference : Pass::backward;
    Expected values;
    Expected slopes;
    for (const double y : inputs) {
        // All that a rectifier rounds is its product.
        values.add(op.value({y, op.is_rectifier() ? 1e-7 * std::fabs(op.value(y)) : 0}, wide));
        if (problem.is_backward()) slopes.add(op.slope({y, 0}, wide));
    }
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        check_values(out.at(BNORM_ARG_DST), values);
        if (problem.is_backward()) check_values(out.at(BNORM_ARG_DIFF_SRC), slopes);
    });
}

TEST_CASE("Activations keep their tails, in a vector's body and at its end", "[kernels]") {
    struct Case {
        PostOp op;
        Values results;
        double slope;
    };
    const Case c = GENERATE(values<Case>(
        {{silu(), {0, -1.1641392e-5, -0.014835739, 10.999816, 100}, -0.012326433},
         {{Algorithm::eltwise_gelu_tanh}, {0, 0, -8.4396467e-11, 11, 100}, -7.7099739e-10},
         {{Algorithm::eltwise_gelu_erf}, {0, 0, -5.9195259e-9, 11, 100}, -3.5468709e-8}}));
    Values inputs;
    Expected expected;
    for (int i = 0; i < 37; ++i) {
        inputs.push_back(Values{-100, -14, -6, 11, 100}[i % 5]);
        expected.add({c.results[i % 5], 1e-5 * std::fabs(c.results[i % 5]) + 1e-37});
    }
    for_each_implementation(identity_of(inputs, c.op), [&](const ValuesByArgument &out) {
        check_values(out.at(BNORM_ARG_DST), expected);
        for (const int i : {2, 32})
            check_values({out.at(BNORM_ARG_DIFF_SRC)[i]}, {{c.slope}, {-1e-5 * c.slope}});
    });
}

TEST_CASE("Every binary post-op, on ties and on NaN", "[kernels]") {
    const auto algorithm =
        static_cast<Algorithm>(GENERATE(range<int>(bnorm_binary_add, bnorm_binary_select + 1)));
    const Values inputs{1, 2, 3, NAN, 2, -INFINITY};
    const Values operands{2, 2, 2, 2, NAN, 0.5};
    const Values conditions{1, 0, 7, 0, 1, 0};
    const PostOp op =
        binary(algorithm, {{1, 1, 6}, Type::bf16, Tag::abc}, {{1, 1, 6}, Type::s8, Tag::abc});
    Problem problem = identity_of(inputs, op);
    problem.pass = Pass::forward_inference;
    problem.inputs[operand_of(0)] = operands;
    problem.inputs[operand_of(0, BNORM_ARG_SRC_2)] = conditions;
    Expected expected;
    for (size_t i = 0; i < inputs.size(); ++i)
        expected.add({op.value(inputs[i], operands[i], conditions[i]), 0});
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        check_values(out.at(BNORM_ARG_DST), expected);
    });
}

TEST_CASE("All three normalizations train through each activation", "[kernels]") {
    const PostOp op = GENERATE(from_range(activations_with_gradients()));
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last);
    for (int operation = 0; operation < 3; ++operation) {
        Problem problem(describe({3, 20, 24}, Type::f32, layout));
        problem.flags = Flags::use_scale | Flags::use_shift;
        problem.layer = operation == 1;
        problem.groups = operation == 2 ? 5 : 0;
        problem.post_op = op;
        check_on_vector_kernels(problem, operation);
    }
}

TEST_CASE("A leaky ReLU's mask may be left out, and a backward pass without a hint needs none") {
    Problem problem(describe({3, GENERATE(5, 16), 24}, Type::f32, Layout::plain));
    problem.flags = Flags::use_scale | Flags::use_shift;
    problem.post_op = leaky_relu(0.1F);
    problem.fill_the_rest(0);
    for (const std::string &name : problem.implementations()) {
        Call forward(on_implementation(name, [&] { return problem.forward_desc(); }),
                     problem.inputs);
        REQUIRE(forward.tensors.erase(BNORM_ARG_WORKSPACE) == 1);
        forward.run();
        Call backward(on_implementation(name, [&] { return problem.backward_desc({}); }),
                      problem.inputs);
        backward.take_saved_state(forward);
        backward.run();
        ValuesByArgument outputs =
            forward.values_of({BNORM_ARG_DST, BNORM_ARG_MEAN, BNORM_ARG_VARIANCE});
        outputs.merge(
            backward.values_of({BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT}));
        check_against_oracle(problem, forward_oracle(problem), outputs);
    }
}

TEST_CASE("Adaptive layer normalization takes strided slices of one matrix", "[kernels]") {
    const int64_t width = GENERATE(6, 96);
    const int64_t tokens = GENERATE(3, 45);
    const Type type = GENERATE(Type::f32, Type::bf16);
    Problem problem = over_rows({{3, tokens, width}, type, Tag::abc});
    const Desc matrix({3, 1, 6 * width}, type, Tag::abc);
    problem.post_op =
        binary(Algorithm::binary_mul, matrix.submemory_desc({3, 1, width}, {0, 0, width}));
    problem.more_post_ops = {
        binary(Algorithm::binary_add, matrix.submemory_desc({3, 1, width}, {0, 0, 0}))};
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("A factor that is not finite gives what it would after the scale and shift",
          "[kernels]") {
    Problem problem = over_rows({{8, 4}, Type::f32, Tag::ab});
    problem.post_op = binary(Algorithm::binary_div, {{1, 4}, Type::f32, Tag::ab});
    problem.inputs[operand_of(0)] = {2, 0, NAN, INFINITY};
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("Eight bits round to even, saturate, and take NaN as zero", "[kernels]") {
    const Type type = GENERATE(Type::s8, Type::u8);
    Problem problem = identity_of({1, 3, 5, -3, 1000, -1000, NAN, INFINITY, 400}, leaky_relu(1));
    problem.pass = Pass::forward_inference;
    problem.dst = Desc({1, 1, 9}, type, Tag::ncw);
    problem.scaled = {BNORM_ARG_SRC, BNORM_ARG_DST};
    problem.inputs[BNORM_ARG_ATTR_SCALES | BNORM_ARG_SRC] = {2};
    problem.inputs[BNORM_ARG_ATTR_SCALES | BNORM_ARG_DST] = {4};
    const Values expected = type == Type::s8 ? Values{0, 2, 2, -2, 127, -128, 0, 127, 127}
                                             : Values{0, 2, 2, 0, 255, 0, 0, 255, 200};
    for_each_implementation(
        problem, [&](const ValuesByArgument &out) { CHECK(out.at(BNORM_ARG_DST) == expected); });
}

TEST_CASE("Random layer normalizations with steps run on vector kernels", "[kernels]") {
    const unsigned seed = GENERATE(seeds(0, 150));
    CAPTURE(seed);
    Dice dice(seed);
    Problem problem = over_rows(describe(dice.dims(3, 4000), dice.type(), Layout::plain));
    dice.choose_layer_options(problem);
    dice.choose_steps(problem);
    check_on_vector_kernels(problem, seed);
}

TEST_CASE("An operand may be the result's own memory") {
    Problem problem = over_rows({{40, 33}, Type::f32, Tag::ab});
    problem.post_op = binary(Algorithm::binary_add, problem.dst);
    problem.fill_the_rest(0);
    for (const std::string &name : problem.implementations()) {
        Call call(on_implementation(name, [&] { return problem.forward_desc(); }), problem.inputs);
        call.tensors.at(BNORM_ARG_DST) = call.tensors.at(operand_of(0));
        call.run();
        CHECK((call.tensors.at(BNORM_ARG_DST).values() == run(problem, name).at(BNORM_ARG_DST)));
    }
}

TEST_CASE("Post-ops read back as they were given, and an operand of any format gets one") {
    const Desc any({1, 8, 3}, Type::bf16, Tag::any);
    const Desc condition({1, 1, 1}, Type::s8, Tag::abc);
    bnorm::post_ops ops;
    ops.append_sum(0.5F, 3, Type::u8);
    ops.append_binary(Algorithm::binary_select, any, condition);
    float scale = 0;
    int32_t zero_point = 0;
    Type type{};
    ops.get_params_sum(0, scale, zero_point, type);
    CHECK(std::tuple(scale, zero_point, type) == std::tuple(0.5F, 3, Type::u8));
    Algorithm algorithm{};
    Desc src1;
    Desc src2;
    ops.get_params_binary(1, algorithm, src1, src2);
    CHECK((algorithm == Algorithm::binary_select && src1 == any && src2 == condition));
    check_invalid([&] { ops.get_params_binary(0, algorithm, src1); }, {"index is 0", "binary"});
    check_invalid([&] { ops.append_binary(Algorithm::binary_select, any); }, {"src2_desc"});

    Problem problem = over_rows({{2, 8, 3}, Type::f32, Tag::acb});
    problem.post_op = binary(Algorithm::binary_add, any);
    CHECK(problem.forward_desc().arg_desc(operand_of(0)) == Desc({1, 8, 3}, Type::bf16, Tag::acb));
}

TEST_CASE("A wrong post-op or scale is refused by name") {
    const auto after = [](void (*change)(Problem &)) {
        return [change] {
            Problem problem = over_rows({{4, 6}, Type::f32, Tag::ab});
            change(problem);
            problem.implementations();
        };
    };
    static const auto adding = [](const Dims &dims) {
        return binary(Algorithm::binary_add, describe(dims, Type::f32, Layout::plain));
    };
    check_invalid(after([](Problem &p) {
                      p.more_post_ops = {silu(), adding({2, 6})};
                  }),
                  {"BNORM_ARG_ATTR_MULTIPLE_POST_OP(1) | BNORM_ARG_SRC_1", "2x6", "4x6"});
    check_invalid(after([](Problem &p) { p.post_op = adding({6}); }), {"rank of dst"});
    check_unimplemented(after([](Problem &p) {
                            p.more_post_ops.assign(13, adding({1, 1}));
                        }),
                        {"more than 12 operands"});
    check_unimplemented(after([](Problem &p) {
                            p.pass = Pass::backward;
                            p.post_op = {Algorithm::eltwise_tanh};
                        }),
                        {"eltwise_tanh", "backward"});
    check_unimplemented(after([](Problem &p) {
                            p.layer = false;
                            p.pass = Pass::backward;
                            p.flags = Flags::fuse_norm_add;
                            p.post_op = silu();
                        }),
                        {"residual", "ReLU or a clip"});
}

TEST_CASE("A missing scale or operand is named, and nothing is written") {
    Problem problem = over_rows({{4, 6}, Type::f32, Tag::ab});
    problem.post_op = binary(Algorithm::binary_mul, {{1, 6}, Type::f32, Tag::ab});
    problem.scaled = {BNORM_ARG_DST};
    problem.fill_the_rest(0);
    const bool of_scale = GENERATE(false, true);
    Call call(problem.forward_desc(), problem.inputs);
    call.tensors.erase(of_scale ? BNORM_ARG_ATTR_SCALES | BNORM_ARG_DST : operand_of(0));
    check_invalid([&] { call.run(); },
                  {of_scale ? "BNORM_ARG_ATTR_SCALES | BNORM_ARG_DST" : "POST_OP(0)", "missing"});
    CHECK(call.tensors.at(BNORM_ARG_DST).is_untouched());
}

TEST_CASE("A PReLU takes a slope for each index along any axes", "[kernels]") {
    const Dims slopes =
        GENERATE(Dims{1, 1, 1}, Dims{1, 6, 1}, Dims{1, 6, 20}, Dims{3, 6, 20}, Dims{3, 1, 20});
    Problem problem = over_rows(describe({3, 6, 20}, Type::f32, Layout::plain));
    problem.layer = GENERATE(false, true);
    problem.more_post_ops = {prelu(slopes)};
    check_on_vector_kernels(problem, 1);
}
