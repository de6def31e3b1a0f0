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

// A residual's add goes to the first batchnorm that can take it. Folding goes before that, as it
// leaves nothing to run at all.
bnorm_graph fuse(const bnorm_graph &graph) {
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

}  // namespace bnorm::impl::graph
