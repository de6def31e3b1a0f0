// The graph layer: fused graphs against op-by-op evaluation, near misses, and the builder's checks.
#include <atomic>
#include <cmath>
#include <thread>

#include "support/checks.hpp"
#include "support/evaluator.hpp"
#include "support/refusal.hpp"

using namespace test;
using bnorm::graph::layout;
using bnorm::graph::none;
using bnorm::graph::value;

namespace {

using Names = std::vector<std::string>;

// Marks the outputs, and compares them before and after fusion. Returns the fused graph.
Graph check_fusion(Graph &graph, const std::vector<value> &outputs, const Names &expected_ops) {
    for (const value output : outputs) graph.mark_output(output);
    Graph fused = graph.fuse();
    INFO(graph.text() << "\n" << fused.text());
    Names names;
    for (size_t i = 0; i < fused.op_count(); ++i) names.push_back(fused.op_at(i).name);
    if (!expected_ops.empty()) CHECK(names == expected_ops);
    Evaluator plain(graph, false);
    Evaluator compiled(fused, true);
    for (const value output : outputs) {
        Expected expected{plain[output], {}};
        for (const double exact : expected.values)
            expected.bounds.push_back(2e-5 * (1 + std::fabs(exact)));
        check_values(compiled[output], expected);
    }
    return fused;
}

// Nothing may be fused, and some op must give the reason.
void check_left(Graph &graph, const std::vector<value> &outputs, const std::string &reason) {
    const Graph fused = check_fusion(graph, outputs, {});
    INFO(fused.text());
    CHECK(fused.op_count() == graph.op_count());
    bool is_given = false;
    for (size_t i = 0; i < fused.op_count(); ++i)
        is_given |= fused.op_at(i).why_left.find(reason) != std::string::npos;
    CHECK(is_given);
}

// Positive, so that it can be a variance.
value constant_of(Graph &graph, const Dims &dims) {
    std::vector<float> values(count_of(dims));
    for (size_t i = 0; i < values.size(); ++i)
        values[i] = 0.6F + std::sin(static_cast<float>(i * 3 + values.size())) / 2;
    return graph.constant({dims, Type::f32}, values.data());
}

std::vector<value> batchnorm(Graph &graph, value x, bool is_test, layout where = layout::nchw,
                             bool constant = true) {
    const Dims dims = graph.tensor_of(x).dims;
    const Dims channels{where == layout::nchw ? dims[1] : dims.back()};
    const value scale = constant ? constant_of(graph, channels) : graph.input(channels);
    const value shift = constant_of(graph, channels);
    return graph.batchnorm(x, scale, shift, shift, constant_of(graph, channels), 1e-3, 0.75, where,
                           is_test);
}

// One way to write a normalization.
struct Spelling {
    int mean = 0;
    int square = 0;
    int root = 0;
    bool swapped = false;
    bool rms = false;
    Dims axes{2};
    Dims variance_axes{2};
    bool epsilon_outside = false;
    value deviation = none;  // Set by build().

    value mean_of(Graph &g, value x, const Dims &over) const {
        Dims kept = g.tensor_of(x).dims;
        float count = 1;
        for (const int64_t axis : over) count *= static_cast<float>(std::exchange(kept[axis], 1));
        if (mean == 0) return g.reduce_mean(x, over);
        if (mean == 1) return g.reshape(g.reduce_mean(x, over, false), kept);
        const value sum = g.reduce_sum(x, over);
        if (mean == 2) return g.scale(sum, 1 / count);
        return mean == 3 ? g.divide(sum, g.constant(count))
                         : g.multiply(g.constant(1 / count), sum);
    }

    value build(Graph &g, value x) {
        const value center = rms ? none : mean_of(g, x, axes);
        deviation = rms ? x : g.subtract(x, center);
        const value squared = square == 2 && !rms ? g.subtract(center, x) : deviation;
        const value variance = mean_of(
            g, square == 1 ? g.multiply(squared, squared) : g.square(squared), variance_axes);
        const auto plus_epsilon = [&](value v) {
            return swapped ? g.add(g.constant(0.01F), v) : g.scale(v, 1, 0.01);
        };
        if (epsilon_outside) return g.divide(deviation, plus_epsilon(g.sqrt(variance)));
        const value sum = plus_epsilon(variance);
        if (root == 0) return g.divide(deviation, g.sqrt(sum));
        const value inverse = root == 1 ? g.rsqrt(sum) : g.divide(g.constant(1), g.sqrt(sum));
        return swapped ? g.multiply(inverse, deviation) : g.multiply(deviation, inverse);
    }
};

}  // namespace

