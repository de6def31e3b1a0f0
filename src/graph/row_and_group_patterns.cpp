// What fuses with a layer or a group normalization: the reshapes and the affine step that make it
// one of groups, an add before it, and an activation.
#include <algorithm>
#include <utility>

#include "graph/rewrite.hpp"

namespace bnorm::impl::graph {
namespace {

// The sizes of a tensor's axes, and whether each is reduced. Any two lists that normalize the same
// elements together are equal.
class Roles {
public:
    void add(memory::dim size, bool is_reduced) {
        if (size == 1) return;
        if (axes_.empty() || axes_.back().second != is_reduced) axes_.emplace_back(1, is_reduced);
        axes_.back().first *= size;
        if (!is_reduced) kept *= size;
    }
    bool operator==(const Roles &other) const { return axes_ == other.axes_; }

    memory::dim kept = 1;

private:
    std::vector<std::pair<memory::dim, bool>> axes_;
};

Roles roles_of_groups(const Tensor &x, memory::dim groups, bool channels_last) {
    Roles roles;
    for (int axis = 0; axis < x.rank(); ++axis) {
        const bool has_channels = axis == (channels_last ? x.rank() - 1 : 1);
        if (has_channels) roles.add(groups, false);
        roles.add(has_channels ? x.dims[axis] / groups : x.dims[axis], axis > 0);
    }
    return roles;
}

Roles roles_of(const Op &norm, const Tensor &x) {
    if (norm.kind == bnorm_graph_group_norm)
        return roles_of_groups(x, norm.attributes.groups, norm.attributes.channels_last != 0);
    const Dims axes = norm.list();
    Roles roles;
    for (int axis = 0; axis < x.rank(); ++axis)
        roles.add(x.dims[axis], std::count(axes.begin(), axes.end(), axis) != 0);
    return roles;
}

// Exporters give an instance normalization a scale of ones and a shift of zeros.
bool changes_nothing(const Rewrite &rewrite, Id parameter, double neutral) {
    if (parameter == none) return true;
    if (!rewrite.value(parameter).constant) return false;
    const std::vector<double> numbers = numbers_of(rewrite.value(parameter));
    return std::all_of(numbers.begin(), numbers.end(), [&](double n) { return n == neutral; });
}

// Takes a reshape, a normalization and a reshape back, if they normalize groups of x.
void take_groups(Rewrite &rewrite, Fusion &fusion) {
    const Op norm = fusion.op;
    const Index before = rewrite.producer(norm.inputs[0], bnorm_graph_reshape);
    const Index after = rewrite.consumer(fusion.output(), bnorm_graph_reshape);
    if (before == none || after == none || norm.attributes.rms) return;
    const Id x = rewrite.op(before).inputs[0];
    const Tensor &tensor = rewrite.value(x).tensor;
    if (tensor.rank() < 2 || tensor.elements() == 0 ||
        rewrite.value(rewrite.op(after).outputs[0]).tensor.dims != tensor.dims)
        return;

    const Roles roles = roles_of(norm, rewrite.value(norm.inputs[0]).tensor);
    const memory::dim groups = roles.kept / tensor.dims[0];
    const auto fits = [&](int axis) {
        return groups > 0 && tensor.dims[axis] % groups == 0 &&
               roles == roles_of_groups(tensor, groups, axis != 1);
    };
    const int axis = fits(1) ? 1 : tensor.rank() - 1;
    if (!fits(axis)) return;
    const bool is_affine = !changes_nothing(rewrite, norm.inputs[1], 1) ||
                           !changes_nothing(rewrite, norm.inputs[2], 0);
    if (!fusion.take(after, is_affine ? "the groups have a scale or a shift of their own"
                                      : rewrite.why_needed(norm.inputs[0])))
        return;
    fusion.ops.push_back(before);

    Dims by_channel(tensor.rank(), 1);
    by_channel[axis] = tensor.dims[axis];
    Op &op = fusion.op;
    op.inputs = {x, fusion.take_parameter(bnorm_graph_multiply, by_channel, "the channels"),
                 fusion.take_parameter(bnorm_graph_add, by_channel, "the channels")};
    op.kind = bnorm_graph_group_norm;
    op.name = name_of(op.kind);
    op.attributes = {};
    op.attributes.epsilon = norm.attributes.epsilon;
    op.attributes.groups = groups;
    op.attributes.channels_last = axis != 1;
}

// Takes an add that makes x, and returns the place of the fused op, which was `place`. It moves up
// to the add if another op reads the sum before that.
Index take_add(Rewrite &rewrite, Fusion &fusion, Index place) {
    Op &op = fusion.op;
    const Id sum = op.inputs[norm_x];
    const Index add = rewrite.producer(sum, bnorm_graph_add);
    if (add == none) return place;
    const auto leave = [&](const std::string &reason) {
        rewrite.leave({add}, reason);
        return place;
    };

    const Value &total = rewrite.value(sum);
    Id x = rewrite.op(add).inputs[0];
    Id residual = rewrite.op(add).inputs[1];
    if (rewrite.value(x).tensor.dims != total.tensor.dims) std::swap(x, residual);
    if (rewrite.value(x).tensor.dims != total.tensor.dims ||
        rewrite.value(residual).tensor.rank() != total.tensor.rank())
        return leave("one input must have the shape of the sum, and the other its rank");

    const bool is_needed = !rewrite.why_needed(sum).empty();
    const bool moves_up = total.uses > 1 && total.first_consumer != place;
    for (const Id parameter : {op.inputs[norm_scale], op.inputs[norm_shift]}) {
        const Index producer = parameter == none ? none : rewrite.value(parameter).producer;
        if (parameter == sum ||
            (moves_up && producer != none && (producer > add || rewrite.is_taken(producer))))
            return leave(concat("%", sum, " is read before %", parameter, " is made"));
    }
    op.inputs[norm_x] = x;
    op.inputs.push_back(residual);
    if (is_needed) op.outputs.push_back(sum);
    op.name = "add+" + op.name;
    fusion.ops.push_back(add);
    return moves_up ? add : place;
}

}  // namespace

void fuse_around_norm(Rewrite &rewrite, Index norm) {
    const Op &op = rewrite.op(norm);
    if (op.activation != bnorm_graph_identity || op.input(norm_residual) != none) return;
    Fusion fusion(rewrite, {norm}, op);
    take_groups(rewrite, fusion);
    const Index place = take_add(rewrite, fusion, rewrite.value(fusion.output()).producer);
    fusion.take_activation();
    if (fusion.ops.size() > 1) fusion.finish(place);
}

}  // namespace bnorm::impl::graph
