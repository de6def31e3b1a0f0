#include "graph/rewrite.hpp"

namespace bnorm::impl::graph {

Rewrite::Rewrite(const bnorm_graph &source) : source_(source), taken_(source.ops.size()) {
    result_.values.reserve(source.values.size());
    for (const Value &value : source.values)
        result_.values.push_back({value.tensor, value.constant, none, none, 0, value.is_output});
}

std::string Rewrite::why_needed(Id id, int64_t uses) const {
    if (value(id).is_output) return concat("%", id, " is marked as an output");
    return value(id).uses > uses ? concat("%", id, " has another consumer") : "";
}

void Rewrite::replace(const std::vector<Index> &ops, Index place, Op replacement) {
    for (const Index index : ops) taken_[index] = true;
    places_[replacement.outputs[0]] = place;
    replacements_.emplace(place, std::move(replacement));
}

void Rewrite::leave(const std::vector<Index> &ops, const std::string &reason) {
    for (const Index index : ops) reasons_.emplace(index, reason);
}

Op *Rewrite::replacement_for(Id id) {
    const auto place = places_.find(id);
    return place == places_.end() ? nullptr : &replacements_.at(place->second);
}

bnorm_graph Rewrite::finish() {
    for (Index index = 0; index < static_cast<Index>(source_.ops.size()); ++index) {
        const auto replacement = replacements_.find(index);
        if (replacement != replacements_.end()) result_.append(std::move(replacement->second));
        if (taken_[index]) continue;
        result_.append(op(index));
        const auto reason = reasons_.find(index);
        if (reason != reasons_.end()) result_.ops.back().why_left = reason->second;
    }
    return std::move(result_);
}

bool Fusion::take(Index next, const std::string &objection) {
    const std::string reason = objection.empty() ? rewrite_.why_needed(output()) : objection;
    if (!reason.empty()) {
        rewrite_.leave({next}, reason);
        return false;
    }
    ops.push_back(next);
    op.outputs[0] = rewrite_.op(next).outputs[0];
    return true;
}

Id Fusion::take_parameter(Kind kind, const Dims &sizes, const char *what) {
    const Index next = rewrite_.consumer(output(), kind);
    if (next == none) return none;
    const std::vector<Id> &inputs = rewrite_.op(next).inputs;
    const Id parameter = inputs[inputs[0] == output() ? 1 : 0];
    const bool fits = rewrite_.value(parameter).tensor.broadcasts_as(sizes);
    return take(next, fits ? "" : concat("%", parameter, " does not have the shape of ", what))
               ? parameter
               : none;
}

void Fusion::take_activation() {
    for (const Kind kind : {bnorm_graph_relu, bnorm_graph_relu6, bnorm_graph_silu, bnorm_graph_gelu,
                            bnorm_graph_gelu_tanh, bnorm_graph_hardswish}) {
        const Index next = rewrite_.consumer(output(), kind);
        if (next == none) continue;
        if (take(next)) op.activation = kind;
        break;
    }
    const Index sigmoid = rewrite_.consumer(output(), bnorm_graph_sigmoid);
    if (sigmoid != none && op.activation == bnorm_graph_identity) take_spelled_out_silu(sigmoid);
    if (op.activation != bnorm_graph_identity) op.name += concat("+", name_of(op.activation));
}

void Fusion::take_spelled_out_silu(Index sigmoid) {
    const Id gate = rewrite_.op(sigmoid).outputs[0];
    const Index product = rewrite_.consumer(gate, bnorm_graph_multiply);
    if (product == none) return;
    const std::vector<Id> &factors = rewrite_.op(product).inputs;
    if (factors[factors[0] == gate ? 1 : 0] != output()) return;
    const std::string reason = rewrite_.why_needed(output(), 2);
    if (!reason.empty()) return rewrite_.leave({sigmoid, product}, reason);
    if (!rewrite_.why_needed(gate).empty())
        return rewrite_.leave({sigmoid, product}, rewrite_.why_needed(gate));
    ops.insert(ops.end(), {sigmoid, product});
    op.outputs[0] = rewrite_.op(product).outputs[0];
    op.activation = bnorm_graph_silu;
}

namespace {

// A residual's add goes to the first batchnorm that can take it. Folding goes before that, as it
// leaves nothing to run at all.
bnorm_graph first_pass(const bnorm_graph &graph) {
    Rewrite rewrite(graph);
    for (Index index = 0; index < static_cast<Index>(graph.ops.size()); ++index) {
        const Kind kind = graph.ops[index].kind;
        if (kind == bnorm_graph_batchnorm) fold_into_convolution(rewrite, index);
        if (rewrite.is_taken(index)) continue;
        if (kind == bnorm_graph_batchnorm) fuse_after_batchnorm(rewrite, index);
        if (kind == bnorm_graph_batch_norm_grad) fuse_before_gradient(rewrite, index);
        if (kind == bnorm_graph_multiply || kind == bnorm_graph_divide)
            fuse_spelled_out_norm(rewrite, index);
    }
    return rewrite.finish();
}

}  // namespace

// The second pass sees a normalization that was spelled out as the one op that it became.
bnorm_graph fuse(const bnorm_graph &graph) {
    const bnorm_graph first = first_pass(graph);
    Rewrite rewrite(first);
    for (Index index = 0; index < static_cast<Index>(first.ops.size()); ++index) {
        const Kind kind = first.ops[index].kind;
        if (kind == bnorm_graph_layer_norm || kind == bnorm_graph_group_norm)
            fuse_around_norm(rewrite, index);
    }
    return rewrite.finish();
}

}  // namespace bnorm::impl::graph