TEST_CASE("Each spelling of a normalization becomes one op", "[graph]") {
    Spelling spelling{GENERATE(range(0, 5)), GENERATE(range(0, 3)), GENERATE(range(0, 3)),
                      GENERATE(false, true), GENERATE(false, true)};
    Graph graph;
    check_fusion(graph, {spelling.build(graph, graph.input({2, 3, 7}))},
                 {spelling.rms ? "rms_norm" : "layer_norm"});
}

TEST_CASE("It takes a trailing scale and shift, along any axes", "[graph]") {
    Spelling spelling;
    spelling.axes = spelling.variance_axes = GENERATE(Dims{2}, Dims{1}, Dims{1, 2});
    const Dims row = spelling.axes == Dims{2}   ? Dims{7}
                     : spelling.axes == Dims{1} ? Dims{3, 1}
                                                : Dims{1, 3, 7};
    const int parts = GENERATE(1, 2, 3);
    Graph graph;
    value y = spelling.build(graph, graph.input({2, 3, 7}));
    if ((parts & 1) != 0) y = graph.multiply(graph.input(row), y);
    if ((parts & 2) != 0) y = graph.add(y, constant_of(graph, row));
    check_fusion(graph, {y}, {"layer_norm"});
}

TEST_CASE("Near misses of a normalization are left, with the reason", "[graph]") {
    Graph graph;
    Spelling spelling;
    const value x = graph.input({7, 7, 7});
    SECTION("another consumer") {
        const value y = spelling.build(graph, x);
        check_left(graph, {y, graph.relu(spelling.deviation)}, "another consumer");
    }
    SECTION("a marked intermediate") {
        const value y = spelling.build(graph, x);
        check_left(graph, {y, spelling.deviation}, "marked as an output");
    }
    SECTION("different axes") {
        spelling.axes = {1};
        check_left(graph, {spelling.build(graph, x)}, "different axes");
    }
    SECTION("epsilon outside") {
        spelling.epsilon_outside = true;
        check_left(graph, {spelling.build(graph, x)}, "outside the root");
    }
    SECTION("an unbiased variance") {
        check_left(graph,
                   {graph.multiply(x, graph.rsqrt(graph.scale(
                                          graph.reduce_sum(graph.square(x), {2}), 1.0 / 6, 0.1)))},
                   "its count");
    }
    SECTION("a statistic that broadcasts along the wrong axes") {
        check_left(graph,
                   {graph.multiply(x, graph.rsqrt(graph.reduce_mean(graph.square(x), {2}, false)))},
                   "does not line up");
    }
    SECTION("the variance of another tensor") {
        check_left(graph,
                   {graph.multiply(graph.input({7, 7, 7}),
                                   graph.rsqrt(graph.reduce_mean(graph.square(x), {2})))},
                   "another value");
    }
    SECTION("a scale that is not one of a row") {
        check_fusion(graph, {graph.multiply(spelling.build(graph, x), graph.input({7, 1}))},
                     {"layer_norm", "multiply"});
    }
}

TEST_CASE("batchnorm takes an add and an activation, or either, or neither", "[graph]") {
    const bool adds = GENERATE(false, true);
    const std::string activation = GENERATE("", "+relu", "+relu6");
    Graph graph;
    const value x = graph.input({3, 4, 2, 5});
    std::vector<value> outputs = batchnorm(graph, graph.scale(x, 3), GENERATE(false, true),
                                           GENERATE(layout::nchw, layout::nhwc));
    if (adds) outputs[0] = graph.add(graph.scale(x, 6), outputs[0]);
    if (!activation.empty())
        outputs[0] = activation == "+relu" ? graph.relu(outputs[0]) : graph.relu6(outputs[0]);
    Names expected(adds ? 2 : 1, "scale");
    expected.push_back((adds ? "batchnorm+add" : "batchnorm") + activation);
    check_fusion(graph, outputs, expected);
}

