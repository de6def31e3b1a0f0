// A layer normalization that an exporter has spelled out: fused, compiled and run. Then the time to
// fuse ever longer chains of them.
#include <bnorm_graph.hpp>
#include <chrono>
#include <cstdio>

using namespace bnorm;

namespace {

graph::value spell_out(graph::graph &model, graph::value x) {
    const graph::value deviation = model.subtract(x, model.reduce_mean(x, {-1}));
    const graph::value variance = model.reduce_mean(model.square(deviation), {-1});
    return model.multiply(deviation, model.rsqrt(model.add(variance, model.constant(1e-5F))));
}

void fuse_and_run() {
    graph::graph model;
    const graph::value x = model.input({1, 4});
    const graph::value y = spell_out(model, x);
    model.mark_output(y);
    const graph::graph fused = model.fuse();
    std::printf("%s\n%s\n", model.text().c_str(), fused.text().c_str());

    const engine cpu(engine::kind::cpu, 0);
    float in[] = {1, 2, 3, 4};
    float out[4];
    stream queue(cpu);
    fused.compile(0, cpu).execute(queue, {{x, {fused.tensor_of(x).desc(), cpu, in}},
                                          {y, {fused.tensor_of(y).desc(), cpu, out}}});
    queue.wait();
    std::printf("%.3f %.3f %.3f %.3f\n", out[0], out[1], out[2], out[3]);
}

void time_fusion(size_t ops) {
    graph::graph model;
    for (graph::value x = model.input({8, 64}); model.op_count() < ops;) x = spell_out(model, x);
    const auto start = std::chrono::steady_clock::now();
    const graph::graph fused = model.fuse();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    std::printf("%zu ops become %zu, in %.2f us each\n", model.op_count(), fused.op_count(),
                time.count() / static_cast<double>(ops));
}

}  // namespace

int main() try {
    fuse_and_run();
    for (const size_t ops : {1000, 10000, 100000}) time_fusion(ops);
    return 0;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
