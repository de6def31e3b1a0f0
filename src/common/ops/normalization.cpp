#include "common/ops/normalization.hpp"

#include <algorithm>

#include "common/base/data_type.hpp"
#include "common/base/error.hpp"
#include "common/base/names.hpp"
#include "common/memory/derived_desc.hpp"
#include "common/runtime/query.hpp"

namespace bnorm::impl {
namespace {

struct NamedTensor {
    const MemoryDesc &md;
    const char *name;
};

MemoryDesc or_layout_of(const MemoryDesc &md, const MemoryDesc &src) {
    return md.kind == bnorm_format_kind_any ? dense_like(src, md.type) : md;
}

void check_pass(bool backward, bnorm_prop_kind_t pass) {
    if (backward) {
        require(pass == bnorm_backward || pass == bnorm_backward_data, "prop_kind is ", pass,
                "; it must be backward or backward_data");
    } else {
        require(pass == bnorm_forward_training || pass == bnorm_forward_inference, "prop_kind is ",
                pass, "; it must be forward_training or forward_inference");
    }
}

}  // namespace

// Everything that is wrong is reported before anything that is only unsupported.
Normalization::Normalization(Engine &engine, const Request &request, const Rules &rules)
    : SteppedOperation(engine, request.attr),
      name_(rules.name),
      pass_(request.prop_kind),
      flags_(request.flags) {
    problem_.engine = &engine;
    problem_.backward = request.backward;
    check_pass(request.backward, pass_);
    require_flags(flags_, rules.flags | fusion_flags, name_);
    problem_.recipe.statistics_are_given = has(bnorm_use_global_stats);
    problem_.recipe.epsilon = settle_epsilon(request.epsilon);
    settle_tensors(request, rules);
    settle_axes(rules);
}

void Normalization::settle_tensors(const Request &request, const Rules &rules) {
    const auto named = [](const MemoryDesc *md, const char *name) {
        return NamedTensor{non_null(md, name), name};
    };
    const NamedTensor src = named(request.src_desc, "src_desc");
    const NamedTensor result =
        named(request.result_desc, request.backward ? "diff_src_desc" : "dst_desc");
    const NamedTensor diff_dst =
        request.backward ? named(request.diff_dst_desc, "diff_dst_desc") : src;

    require_layout(src.md, src.name);
    require(src.md.ndims >= 2 || attributes().reduced_axes, "src_desc is ", src.md,
            "; it must have rank 2 or more");
    for (const NamedTensor &tensor : {src, result, diff_dst}) {
        require_support(!request.backward || !tensor.md.has_runtime_values(), tensor.name, " is ",
                        tensor.md, "; a backward pass takes no runtime sizes or strides");
    }
    for (const NamedTensor &tensor : {result, diff_dst}) {
        require_same_sizes(tensor.md, tensor.name, src.md);
        if (!src.md.has_runtime_values()) require_fixed_sizes(tensor.md, tensor.name);
    }

    src_ = src.md;
    result_ = or_layout_of(result.md, src_);
    require_writable(result_, result.name);
    if (request.backward) diff_dst_ = or_layout_of(diff_dst.md, src_);

    const bool quantizes = rules.bytes == Bytes::all;
    const bool takes_s8 = !request.backward && (quantizes || has(bnorm_use_global_stats));
    for (const NamedTensor &tensor : {src, result, diff_dst}) {
        const bnorm_data_type_t type = tensor.md.type;
        require_support(
            is_float(type) || (takes_s8 && (quantizes ? size_of(type) == 1 : type == bnorm_s8)),
            tensor.name, " has type ", type, "; ", name_, " takes f32, bf16, f16 and f64, and ",
            quantizes ? "s8, u8, f8_e4m3 and f8_e5m2 forward" : "s8 forward with given statistics");
    }
}

void Normalization::settle_axes(const Rules &rules) {
    const std::optional<AxisList> &list = attributes().reduced_axes;
    AxisSet reduced = list ? AxisSet() : rules.reduced_axes(src_.ndims);
    for (int i = 0; list && i < list->count; ++i) {
        const int axis = settle_axis(list->axes[i], "a reduced axis of attr", src_);
        require(!reduced[axis], "attr has the reduced axis ", axis, " twice; each may appear once");
        reduced.set(axis);
    }
    if (src_.has_runtime_values()) open(OpenBatch(src_, ~reduced, attributes().mask.ndims > 0));
    problem_.space = IndexSpace(batch().with_samples(src_, batch().planned_samples()), reduced);
    problem_.batch = &batch();
    if (!batch()) return;
    const IndexSpace &space = problem_.space;
    (space.kept[0] ? problem_.sample.channels : problem_.sample.positions) =
        (space.kept[0] ? space.channels : space.positions).count() / batch().planned_samples();
}

void Normalization::require_open_axes_among(AxisSet allowed, const char *words) const {
    require_support((batch().axes() & ~allowed).none(), "src_desc is ", src_, "; in ", name_,
                    ", only ", words, " may have a runtime size");
}

// The backward pass accepts the flags of its training pass, though it has no use for these.
void Normalization::settle_running_statistics() {
    const bool updates = has(bnorm_update_running_stats);
    require(updates || (flags_ & running_flags) == 0, "flags is ", flags_,
            "; unbiased_running_variance and keep_running_stats_finite need update_running_stats");
    require(!updates || pass_ != bnorm_forward_inference, "prop_kind is ", pass_,
            "; update_running_stats needs forward_training");
    require(!updates || !has(bnorm_use_global_stats), "flags is ", flags_,
            "; with use_global_stats there are no batch statistics for update_running_stats");
    problem_.recipe.running_variance_is_unbiased = has(bnorm_unbiased_running_variance);
    problem_.recipe.running_statistics_stay_finite = has(bnorm_keep_running_stats_finite);
}

void Normalization::settle_arithmetic() {
    const ResidualDescs &added = attributes().added;
    for (const bnorm_data_type_t type : {src_.type, result_.type, diff_dst_.type, statistics_.type,
                                         weights_.type, diff_weights_.type, running_.type,
                                         added.residual.type, added.bias.type, added.sum.type}) {
        problem_.wide = problem_.wide || type == bnorm_f64;
    }
    for (const PostOp &op : attributes().post_ops.entries)
        problem_.wide = problem_.wide || op.src1.type == bnorm_f64 || op.src2.type == bnorm_f64;
}

void Normalization::settle_steps() {
    const std::vector<PostOp> &ops = attributes().post_ops.entries;
    for (const auto &[argument, scales] : attributes().scales) {
        require_support(!problem_.backward, "attr has scales; the backward pass takes none");
        require_support(scales.mask == 0, "attr has scales with the mask ", scales.mask, "; ",
                        name_, " takes one scale for a tensor, with the mask 0");
    }
    Steps &steps = post_ops_;
    // The first phase of a forward pass ends before any step.
    if (!problem_.backward && problem_.phase == bnorm_phase_reduce) return;
    add_scale(steps, step_multiply, BNORM_ARG_SRC, src_);
    add_post_ops(steps, result_, problem_.wide);
    add_scale(steps, step_divide, BNORM_ARG_DST, src_);
    if (!problem_.backward || steps.empty()) return;
    require_support(ops.size() == 1, "attr has ", ops.size(),
                    " post-ops; the backward pass takes one");
    require_support(steps[0].formula.kind < first_without_gradient, "attr has the post-op ",
                    name_of(ops[0]),
                    "; the backward pass takes relu, clip, elu, swish, "
                    "gelu_tanh, gelu_erf, mish and hardswish");
}

// Sizes, types and layouts may differ, because the gradient is right all the same.
void Normalization::check_hint(const PrimitiveDesc *hint) const {
    if (hint == nullptr) return;
    require_support(hint->operation().kind() == kind(), "hint_fwd_pd is of the kind ",
                    hint->operation().kind(), "; it must be a forward pass of ", name_);
    const auto &forward = static_cast<const Normalization &>(hint->operation());
    const Problem &theirs = forward.problem_;
    require_support(!theirs.backward, "hint_fwd_pd is a backward pass; it must be a forward one");

    unsigned shared = bnorm_use_global_stats | bnorm_rms_norm | bnorm_add_one_to_scale;
    // A scale that the hint lacks is the caller's to give, as ones. oneDNN accepts that too.
    shared |= forward.flags_ & bnorm_use_scale;
    if (recomputes()) shared |= bnorm_use_scale | bnorm_use_shift | bnorm_fuse_norm_add;
    const unsigned differing = (flags_ ^ forward.flags_) & shared;
    require_support(differing == 0, "flags is ", flags_, " and that of hint_fwd_pd ",
                    forward.flags_, "; they must agree in ", FlagLetters{differing});

    const auto require_same = [](bool is_same, const char *what) {
        require_support(is_same, "hint_fwd_pd has another ", what,
                        "; the backward pass must describe the same normalization");
    };
    const auto epsilon_of = [&](const Problem &problem) {
        return problem_.wide ? problem.recipe.epsilon : static_cast<float>(problem.recipe.epsilon);
    };
    require_same(has(bnorm_use_inv_std) || epsilon_of(theirs) == epsilon_of(problem_), "epsilon");
    require_same(forward.src_.ndims != src_.ndims || theirs.space.reduced == problem_.space.reduced,
                 "set of reduced axes");
    require_same(theirs.space.groups.size == problem_.space.groups.size, "size of group");
    require_same(static_cast<bool>(theirs.mask) == static_cast<bool>(problem_.mask), "mask");
    require_same(!recomputes() || !forward.is_narrow(forward.attributes().normalized_type),
                 "normalized type");

    const Steps &steps = forward.post_ops_;
    // As in oneDNN, a flag's ReLU may be left to the caller.
    const bool leaves_relu = post_ops_.empty() && forward.fuses_relu() && steps.size() == 1 &&
                             steps[0].formula.kind == step_relu;
    const bool adds_post_op =
        forward.attributes().post_ops.entries.empty() && !attributes().post_ops.entries.empty();
    require_same(leaves_relu || (steps.size() == post_ops_.size() && !adds_post_op &&
                                 same_function(forward.activation(), activation())),
                 "activation, post-op or scale");
}

const MemoryDesc &Normalization::spread(const MemoryDesc &vector, AxisSet axes) {
    return planned(broadcast(vector, axes, src_));
}

const MemoryDesc &Normalization::as_statistic(const MemoryDesc &vector) {
    return problem_.space.groups ? planned(vector) : spread(vector, problem_.space.kept);
}

Operand Normalization::take_tensor(int id, Access access, const MemoryDesc &md, bool optional) {
    take(id, access, Match::tensor, md).optional = optional;
    return {id, batch() ? planned(md) : md, problem_.space.kept | problem_.space.reduced};
}

void Normalization::take_data() {
    PerTensor<Operand> &data = problem_.data;
    const bool backward = problem_.backward;
    data.src = take_tensor(BNORM_ARG_SRC, Access::input, src_);
    if (backward) data.diff_dst = take_tensor(BNORM_ARG_DIFF_DST, Access::input, diff_dst_);
    if (problem_.phase == bnorm_phase_reduce) return;
    data.result = take_tensor(backward ? BNORM_ARG_DIFF_SRC : BNORM_ARG_DST, Access::output,
                              result_, backward);
}

void Normalization::take_statistics() {
    if (!reads_statistics() && !is_training()) return;
    const Access access = reads_statistics() ? Access::input : Access::output;
    const Match match = statistics_.is_contiguous() ? Match::vector : Match::tensor;
    const MemoryDesc &layout = as_statistic(statistics_);
    const auto statistic = [&](int id, bool optional) {
        take(id, access, match, statistics_).optional = optional;
        return Operand(id, layout, problem_.space.kept);
    };
    const bool inverse = has(bnorm_use_inv_std);
    if (problem_.recipe.statistics != Statistics::mean_square)
        problem_.mean = statistic(BNORM_ARG_MEAN, false);
    if (inverse) problem_.inv_std = statistic(BNORM_ARG_INV_STD, false);
    if (!inverse || access == Access::output)
        problem_.variance = statistic(BNORM_ARG_VARIANCE, inverse);
}

void Normalization::take_scale_and_shift() {
    const AxisSet axes = problem_.parameter_axes;
    const auto input = [&](int id) {
        take(id, Access::input, Match::vector, weights_);
        return Operand(id, *(problem_.parameter_layout = &spread(weights_, axes)), axes);
    };
    const auto gradient = [&](int id) {
        take(id, Access::output, Match::vector, diff_weights_).optional = true;
        return Operand(id, *(problem_.parameter_layout = &spread(diff_weights_, axes)), axes);
    };
    const bool backward = problem_.backward;
    const bool finds_dst = !backward || recomputes();
    if (has(bnorm_use_scale) && (finds_dst || problem_.phase != bnorm_phase_reduce))
        problem_.scale = input(BNORM_ARG_SCALE);
    if (has(bnorm_use_shift) && finds_dst) problem_.shift = input(BNORM_ARG_SHIFT);
    if (has(bnorm_use_scale) && backward) problem_.diff_scale = gradient(BNORM_ARG_DIFF_SCALE);
    if (has(bnorm_use_shift) && backward) problem_.diff_shift = gradient(BNORM_ARG_DIFF_SHIFT);
}

void Normalization::take_running_statistics() {
    if (!has(bnorm_update_running_stats) || !is_training()) return;
    const MemoryDesc &layout = as_statistic(running_);
    take(BNORM_ARG_RUNNING_MEAN, Access::output, Match::vector, running_);
    take(BNORM_ARG_RUNNING_VARIANCE, Access::output, Match::vector, running_);
    problem_.running_mean = {BNORM_ARG_RUNNING_MEAN, layout, problem_.space.kept};
    problem_.running_variance = {BNORM_ARG_RUNNING_VARIANCE, layout, problem_.space.kept};
    batch_weight_ = describe_vector(1, parameter_type(bnorm_data_type_undef, src_));
    take(BNORM_ARG_BATCH_WEIGHT, Access::input, Match::scalar, batch_weight_);
}

void Normalization::check(const Arguments &args) const {
    const double weight = batch_weight_in(args);
    require(weight >= 0 && weight <= 1, ArgumentName{BNORM_ARG_BATCH_WEIGHT}, " is ", weight,
            "; it must be from 0 to 1");
    if (!problem_.backward || problem_.phase == bnorm_phase_reduce || problem_.space.is_empty())
        return;
    require(args[BNORM_ARG_DIFF_SRC] || args[BNORM_ARG_DIFF_SRC_1] || args[BNORM_ARG_DIFF_SCALE] ||
                args[BNORM_ARG_DIFF_SHIFT],
            ArgumentName{BNORM_ARG_DIFF_SRC},
            " is missing; the primitive needs it or another gradient");
}

std::string Normalization::describe() const {
    std::string text = concat(pass_, ",src ", src_);
    if (problem_.backward) text += concat("; diff_dst ", diff_dst_);
    text += concat(problem_.backward ? "; diff_src " : "; dst ", result_, ",flags ",
                   FlagLetters{flags_});
    text += describe_fusions() + describe_steps();
    if (attributes().reduced_axes) {
        text += " axes";
        for (int axis = 0; axis < src_.ndims; ++axis) {
            if (problem_.space.reduced[axis]) text += concat(" ", axis);
        }
    }
    if (problem_.phase != bnorm_phase_all)
        text += problem_.phase == bnorm_phase_reduce ? " reduce" : " apply";
    if (problem_.recipe.statistics == Statistics::raw_moments) text += " one_step";
    return concat(text, " eps ", problem_.recipe.epsilon);
}

bool Normalization::answer(bnorm_query_t what, void *result) const {
    if (what != bnorm_query_prop_kind)
        return reply_with_options(what, result, problem_.recipe.epsilon, flags_);
    reply(result, pass_);
    return true;
}

const MemoryDesc *Normalization::descriptor(bnorm_query_t what, int index) const {
    const auto only_if = [](bool present, const MemoryDesc *md) { return present ? md : nullptr; };
    const bool is_stat = index == 1 || index == 2;
    // As in oneDNN, either of scale and shift makes the questions about both answer, and so it is
    // with mean and variance.
    const bool has_weights = has(bnorm_use_scale) || has(bnorm_use_shift);
    const MemoryDesc *weights = only_if(has_weights, &weights_);
    const MemoryDesc *diff_weights = only_if(has_weights && problem_.backward, &diff_weights_);
    const MemoryDesc *statistics =
        only_if(argument(BNORM_ARG_VARIANCE) || argument(BNORM_ARG_INV_STD), &statistics_);
    switch (what) {
        case bnorm_query_src_md:
            return is_stat ? only_if(reads_statistics(), statistics) : only_if(index == 0, &src_);
        case bnorm_query_dst_md:
            return is_stat ? only_if(!reads_statistics(), statistics)
                           : only_if(index == 0, argument(BNORM_ARG_DST));
        case bnorm_query_diff_src_md: return only_if(index == 0, argument(BNORM_ARG_DIFF_SRC));
        case bnorm_query_diff_dst_md: return only_if(index == 0, argument(BNORM_ARG_DIFF_DST));
        case bnorm_query_weights_md: return only_if(index == 0 || index == 1, weights);
        case bnorm_query_diff_weights_md: return only_if(index == 0 || index == 1, diff_weights);
        case bnorm_query_exec_arg_md:
            if (index == BNORM_ARG_SCALE || (index == BNORM_ARG_SHIFT && !problem_.backward)) {
                return weights;
            }
            if (index == BNORM_ARG_DIFF_SCALE || index == BNORM_ARG_DIFF_SHIFT) return diff_weights;
            return index == BNORM_ARG_MEAN ? statistics : argument(index);
        case bnorm_query_workspace_md: return only_if(index == 0, argument(BNORM_ARG_WORKSPACE));
        default: return nullptr;
    }
}

}  // namespace bnorm::impl