TEST_CASE("Near misses after a batchnorm are left, with the reason", "[graph]") {
    Graph graph;
    const value x = graph.input({3, 4, 2, 4});
    const std::vector<value> out = batchnorm(graph, x, false);
    SECTION("another consumer") {
        check_left(graph, {graph.relu(out[0]), graph.square(out[0])}, "another consumer");
    }
    SECTION("a marked result") {
        check_left(graph, {graph.relu(out[0]), out[0]}, "marked as an output");
    }
    SECTION("a broadcast residual") {
        check_left(graph, {graph.add(out[0], graph.input({4}))}, "another shape");
    }
    SECTION("a cycle") {
        check_left(graph, {graph.add(out[0], graph.multiply(x, out[1]))}, "cycle");
    }
    SECTION("but statistics may be read early if the residual is ready") {
        const value early = graph.square(out[1]);
        check_fusion(graph, {early, graph.relu(graph.add(out[0], x))},
                     {"batchnorm+add+relu", "square"});
    }
}

TEST_CASE("relu_grad goes into batch_norm_grad, with the forward pass's mask if there is one",
          "[graph]") {
    const layout where = GENERATE(layout::nchw, layout::nhwc);
    const bool fused_forward = GENERATE(false, true);
    Graph graph;
    const value x = graph.input({3, 5, 3, 5});
    const std::vector<value> out = batchnorm(graph, x, false, where);
    const value y = fused_forward ? graph.relu(out[0]) : graph.input({3, 5, 3, 5});
    const value g = graph.relu_grad(graph.input({3, 5, 3, 5}), y);
    std::vector<value> gradients =
        graph.batch_norm_grad(g, x, graph.op_at(0).inputs[1], out[1], out[2], 1e-3, where);
    const Graph fused =
        check_fusion(graph, gradients,
                     {fused_forward ? "batchnorm+relu" : "batchnorm", "relu_grad+batch_norm_grad"});
    CHECK((fused.tensor_of(fused.op_at(1).inputs.back()).type == Type::u8) == fused_forward);
    if (!fused_forward) check_left(graph, {g}, "marked as an output");
}

TEST_CASE("Two threads can run one partition at once", "[graph]") {
    Graph graph;
    const Dims dims{8, 4, 30, 30};
    const value x = graph.input(dims);
    const value y = graph.input(dims);
    const value ones = graph.input({4});
    const std::vector<value> gradients =
        graph.batch_norm_grad(graph.relu_grad(x, y), x, ones, ones, ones, 1e-3, layout::nchw);
    for (const value output : gradients) graph.mark_output(output);
    const Graph fused = graph.fuse();
    const bnorm::graph::partition partition = fused.compile(0, engine());

    // One thread's ReLU passes everything, and the other's nothing.
    std::atomic<int> wrong{0};
    const auto repeat = [&](double passes, std::map<value, Tensor> &tensors) {
        std::unordered_map<value, bnorm::memory> memories;
        for (const auto &[id, tensor] : tensors) memories[id] = tensor.memory();
        bnorm::stream own(engine());
        for (int i = 0; i < 300; ++i) {
            partition.execute(own, memories);
            own.wait();
            wrong += tensors.at(gradients[2]).values() == Values(4, passes * 7200) ? 0 : 1;
        }
    };
    std::map<value, Tensor> tensors[2];
    for (const int passes : {0, 1}) {
        for (const value id : {x, y, ones, gradients[0], gradients[1], gradients[2]}) {
            const Desc md = graph.tensor_of(id).desc();
            tensors[passes].try_emplace(id, md,
                                        Values(count_of(md.get_dims()), id == y ? passes : 1));
        }
    }
    std::thread other([&] { repeat(0, tensors[0]); });
    repeat(1, tensors[1]);
    other.join();
    CHECK(wrong == 0);
}

