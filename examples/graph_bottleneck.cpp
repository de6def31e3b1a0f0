// A ResNet bottleneck block, before and after fusion. In inference each batchnorm folds into its
// convolution; in training it takes the add and the ReLU. Pass --graphviz to get a drawing.
#include <bnorm_graph.hpp>
#include <cstdio>
#include <string>
#include <vector>

using namespace bnorm;

namespace {

graph::value ones(graph::graph &block, const memory::dims &dims) {
    const graph::tensor tensor{dims, memory::data_type::f32};
    const std::vector<float> values(tensor.desc().get_size() / sizeof(float), 1);
    return block.constant(tensor, values.data());
}

graph::value convolve_and_normalize(graph::graph &block, graph::value x, memory::dim channels,
                                    memory::dim side, bool is_test) {
    graph::convolution options;
    options.paddings = {side / 2, side / 2};
    const graph::value y = block.conv2d(
        x, ones(block, {channels, block.tensor_of(x).dims[1], side, side}), graph::none, options);
    const graph::value parameter = ones(block, {channels});
    return block.batchnorm(y, parameter, parameter, parameter, parameter, 1e-5, 0.9,
                           graph::layout::nchw, is_test)[0];
}

graph::graph bottleneck(bool is_test) {
    graph::graph block;
    const graph::value x = block.input({8, 256, 56, 56});
    graph::value y = block.relu(convolve_and_normalize(block, x, 64, 1, is_test));
    y = block.relu(convolve_and_normalize(block, y, 64, 3, is_test));
    block.mark_output(block.relu(block.add(convolve_and_normalize(block, y, 256, 1, is_test), x)));
    return block;
}

}  // namespace

int main(int argc, char **argv) try {
    const bool draws = argc > 1 && std::string(argv[1]) == "--graphviz";
    for (const bool is_test : {true, false}) {
        const graph::graph block = bottleneck(is_test);
        const graph::graph fused = block.fuse();
        if (draws) {
            std::printf("%s%s", block.graphviz().c_str(), fused.graphviz().c_str());
            continue;
        }
        std::printf("%s: %zu ops become", is_test ? "inference" : "training", block.op_count());
        for (size_t i = 0; i < fused.op_count(); ++i)
            std::printf(" %s", fused.op_at(i).name.c_str());
        std::printf("\n%s\n", fused.text().c_str());
    }
    return 0;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
