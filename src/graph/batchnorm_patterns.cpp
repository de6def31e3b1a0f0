// What fuses with a batchnorm, or with its gradient.
#include "graph/partition.hpp"
#include "graph/rewrite.hpp"

namespace bnorm::impl::graph {
namespace {

// An op that fusion has made already has more inputs or outputs, or an activation.
bool is_plain(const Op &op) {
    return op.inputs.size() == 5 && op.activation == bnorm_graph_identity;
}

// The first op that reads any of a batchnorm's statistics, or else the end of the graph.
Index first_use_of_statistics(const Rewrite &rewrite, const Op &batchnorm) {
    auto first = static_cast<Index>(rewrite.source().ops.size());
    for (size_t i = 1; i < batchnorm.outputs.size(); ++i) {
        const Value &statistic = rewrite.value(batchnorm.outputs[i]);
        if (statistic.uses > 0) first = std::min(first, statistic.first_consumer);
    }
    return first;
}

std::string why_not_foldable(const Rewrite &rewrite, const Op &convolution, const Op &batchnorm) {
    if (!batchnorm.attributes.is_test) return "the batchnorm is training";
    if ((convolution.attributes.channels_last != 0) != (batchnorm.attributes.channels_last != 0)) {
        return "the convolution and the batchnorm have their channels on different axes";
    }
    for (const Op *op : {&convolution, &batchnorm}) {
        for (size_t i = 1; i < op->inputs.size(); ++i) {
            const Id id = op->inputs[i];
            if (id != none && !rewrite.value(id).constant)
                return concat("%", id, " is not a constant");
        }
    }
    return rewrite.why_needed(convolution.outputs[0]);
}

}  // namespace

void fold_into_convolution(Rewrite &rewrite, Index batchnorm) {
    const Op &norm = rewrite.op(batchnorm);
    const Index convolution =
        std::max(rewrite.producer(norm.inputs[bn_x], bnorm_graph_conv2d),
                 rewrite.producer(norm.inputs[bn_x], bnorm_graph_depthwise_conv2d));
    if (convolution == none || !is_plain(norm)) return;
    Op folded = rewrite.op(convolution);
    const std::string reason = why_not_foldable(rewrite, folded, norm);
    if (!reason.empty()) return rewrite.leave({convolution}, reason);

    const engine cpu(engine::kind::cpu, 0);
    std::unordered_map<int, memory> args;
    for (const auto &[arg, id] : {std::pair{BNORM_ARG_WEIGHTS, folded.inputs[1]},
                                  {BNORM_ARG_BIAS, folded.inputs[2]},
                                  {BNORM_ARG_SCALE, norm.inputs[bn_scale]},
                                  {BNORM_ARG_SHIFT, norm.inputs[bn_shift]},
                                  {BNORM_ARG_MEAN, norm.inputs[bn_mean]},
                                  {BNORM_ARG_VARIANCE, norm.inputs[bn_variance]}}) {
        if (id != none) args[arg] = on_host(rewrite.value(id), cpu);
    }
    const auto type_of = [&](int arg) { return args.at(arg).get_desc().get_data_type(); };
    const Tensor weights = rewrite.value(folded.inputs[1]).tensor;
    const Tensor bias{{weights.dims[0]}, weights.type};
    primitive_attr attr;
    attr.set_epsilon_f64(norm.attributes.epsilon);
    attr.set_parameter_types(type_of(BNORM_ARG_SCALE), type_of(BNORM_ARG_MEAN));
    args[BNORM_ARG_FOLDED_WEIGHTS] = memory(weights.desc(), cpu);
    args[BNORM_ARG_FOLDED_BIAS] = memory(bias.desc(), cpu);
    folding({cpu, weights.desc(), type_of(BNORM_ARG_WEIGHTS), 0, 0, 1,
             static_cast<float>(norm.attributes.epsilon),
             normalization_flags::use_scale | normalization_flags::use_shift, attr})
        .execute(stream(cpu), args);

    folded.inputs[1] = rewrite.add_value(weights, args[BNORM_ARG_FOLDED_WEIGHTS].get_data_handle());
    folded.inputs[2] = rewrite.add_value(bias, args[BNORM_ARG_FOLDED_BIAS].get_data_handle());
    folded.outputs = norm.outputs;
    rewrite.replace({convolution, batchnorm}, convolution, std::move(folded));
}

// The fused op runs in the place of the batchnorm if the residual is ready by then, and else in
// that of the add, if no statistic is needed sooner. Both keep every op after its inputs, so no
// cycle can form, and neither takes a search.
void fuse_after_batchnorm(Rewrite &rewrite, Index batchnorm) {
    if (!is_plain(rewrite.op(batchnorm))) return;
    Fusion fusion(rewrite, {batchnorm}, rewrite.op(batchnorm));
    Op &fused = fusion.op;
    const Id y = fusion.output();
    Index place = batchnorm;
    if (const Index add = rewrite.consumer(y, bnorm_graph_add); add != none) {
        const Op &sum = rewrite.op(add);
        const Id residual = sum.inputs[sum.inputs[0] == y ? 1 : 0];
        const bool comes_later = rewrite.value(residual).producer > batchnorm;
        std::string objection;
        if (comes_later && first_use_of_statistics(rewrite, fused) < add) {
            objection =
                concat("the batchnorm's statistics are read before the add, and %", residual,
                       " comes after the batchnorm, so fusing could make a cycle");
        }
        if (rewrite.value(residual).tensor.dims != rewrite.value(y).tensor.dims)
            objection = concat("%", residual, " has another shape");
        if (fusion.take(add, objection)) {
            fused.name += "+add";
            fused.inputs.push_back(residual);
            if (comes_later) place = add;
        }
    }
    fusion.take_activation();
    if (fusion.ops.size() > 1) fusion.finish(place);
}

// If the ReLU went into the training pass of the same x, that hands over its mask.
void fuse_before_gradient(Rewrite &rewrite, Index gradient) {
    Op fused = rewrite.op(gradient);
    const Index relu_grad = rewrite.producer(fused.inputs[grad_diff_y], bnorm_graph_relu_grad);
    if (relu_grad == none || !is_plain(fused)) return;
    const std::string reason = rewrite.why_needed(fused.inputs[grad_diff_y]);
    if (!reason.empty()) return rewrite.leave({relu_grad}, reason);

    Id passed = rewrite.op(relu_grad).inputs[1];
    Op *forward = rewrite.replacement_for(passed);
    if (forward && forward->kind == bnorm_graph_batchnorm &&
        forward->activation == bnorm_graph_relu && !forward->attributes.is_test &&
        forward->inputs[bn_x] == fused.inputs[grad_x] &&
        forward->attributes.channels_last == fused.attributes.channels_last) {
        if (forward->output(bn_mask) == none)
            forward->outputs.push_back(
                rewrite.add_value(workspace_of(*forward, rewrite.value(passed).tensor)));
        passed = forward->outputs[bn_mask];
    }
    fused.name = "relu_grad+" + fused.name;
    fused.activation = bnorm_graph_relu;
    fused.inputs[grad_diff_y] = rewrite.op(relu_grad).inputs[0];
    fused.inputs.push_back(passed);
    rewrite.replace({relu_grad, gradient}, gradient, std::move(fused));
}

}  // namespace bnorm::impl::graph
