// The shapes and types of each op's outputs, and the checks of its inputs.
#include <algorithm>

#include "common/base/data_type.hpp"
#include "graph/graph.hpp"

namespace bnorm::impl::graph {
namespace {

class Inference {
public:
    Inference(const bnorm_graph &graph, Op &op)
        : graph_(graph), op_(op), attributes_(op.attributes) {}

    std::vector<Tensor> outputs() {
        check(attributes_.list_length >= 0 && attributes_.list_length <= BNORM_MAX_NDIMS,
              "list_length is ", attributes_.list_length, "; it must be from 0 to ",
              BNORM_MAX_NDIMS);
        switch (op_.kind) {
            case bnorm_graph_batchnorm: return batchnorm();
            case bnorm_graph_batch_norm_grad: return batch_norm_grad();
            case bnorm_graph_layer_norm: return {layer_norm()};
            case bnorm_graph_group_norm: return {group_norm()};
            case bnorm_graph_add:
            case bnorm_graph_subtract:
            case bnorm_graph_multiply:
            case bnorm_graph_divide: return {broadcast()};
            case bnorm_graph_reduce_mean:
            case bnorm_graph_reduce_sum: return {reduce()};
            case bnorm_graph_relu_grad:
                expect_inputs(2);
                expect_like(1, "y", in(0));
                return {in(0)};
            case bnorm_graph_reshape: return {reshape()};
            case bnorm_graph_transpose: return {transpose()};
            case bnorm_graph_conv2d:
            case bnorm_graph_depthwise_conv2d: return {convolution()};
            default: expect_inputs(1); return {in(0)};
        }
    }

private:
    template <class... Pieces>
    void check(bool condition, const Pieces &...message) const {
        require(condition, op_.name, ": ", message...);
    }

    const Tensor &in(size_t i) const { return graph_.tensor(op_.inputs[i]); }

    void expect_inputs(size_t required, size_t optional = 0) {
        const size_t given = op_.inputs.size();
        check(given >= required && given <= required + optional, "ninputs is ", given,
              "; it takes ", required, optional > 0 ? concat(" to ", required + optional) : "");
        for (size_t i = 0; i < required; ++i)
            check(op_.inputs[i] != none, "inputs[", i, "] is none; it is required");
        op_.inputs.resize(required + optional, none);
    }

    void expect_like(size_t i, const char *name, const Tensor &wanted) const {
        if (op_.inputs[i] == none) return;
        check(in(i).dims == wanted.dims && in(i).type == wanted.type, name, " is ", in(i).text(),
              "; with ", in(0).text(), " as the first input it must be ", wanted.text());
    }

    // Two parameters have these dims, and one float type.
    void expect_pair(size_t i, const char *first, const char *second, const Dims &dims) const {
        const size_t leader = op_.inputs[i] == none ? i + 1 : i;
        if (op_.inputs[leader] == none) return;
        const Tensor wanted{dims, is_float(in(leader).type) ? in(leader).type : bnorm_f32};
        expect_like(i, first, wanted);
        expect_like(i + 1, second, wanted);
    }

    void check_normalization(const Tensor &x, int lowest_rank) const {
        check(is_float(x.type) && x.rank() >= lowest_rank, "x is ", x.text(),
              "; it must have a float type and rank ", lowest_rank, " or more");
        check(attributes_.epsilon >= 0, "epsilon is ", attributes_.epsilon,
              "; it must be zero or positive");
    }

    Dims channels_of(const Tensor &x) const {
        return {attributes_.channels_last ? x.dims.back() : x.dims[1]};
    }

    // The list as distinct axes of the first input, which the op then keeps in that form.
    Dims settle_axes(bool sorted) {
        Dims axes = op_.list();
        const int rank = in(0).rank();
        for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
            check(*axis >= -rank && *axis < rank, "an axis is ", *axis, "; x is ", in(0).text());
            if (*axis < 0) *axis += rank;
            check(std::count(axes.begin(), axis, *axis) == 0, "axis ", *axis, " appears twice");
        }
        if (sorted) std::sort(axes.begin(), axes.end());
        op_.set_list(axes);
        return axes;
    }

    Dims sizes_along(const Dims &axes) const {
        Dims sizes;
        for (const memory::dim axis : axes) sizes.push_back(in(0).dims[axis]);
        return sizes;
    }

    std::vector<Tensor> batchnorm() {
        expect_inputs(5);
        const Tensor &x = in(bn_x);
        check_normalization(x, 2);
        expect_pair(bn_scale, "scale", "shift", channels_of(x));
        expect_pair(bn_mean, "mean", "variance", channels_of(x));
        if (attributes_.is_test) return {x};
        check(attributes_.momentum >= 0 && attributes_.momentum <= 1, "momentum is ",
              attributes_.momentum, "; it must be from 0 to 1");
        const Tensor saved{channels_of(x), x.type == bnorm_f64 ? bnorm_f64 : bnorm_f32};
        return {x, saved, saved, in(bn_mean), in(bn_mean)};
    }

    std::vector<Tensor> batch_norm_grad() {
        expect_inputs(5);
        expect_like(grad_x, "x", in(grad_diff_y));
        const Tensor &x = in(grad_x);
        check_normalization(x, 2);
        const Tensor &scale = in(grad_scale);
        expect_like(grad_scale, "scale",
                    {channels_of(x), is_float(scale.type) ? scale.type : bnorm_f32});
        expect_pair(grad_mean, "mean", "variance", channels_of(x));
        return {x, scale, scale};
    }