TEST_CASE("An inference batchnorm folds into its convolution", "[graph]") {
    bnorm::graph::convolution options;
    options.data_layout = GENERATE(layout::nchw, layout::nhwc);
    options.strides = {2, 1};
    options.paddings = {1, 2};
    options.dilations = {1, 2};
    options.groups = GENERATE(1, 2, 4);
    Graph graph;
    const value x = graph.input({2, 4, 5, 4});
    const value weights = constant_of(graph, {8, 4 / options.groups, 3, 2});
    const value bias = GENERATE(false, true) ? constant_of(graph, {8}) : none;
    const bool depthwise = options.groups == 4;
    const value y = depthwise ? graph.depthwise_conv2d(x, weights, bias, options)
                              : graph.conv2d(x, weights, bias, options);
    check_fusion(graph, {graph.relu(batchnorm(graph, y, true, options.data_layout)[0])},
                 {depthwise ? "depthwise_conv2d" : "conv2d", "relu"});
}

TEST_CASE("Near misses of folding are left, with the reason", "[graph]") {
    Graph graph;
    const value x = graph.input({2, 4, 4, 4});
    const value y = graph.conv2d(x, constant_of(graph, {4, 4, 1, 1}));
    SECTION("training") { check_left(graph, batchnorm(graph, y, false), "training"); }
    SECTION("an input for a parameter") {
        check_left(graph, batchnorm(graph, y, true, layout::nchw, false), "not a constant");
    }
    SECTION("another layout") {
        check_left(graph, batchnorm(graph, y, true, layout::nhwc), "different axes");
    }
    SECTION("another consumer") {
        check_left(graph, {batchnorm(graph, y, true)[0], graph.transpose(y, {0, 3, 1, 2})},
                   "another consumer");
    }
}

TEST_CASE("The builder's layer_norm is a partition", "[graph]") {
    Graph graph;
    check_fusion(graph,
                 {graph.layer_norm(graph.identity(graph.input({2, 3, 4})), graph.input({3, 4}),
                                   none, {-1, 1})},
                 {"identity", "layer_norm"});
}

TEST_CASE("The builder infers shapes, and refuses wrong ones at the call", "[graph]") {
    Graph graph;
    const value x = graph.input({2, 3, 8, 8});
    const value four = graph.input({4});
    CHECK(graph.tensor_of(graph.add(graph.input({5, 1, 1, 1, 8}), x)).dims == Dims{5, 2, 3, 8, 8});
    CHECK(graph.tensor_of(graph.reshape(x, {-1, 16})).dims == Dims{24, 16});
    CHECK(graph.tensor_of(graph.reduce_sum(x, {-1, 0}, false)).dims == Dims{3, 8});
    CHECK(graph.tensor_of(graph.conv2d(x, graph.input({6, 3, 3, 5}))).dims == Dims{2, 6, 6, 4});
    const std::string before = graph.text();
    check_invalid([&] { graph.add(x, four); }, {"add", "f32[2x3x8x8]", "f32[4]"});
    check_invalid([&] { graph.multiply(x, graph.input({8}, Type::f16)); }, {"multiply", "f16[8]"});
    check_invalid([&] { graph.batchnorm(x, four, four, four, four); },
                  {"batchnorm", "scale is f32[4]", "f32[2x3x8x8]", "f32[3]"});
    check_invalid([&] { graph.layer_norm(x, four); }, {"layer_norm", "f32[4]", "f32[8]"});
    check_invalid([&] { graph.relu_grad(x, four); }, {"relu_grad", "f32[4]", "f32[2x3x8x8]"});
    check_invalid(
        [&] {
            graph.conv2d(x, graph.input({6, 4, 3, 3}));
        },
        {"conv2d", "f32[2x3x8x8]", "f32[6x4x3x3]"});
    check_invalid([&] { graph.conv2d(x, graph.input({6, 3, 9, 3})); }, {"must fit"});
    check_invalid([&] { graph.reshape(x, {5, -1}); }, {"reshape", "f32[5x-1]", "f32[2x3x8x8]"});
    check_invalid([&] { graph.transpose(x, {0, 1, 1, 2}); }, {"transpose", "twice"});
    check_invalid([&] { graph.reduce_mean(x, {4}); }, {"reduce_mean", "axis is 4"});
    check_invalid([&] { graph.relu(999); }, {"input is 999"});
    check_invalid(
        [&] {
            graph.opaque("pad", {x}, {{{1}, Type::f32}, {{-2}, Type::f32}});
        },
        {"f32[-2]"});
    check_invalid([&] { graph.compile(0, engine()); }, {"add", "only a partition"});
    CHECK(graph.text() == before);
}

