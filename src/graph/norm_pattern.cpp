// Finds a mean/stddev or RMS normalization that is spelled out in elementary ops:
//
//   deviation = x - mean(x), or for RMS x itself
//   y = deviation / sqrt(mean(deviation^2) + epsilon), then perhaps * scale + shift
#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/data_type.hpp"
#include "graph/rewrite.hpp"

namespace bnorm::impl::graph {
namespace {

// An op with one constant scalar operand, seen as `operand * factor + bias`.
struct Linear {
    Id operand;
    double factor;
    double bias;
};

struct Mean {
    Id operand;
    Dims axes;
};

// Works backwards from the op that divides. A step that fails returns none, and sets `objection_`
// if the ops so far looked like a normalization.
class Matcher {
public:
    Matcher(Rewrite &rewrite, Index last) : rewrite_(rewrite), ops_{last} {}

    void try_with(Id numerator, Id denominator) {
        const Id variance = variance_under(root_in(denominator));
        const std::optional<Mean> of_squares = variance == none ? std::nullopt : mean_in(variance);
        const Id squared = of_squares ? squared_in(of_squares->operand) : none;
        if (squared == none) return;
        axes_ = of_squares->axes;
        match_deviation(numerator, squared);
        if (!is_statistic(denominator))
            object(concat("%", denominator, " does not line up with the axes of its mean"));
        if (!(epsilon_ >= 0)) object("epsilon is negative");
        if (tensor(output()).dims != tensor(x_).dims || !is_float(tensor(x_).type))
            object("the result has another shape than x, or no float type");
        check_intermediates();
        if (objection_.empty()) return replace();
        rewrite_.leave(ops_, objection_);
    }

private:
    const Tensor &tensor(Id id) const { return rewrite_.value(id).tensor; }
    Id output() const {
        return rewrite_.op(*std::max_element(ops_.begin(), ops_.end())).outputs[0];
    }

    void object(const std::string &reason) {
        if (objection_.empty()) objection_ = reason;
    }

    // Adds the op that makes a value to the pattern, if it is of this kind.
    const Op *take(Id id, Kind kind) {
        const Index index = id == none ? none : rewrite_.producer(id, kind);
        if (index == none) return nullptr;
        if (std::count(ops_.begin(), ops_.end(), index) == 0) ops_.push_back(index);
        return &rewrite_.op(index);
    }

    // Looks through a few ops that keep the order of the elements.
    Id skip_reshapes(Id id) {
        for (int hops = 0; hops < 3; ++hops) {
            const Op *op = take(id, bnorm_graph_reshape);
            if (!op) op = take(id, bnorm_graph_identity);
            if (op) id = op->inputs[0];
        }
        return id;
    }

    std::optional<double> scalar(Id id) const {
        const Value &value = rewrite_.value(id);
        if (!value.constant || value.tensor.elements() != 1) return std::nullopt;
        return numbers_of(value)[0];
    }

    std::optional<Linear> linear_in(Id id) {
        if (const Op *op = take(id, bnorm_graph_scale))
            return Linear{op->inputs[0], op->attributes.factor, op->attributes.bias};
        for (const Kind kind : {bnorm_graph_add, bnorm_graph_multiply, bnorm_graph_divide}) {
            const Index index = rewrite_.producer(id, kind);
            for (int side = 1; index != none && side >= (kind == bnorm_graph_divide ? 1 : 0);
                 --side) {
                const std::optional<double> number = scalar(rewrite_.op(index).inputs[side]);
                if (!number) continue;
                const Id operand = take(id, kind)->inputs[1 - side];
                if (kind == bnorm_graph_add) return Linear{operand, 1, *number};
                return Linear{operand, kind == bnorm_graph_divide ? 1 / *number : *number, 0};
            }
        }
        return std::nullopt;
    }

    // What is under the square root in the last op's other operand.
    Id root_in(Id id) {
        id = skip_reshapes(id);
        if (const std::optional<Linear> outside = linear_in(id); outside && outside->factor == 1) {
            object("epsilon is added outside the root");
            id = outside->operand;
        } else if (outside) {
            return none;
        }
        const Op *root = nullptr;
        if (rewrite_.op(ops_.front()).kind == bnorm_graph_divide) {
            root = take(id, bnorm_graph_sqrt);
        } else if (const Op *inverse = take(id, bnorm_graph_divide)) {
            if (scalar(inverse->inputs[0]) == 1.0)
                root = take(inverse->inputs[1], bnorm_graph_sqrt);
        } else {
            root = take(id, bnorm_graph_rsqrt);
        }
        return root ? skip_reshapes(root->inputs[0]) : none;
    }

    // Takes off the addition of epsilon. A scale op may also hold the division of a sum.
    Id variance_under(Id id) {
        const std::optional<Linear> added = id == none ? std::nullopt : linear_in(id);
        if (!added) return id;
        epsilon_ = added->bias;
        pending_factor_ = added->factor;
        return added->operand;
    }