    Tensor layer_norm() {
        expect_inputs(1, 2);
        check_normalization(in(0), 1);
        expect_pair(1, "scale", "shift", sizes_along(settle_axes(true)));
        return in(0);
    }

    Tensor group_norm() {
        expect_inputs(1, 2);
        check_normalization(in(0), 2);
        const Dims channels = channels_of(in(0));
        const memory::dim groups = settle_size(attributes_.groups, 1, "groups");
        check(groups <= channels[0] && channels[0] % groups == 0, "groups is ", groups,
              "; it must be a divisor of ", channels[0], ", the channels of x");
        expect_pair(1, "scale", "shift", channels);
        return in(0);
    }

    Tensor broadcast() {
        expect_inputs(2);
        Tensor result = in(in(0).rank() >= in(1).rank() ? 0 : 1);
        const Tensor &shorter = in(in(0).rank() >= in(1).rank() ? 1 : 0);
        bool fits = result.type == shorter.type;
        auto size = result.dims.rbegin();
        for (auto other = shorter.dims.rbegin(); other != shorter.dims.rend(); ++other, ++size) {
            fits = fits && (*size == *other || *size == 1 || *other == 1);
            if (*size == 1) *size = *other;
        }
        check(fits, "the inputs are ", in(0).text(), " and ", in(1).text(),
              "; they must have one type, and from the last axis on, sizes that are equal or 1");
        return result;
    }

    Tensor reduce() {
        expect_inputs(1);
        const Dims axes = settle_axes(true);
        Tensor result = in(0);
        for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
            result.dims[*axis] = 1;
            if (!attributes_.keep_dims) result.dims.erase(result.dims.begin() + *axis);
        }
        return result;
    }

    Tensor reshape() {
        expect_inputs(1);
        Tensor result{op_.list(), in(0).type};
        const std::string asked = result.text();
        const auto unknown = std::find(result.dims.begin(), result.dims.end(), -1);
        if (unknown != result.dims.end()) *unknown = 1;
        check(std::all_of(result.dims.begin(), result.dims.end(),
                          [](auto size) { return size >= 0; }),
              "the result is ", asked, "; only one size may be negative, as -1");
        result.desc();
        if (unknown != result.dims.end() && result.elements() > 0)
            *unknown = in(0).elements() / result.elements();
        check(result.elements() == in(0).elements(), "the result is ", asked,
              "; it must have as many elements as x, ", in(0).text());
        op_.set_list(result.dims);
        return result;
    }

    Tensor transpose() {
        expect_inputs(1);
        const Dims axes = settle_axes(false);
        check(axes.size() == in(0).dims.size(), "the list has ", axes.size(), " axes; x is ",
              in(0).text());
        return {sizes_along(axes), in(0).type};
    }

    // Small enough that no product of two overflows.
    memory::dim settle_size(memory::dim &size, memory::dim lowest, const char *name) const {
        check(size >= 0 && size <= INT32_MAX, name, " is ", size,
              "; it must be from 0 to 2^31 - 1");
        return size = std::max(size, lowest);
    }

    Tensor convolution() {
        expect_inputs(2, 1);
        const Tensor &x = in(0);
        const Tensor &weights = in(1);
        const auto check_shapes = [&](bool condition, const auto &...rule) {
            check(condition, "x is ", x.text(), " and weights is ", weights.text(), "; ", rule...);
        };
        check_shapes(x.rank() == 4 && weights.rank() == 4 && x.type == weights.type,
                     "they must have rank 4 and one type");
        const int channel_axis = attributes_.channels_last ? 3 : 1;
        if (op_.kind == bnorm_graph_depthwise_conv2d) attributes_.groups = x.dims[channel_axis];
        const memory::dim groups = settle_size(attributes_.groups, 1, "groups");
        check_shapes(x.dims[channel_axis] % groups == 0 &&
                         x.dims[channel_axis] / groups == weights.dims[1] &&
                         weights.dims[0] % groups == 0,
                     "their channels must agree, in ", groups, " groups");
        expect_like(2, "bias", {{weights.dims[0]}, x.type});

        Tensor result = x;
        result.dims[channel_axis] = weights.dims[0];
        for (int i = 0; i < 2; ++i) {
            memory::dim &size = result.dims[(attributes_.channels_last ? 1 : 2) + i];
            memory::dim kernel = weights.dims[2 + i];
            const memory::dim reach = (settle_size(kernel, 0, "a kernel's size") - 1) *
                                          settle_size(attributes_.dilations[i], 1, "a dilation") +
                                      1;
            size += 2 * settle_size(attributes_.paddings[i], 0, "a padding");
            check_shapes(kernel > 0 && reach <= size, "the kernel must fit in the padded image");
            size = (size - reach) / settle_size(attributes_.strides[i], 1, "a stride") + 1;
        }
        return result;
    }

    const bnorm_graph &graph_;
    Op &op_;
    bnorm_graph_attributes_t &attributes_;
};

}  // namespace

std::vector<Tensor> infer(const bnorm_graph &graph, Op &op) {
    return Inference(graph, op).outputs();
}

}  // namespace bnorm::impl::graph