TEST_CASE("A partition refuses wrong memories before it writes", "[graph]") {
    Graph graph;
    const value x = graph.input({4, 3});
    const std::vector<value> outputs = batchnorm(graph, x, false);
    const bnorm::graph::partition partition = graph.compile(0, engine());
    std::unordered_map<value, bnorm::memory> memories;
    const Tensor moving(graph.tensor_of(outputs[3]).desc());
    for (const value id : outputs)
        memories[id] = id == outputs[3] ? moving.memory()
                                        : bnorm::memory(graph.tensor_of(id).desc(), engine());
    check_invalid([&] { partition.execute(stream(), memories); }, {"%0 is missing"});
    memories[x] = {{{4, 3}, Type::f32, Tag::ba}, engine()};
    check_invalid([&] { partition.execute(stream(), memories); }, {"%0", "row-major f32[4x3]"});
    memories[x] = memories[outputs[0]];
    check_invalid([&] { partition.execute(stream(), memories); }, {"share memory"});
    if (!on_gpu()) {
        std::vector<float> buffer(32);
        const auto at = [&](size_t offset) -> bnorm::memory {
            return {graph.tensor_of(x).desc(), engine(),
                    reinterpret_cast<char *>(buffer.data()) + offset};
        };
        memories[outputs[0]] = at(0);
        memories[x] = at(44);
        check_invalid([&] { partition.execute(stream(), memories); }, {"share memory"});
        memories[x] = at(49);
        check_invalid([&] { partition.execute(stream(), memories); }, {"%0", "aligned"});
    }
    CHECK(moving.is_untouched());
}

TEST_CASE("A graph prints as text and as Graphviz", "[graph]") {
    Graph graph;
    graph.mark_output(
        graph.opaque("say \"hi\"", {graph.layer_norm(graph.input({2, 3}))}, {{{}, Type::s32}})[0]);
    CHECK(graph.text() ==
          "%0 = input f32[2x3]\n"
          "%1 = layer_norm(%0, none, none) list=1 epsilon=1e-05 -> f32[2x3]\n"
          "%2 = say \"hi\"(%1) -> s32[]\n"
          "outputs: %2\n");
    for (const char *piece :
         {"digraph bnorm {\n", "op0 -> op1 [label=\"%1 f32[2x3]\"];", R"(label="say \"hi\"\n")"}) {
        CHECK(graph.fuse().graphviz().find(piece) != std::string::npos);
    }
}

// examples/graph_layer_norm.cpp times this at several sizes.
TEST_CASE("A chain of over 100,000 ops fuses", "[graph][host]") {
    Graph graph;
    value x = graph.input({2, 3, 7});
    constexpr size_t blocks = 10001;
    for (size_t i = 0; i < blocks; ++i)
        x = graph.relu(graph.add(batchnorm(graph, Spelling().build(graph, x), false)[0], x));
    graph.mark_output(x);
    CHECK(graph.op_count() > 100000);
    CHECK(graph.fuse().op_count() == 2 * blocks);
}

TEST_CASE("Each spelling of a group normalization becomes one op", "[graph]") {
    const bool channels_last = GENERATE(false, true);
    const int way = GENERATE(range(0, 3));
    Graph g;
    const Dims dims = channels_last ? Dims{2, 3, 5, 12} : Dims{2, 12, 3, 5};
    const Dims axes = channels_last ? Dims{1, 3} : Dims{2};
    value y = g.reshape(g.input(dims), channels_last ? Dims{2, 15, 4, 3} : Dims{2, 4, -1});
    if (way == 0) {
        Spelling spelling;
        spelling.axes = spelling.variance_axes = axes;
        y = spelling.build(g, y);
    } else if (way == 1 || channels_last) {
        y = g.layer_norm(y, none, none, axes);
    } else {
        const float ones[] = {1, 1, 1, 1};
        const float zeros[4] = {};
        y = g.group_norm(y, 4, g.constant({{4}, Type::f32}, ones),
                         g.constant({{4}, Type::f32}, zeros));
    }
    const Dims by_channel = channels_last ? Dims{12} : Dims{12, 1, 1};
    y = g.multiply(g.reshape(y, dims), constant_of(g, by_channel));
    y = g.add(g.input(by_channel), y);
    const Graph fused = check_fusion(g, {g.multiply(y, g.sigmoid(y))}, {"group_norm+silu"});
    CHECK(fused.op_at(0).attributes.groups == 4);
}

