// Sets a library up to run a problem. The build compiles this file a second time for oneDNN, so
// it cannot include descriptors.hpp, which declares three of its functions.
#include <bnorm.hpp>
#include <numeric>
#include <vector>

#include "problem.hpp"

// Only our header defines this, whichever name it is given.
#ifdef BNORM_ARG_INV_STD
#define HAS_EXTRAS 1
#else
#define HAS_EXTRAS 0
#endif

namespace bench {

using namespace bnorm;

namespace {

// Describes the passes of a problem. A descriptor is empty if the library does not support it.
class Describer {
public:
    Describer(const Problem &problem, engine device, primitive_attr attr = {})
        : problem_(problem),
          device_(std::move(device)),
          src_(tensor(problem.type, problem.tag)),
          result_(
              tensor(problem.post_op == PostOp::s8 ? bnorm_s8 : problem.result_type, problem.tag)),
          diff_dst_(tensor(problem.type, problem.diff_dst_tag)),
          flags_(static_cast<normalization_flags>(problem.flags)),
          attr_(std::move(attr)) {
        if (problem.pass == Pass::inference && !problem.layer && problem.groups == 0)
            flags_ |= normalization_flags::use_global_stats;
#if HAS_EXTRAS
        if (problem.layer && problem.post_op != PostOp::adaptive) attr_.set_reduced_axes({1});
        if (problem.one_step) attr_.set_variance_mode(variance_mode::one_step);
#endif
        attr_.set_post_ops(settle_post_ops());
        if (problem.post_op == PostOp::s8) attr_.set_scales_mask(BNORM_ARG_DST, 0);
    }

    primitive_desc forward() const {
        if (problem_.groups > 0) return forward_of<group_normalization_forward>(problem_.groups);
        if (!problem_.layer) return forward_of<batch_normalization_forward>();
        if (!HAS_EXTRAS && problem_.shape.dims.size() > 2) return {};
        return forward_of<layer_normalization_forward>();
    }

    // `hint` is forward().
    std::function<primitive_desc()> backward(const primitive_desc &hint) const {
        if (problem_.groups > 0)
            return backward_of<group_normalization_backward, group_normalization_forward>(
                hint, problem_.groups);
        return problem_.layer
                   ? backward_of<layer_normalization_backward, layer_normalization_forward>(hint)
                   : backward_of<batch_normalization_backward, batch_normalization_forward>(hint);
    }

private:
    static constexpr bool allow_empty = true;

    memory::desc tensor(int type, int tag) const {
        return {problem_.shape.dims, static_cast<memory::data_type>(type),
                static_cast<memory::format_tag>(tag)};
    }

    post_ops settle_post_ops() {
        post_ops ops;
        if (const auto activation = activation_of(problem_.post_op))
            ops.append_eltwise(static_cast<algorithm>(activation->algorithm), activation->alpha,
                               activation->beta);
        if (problem_.post_op == PostOp::add) ops.append_binary(algorithm::binary_add, src_);
        if (problem_.post_op != PostOp::adaptive) return ops;
        const memory::data_type type = src_.get_data_type();
        const memory::dim rows = problem_.shape.dims[0];
        const memory::dim width = problem_.shape.elements() / rows;
        const memory::dim tokens = std::gcd(rows, 256);
        src_ = result_ = {{rows / tokens, tokens, width}, type, memory::format_tag::abc};
        // Both are slices of a wider matrix.
        const memory::desc slice({rows / tokens, 1, width}, type,
                                 {std::min<memory::dim>(tokens, 6) * width, width, 1});
        ops.append_binary(algorithm::binary_mul, slice);
        ops.append_binary(algorithm::binary_add, slice);
        return ops;
    }

    template <class Forward, class... Groups>
    primitive_desc forward_of(Groups... groups) const {
        const prop_kind pass = problem_.pass == Pass::inference ? prop_kind::forward_inference
                                                                : prop_kind::forward_training;
        return typename Forward::primitive_desc(device_, pass, src_, result_, groups...,
                                                problem_.shape.epsilon, flags_, attr_, allow_empty);
    }

    template <class Backward, class Forward, class... Groups>
    std::function<primitive_desc()> backward_of(const primitive_desc &hint,
                                                Groups... groups) const {
        return [*this, groups...,
                typed = typename Forward::primitive_desc(hint.get())]() -> primitive_desc {
            return typename Backward::primitive_desc(
                device_, prop_kind::backward, result_, diff_dst_, src_, groups...,
                problem_.shape.epsilon, flags_, typed, attr_, allow_empty);
        };
    }

