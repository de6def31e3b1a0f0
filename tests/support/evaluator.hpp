// Evaluates a graph op by op in f64, as a runtime would do with the ops that it is handed back.
#pragma once

#include <bnorm_graph.hpp>
#include <map>

#include "tensor.hpp"

namespace test {

using Graph = bnorm::graph::graph;

class Evaluator {
public:
    // Inputs get values that follow from their number. With `compiles`, partitions run on the
    // engine.
    Evaluator(const Graph &graph, bool compiles);

    const Values &operator[](bnorm::graph::value id);

private:
    using Op = bnorm::graph::op;

    Dims dims_of(bnorm::graph::value id) const { return graph_.tensor_of(id).dims; }
    void run_partition(size_t index);
    std::vector<Values> evaluate(const Op &op);
    Values combine(const Op &op);
    Values reduce(const Op &op);
    Values transpose(const Op &op);
    Values convolve(const Op &op);
    Values normalize_groups(const Op &op);
    std::vector<Values> normalize(const Op &op);

    const Graph &graph_;
    std::map<bnorm::graph::value, Values> values_;
    std::vector<bool> pending_;  // By value: some op has yet to make it.
};

}  // namespace test