TEST_CASE("Reshapes that make no groups, or whose groups are scaled, are left", "[graph]") {
    Graph g;
    const Dims dims{2, 6, 4};
    const value x = g.input(dims);
    SECTION("the parts cut through channels") {
        check_fusion(g, {g.reshape(g.layer_norm(g.reshape(x, {2, 4, 6})), dims)},
                     {"reshape", "layer_norm", "reshape"});
    }
    SECTION("the groups have a scale") {
        const value y = g.group_norm(g.reshape(x, {2, 3, 8}), 3, constant_of(g, {3}));
        check_left(g, {g.reshape(y, dims)}, "scale or a shift of their own");
    }
    SECTION("the sigmoid is needed") {
        const value y = g.group_norm(x, 2);
        const value gate = g.sigmoid(y);
        check_left(g, {g.multiply(gate, y), gate}, "marked as an output");
    }
    SECTION("the groups do not divide") {
        check_invalid([&] { g.group_norm(x, 4); }, {"groups is 4", "divisor of 6"});
    }
}

TEST_CASE("Each activation fuses after each normalization", "[graph]") {
    const bnorm_graph_op_kind_t kind =
        GENERATE(bnorm_graph_relu, bnorm_graph_relu6, bnorm_graph_silu, bnorm_graph_gelu,
                 bnorm_graph_gelu_tanh, bnorm_graph_hardswish);
    Graph g;
    const value x = g.input({3, 4, 5, 6});
    std::vector<value> outputs;
    for (const value y : {batchnorm(g, x, false)[0], g.layer_norm(x),
                          g.group_norm(x, 2, constant_of(g, {6}), none, 1e-5, layout::nhwc)})
        outputs.push_back(g.add_op(kind, {y})[0]);
    const std::string name = "+" + g.op_at(g.op_count() - 1).name;
    check_fusion(g, outputs, {"batchnorm" + name, "layer_norm" + name, "group_norm" + name});
}

TEST_CASE("An add before a normalization is fused, whoever else reads the sum", "[graph]") {
    Graph graph;
    const value x = graph.input({3, 4, 20});
    const value weight = constant_of(graph, {20});
    const value sum = graph.add(graph.input({GENERATE(3, 1), 4, 20}), x);
    const auto rms = [&](value input) {
        const value r = graph.rsqrt(graph.reduce_mean(graph.square(input), {-1}));
        return graph.multiply(graph.multiply(input, r), weight);
    };
    SECTION("nobody") {
        const Graph fused = check_fusion(graph, {graph.silu(rms(sum))}, {"add+rms_norm+silu"});
        CHECK(fused.op_at(0).outputs.size() == 1);
        CHECK(fused.fuse().text() == fused.text());
    }
    SECTION("the next block") {
        const value next = graph.add(sum, graph.square(rms(sum)));
        check_fusion(graph, {next, rms(next)}, {"add+rms_norm", "square", "add+rms_norm"});
    }
    SECTION("an op that comes before the normalization") {
        const value early = graph.relu(sum);
        check_fusion(graph, {early, rms(sum)}, {"add+rms_norm", "relu"});
    }
    SECTION("a second normalization") {
        check_fusion(
            graph,
            {graph.layer_norm(sum, none, none, {-1}), graph.layer_norm(sum, weight, none, {-1})},
            {"add+layer_norm", "layer_norm"});
    }
    SECTION("the op that makes the scale") {
        const value scale = graph.reshape(graph.reduce_mean(sum, {0, 1}), {20});
        check_left(graph, {graph.layer_norm(sum, scale, none, {-1})}, "is read before");
    }
    SECTION("an add of a lower rank") {
        check_left(graph, {graph.layer_norm(graph.add(x, weight), none, none, {-1})}, "its rank");
    }
}