    Problem problem_;
    engine device_;
    memory::desc src_;
    memory::desc result_;
    memory::desc diff_dst_;
    normalization_flags flags_;
    primitive_attr attr_;
};

// oneDNN's objects do not keep their engine alive.
const engine &cpu() {
    static const engine shared(engine::kind::cpu, 0);
    return shared;
}

// Whether an argument is the operand of a post-op that takes none.
bool lacks_operand(const post_ops &ops, int id) {
    for (int op = 0; op < ops.len(); ++op) {
        if (id == (BNORM_ARG_ATTR_MULTIPLE_POST_OP(op) | BNORM_ARG_SRC_1))
            return ops.kind(op) != primitive::kind::binary;
    }
    return false;
}

}  // namespace

std::pair<primitive_desc, primitive_desc> describe_problem(const Problem &problem,
                                                           const engine &device,
                                                           const primitive_attr &attr = {}) {
    const Describer describer(problem, device, attr);
    const primitive_desc forward = describer.forward();
    if (!forward || problem.pass != Pass::backward) return {primitive_desc(), forward};
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): std::function frees its closure.
    return {forward, describer.backward(forward)()};
}

std::unordered_map<int, memory> wrap_buffers(const primitive_desc &desc, const Buffers &buffers) {
    std::unordered_map<int, memory> memories;
    const post_ops ops = desc.get_primitive_attr().get_post_ops();
    for (const auto &[id, buffer] : buffers) {
        // oneDNN describes such an operand with garbage.
        if (lacks_operand(ops, id)) continue;
        memory::desc md = desc.query_md(query::exec_arg_md, id);
        // oneDNN has no answer for this one, and ignores it if it has no use for it.
        if (id == (BNORM_ARG_ATTR_SCALES | BNORM_ARG_DST))
            md = {{1}, memory::data_type::f32, memory::format_tag::x};
        if (!md.is_zero()) memories[id] = memory(md, desc.get_engine(), buffer);
    }
#if HAS_EXTRAS
    static float batch_weight = 0.1F;
    if (!desc.arg_desc(BNORM_ARG_BATCH_WEIGHT).is_zero()) {
        memories[BNORM_ARG_BATCH_WEIGHT] =
            memory({{1}, memory::data_type::f32, memory::format_tag::x}, cpu(), &batch_weight);
    }
#endif
    return memories;
}

Contender contender_for(const primitive_desc &before, const primitive_desc &timed,
                        const Buffers &buffers) {
    const stream queue(timed.get_engine());
    if (before) primitive(before).execute(queue, wrap_buffers(before, buffers));

    // It runs through the C call, so that the time is the library's alone.
    const std::unordered_map<int, memory> memories = wrap_buffers(timed, buffers);
    std::vector<bnorm_exec_arg_t> args;
    args.reserve(memories.size());
    for (const auto &[id, tensor] : memories) args.push_back({id, tensor.get()});
    const auto run = [queue, memories, args, ready = primitive(timed)] {
        error::wrap_c_api(bnorm_primitive_execute(ready.get(), queue.get(),
                                                  static_cast<int>(args.size()), args.data()),
                          "execution failed");
    };
    return Contender{timed.impl_info_str(), run,
                     static_cast<double>(timed.query_s64(query::memory_consumption_s64))};
}

std::optional<Contender> make_bnorm_contender(const Problem &problem, const Buffers &buffers) {
    const auto [before, timed] = describe_problem(problem, cpu());
    return timed ? std::optional(contender_for(before, timed, buffers)) : std::nullopt;
}

std::optional<Contender> make_bnorm_creator(const Problem &problem) {
#if !HAS_EXTRAS
    set_primitive_cache_capacity(0);
#endif
    const auto [before, timed] = describe_problem(problem, cpu());
    if (!timed) return std::nullopt;
    const Describer describer(problem, cpu());
    std::function<primitive_desc()> describe = [describer] { return describer.forward(); };
    if (before) describe = describer.backward(before);
    return Contender{timed.impl_info_str(), [describe] { const primitive created(describe()); }};
}

std::string bnorm_version_text() {
    const version_t &v = *version();
    return std::to_string(v.major) + "." + std::to_string(v.minor) + "." + std::to_string(v.patch);
}

}  // namespace bench
