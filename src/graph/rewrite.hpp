// The state of one fusion: which ops have been replaced, by what, and why others were not.
#pragma once

#include <optional>
#include <unordered_map>
#include <utility>

#include "graph/graph.hpp"

namespace bnorm::impl::graph {

class Rewrite {
public:
    explicit Rewrite(const bnorm_graph &source);

    const bnorm_graph &source() const { return source_; }
    const Value &value(Id id) const { return source_.values[id]; }
    const Op &op(Index index) const { return source_.ops[index]; }
    bool is_taken(Index index) const { return taken_[index]; }

    // The op that makes a value, and the first that reads it. None unless it is of this kind and
    // still free.
    Index producer(Id id, Kind kind) const { return if_free(value(id).producer, kind); }
    Index consumer(Id id, Kind kind) const { return if_free(value(id).first_consumer, kind); }

    // Why a value cannot vanish into a fusion that reads it `uses` times; empty if it can.
    std::string why_needed(Id id, int64_t uses = 1) const;

    Id add_value(const Tensor &tensor, const void *data = nullptr) {
        return result_.add_value(tensor, data);
    }

    // The new op takes the place of op number `place`.
    void replace(const std::vector<Index> &ops, Index place, Op replacement);
    void leave(const std::vector<Index> &ops, const std::string &reason);

    // The new op whose first output this is, or null.
    Op *replacement_for(Id id);

    bnorm_graph finish();

private:
    Index if_free(Index index, Kind kind) const {
        return index != none && !taken_[index] && op(index).kind == kind ? index : none;
    }

    const bnorm_graph &source_;
    bnorm_graph result_;
    std::vector<bool> taken_;
    std::unordered_map<Index, Op> replacements_;
    std::unordered_map<Id, Index> places_;
    std::unordered_map<Index, std::string> reasons_;
};

// An op that grows by taking in those that read its result.
class Fusion {
public:
    // `start` does what the `first` ops do.
    Fusion(Rewrite &rewrite, std::vector<Index> first, Op start)
        : op(std::move(start)), ops(std::move(first)), rewrite_(rewrite) {}

    Id output() const { return op.outputs[0]; }

    // Leaves the next op with a reason instead, if there is an objection or the result is needed.
    bool take(Index next, const std::string &objection = "");
    // The other operand of a multiply or an add that follows, if it has these sizes, which messages
    // call the shape of `what`. Otherwise none.
    Id take_parameter(Kind kind, const Dims &sizes, const char *what);
    void take_activation();

    void finish(Index place) { rewrite_.replace(ops, place, std::move(op)); }

    Op op;
    std::vector<Index> ops;

private:
    void take_spelled_out_silu(Index sigmoid);

    Rewrite &rewrite_;
};

// Each looks for its pattern around one op, in time that does not depend on the size of the graph.
void fuse_spelled_out_norm(Rewrite &rewrite, Index last);
void fold_into_convolution(Rewrite &rewrite, Index batchnorm);
void fuse_after_batchnorm(Rewrite &rewrite, Index batchnorm);
void fuse_before_gradient(Rewrite &rewrite, Index gradient);
void fuse_around_norm(Rewrite &rewrite, Index norm);

}  // namespace bnorm::impl::graph