    std::optional<Mean> mean_in(Id id) {
        double factor = std::exchange(pending_factor_, 1);
        id = skip_reshapes(id);
        if (const std::optional<Linear> scaled = linear_in(id)) {
            if (scaled->bias != 0) return std::nullopt;
            factor *= scaled->factor;
            id = skip_reshapes(scaled->operand);
        }
        const Op *reduction = take(id, bnorm_graph_reduce_mean);
        if (!reduction && (reduction = take(id, bnorm_graph_reduce_sum))) {
            for (const memory::dim axis : reduction->list())
                factor *= static_cast<double>(tensor(reduction->inputs[0]).dims[axis]);
        }
        if (!reduction) return std::nullopt;
        // 1 / count may have been rounded to f32, unless the data has more digits than that.
        if (!(std::fabs(factor - 1) <= (tensor(id).type == bnorm_f64 ? 1e-15 : 1e-7)))
            object("a sum is not divided by its count");
        return Mean{reduction->inputs[0], reduction->list()};
    }

    Id squared_in(Id id) {
        if (const Op *square = take(id, bnorm_graph_square)) return square->inputs[0];
        const Op *product = take(id, bnorm_graph_multiply);
        return product && product->inputs[0] == product->inputs[1] ? product->inputs[0] : none;
    }

    // The x of `x - mean(x)`, or none. `swapped` asks for `mean(x) - x`.
    Id centered_in(Id id, bool swapped) {
        const size_t taken = ops_.size();
        const std::string objection = objection_;
        const Op *difference = take(id, bnorm_graph_subtract);
        const std::optional<Mean> mean =
            difference ? mean_in(difference->inputs[swapped ? 0 : 1]) : std::nullopt;
        if (!mean || mean->operand != difference->inputs[swapped ? 1 : 0]) {
            ops_.resize(taken);
            objection_ = objection;
            return none;
        }
        x_ = mean->operand;
        if (mean->axes != axes_) object("the two means are over different axes");
        if (!is_statistic(difference->inputs[swapped ? 0 : 1]))
            object("the mean does not line up with its axes");
        return x_;
    }

    void match_deviation(Id numerator, Id squared) {
        const Id centered = centered_in(numerator, false);
        rms_ = centered == none;
        const bool same =
            squared == numerator || (!rms_ && (centered_in(squared, false) == centered ||
                                               centered_in(squared, true) == centered));
        x_ = rms_ ? numerator : centered;
        if (!same) object("the variance is of another value than the one that is divided");
    }

    // The sizes of x along either the reduced axes or the others, with 1 along the rest.
    Dims sizes_along(bool reduced) const {
        Dims sizes = tensor(x_).dims;
        for (size_t axis = 0; axis < sizes.size(); ++axis) {
            if ((std::count(axes_.begin(), axes_.end(), axis) != 0) != reduced) sizes[axis] = 1;
        }
        return sizes;
    }
    bool is_statistic(Id id) const { return tensor(id).broadcasts_as(sizes_along(false)); }

    void check_intermediates() {
        for (size_t i = 1; i < ops_.size(); ++i) {
            const Id id = rewrite_.op(ops_[i]).outputs[0];
            int64_t uses = 0;
            for (const Index index : ops_) {
                const std::vector<Id> &inputs = rewrite_.op(index).inputs;
                uses += std::count(inputs.begin(), inputs.end(), id);
            }
            object(rewrite_.why_needed(id, uses));
        }
    }

    void replace() {
        Fusion fusion(
            rewrite_, ops_,
            {bnorm_graph_layer_norm, rms_ ? "rms_norm" : "layer_norm", {}, {output()}, {}});
        Op &fused = fusion.op;
        fused.inputs = {x_, fusion.take_parameter(bnorm_graph_multiply, sizes_along(true), "a row"),
                        fusion.take_parameter(bnorm_graph_add, sizes_along(true), "a row")};
        fused.set_list(axes_);
        fused.attributes.epsilon = epsilon_;
        fused.attributes.rms = rms_;
        fusion.finish(rewrite_.value(fusion.output()).producer);
    }

    Rewrite &rewrite_;
    std::vector<Index> ops_;
    std::string objection_;
    Id x_ = none;
    Dims axes_;
    double epsilon_ = 0;
    double pending_factor_ = 1;
    bool rms_ = false;
};

}  // namespace

void fuse_spelled_out_norm(Rewrite &rewrite, Index last) {
    const Op &op = rewrite.op(last);
    Matcher(rewrite, last).try_with(op.inputs[0], op.inputs[1]);
    if (op.kind == bnorm_graph_multiply && !rewrite.is_taken(last))
        Matcher(rewrite, last).try_with(op.inputs[1], op.inputs[0]);
}

}  // namespace bnorm::impl::graph
