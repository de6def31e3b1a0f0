#include "onednn_rival.hpp"

#include <dnnl.hpp>

namespace bench {

using namespace dnnl;

namespace {

memory::desc result_of(const Problem &problem) {
    return {problem.shape.dims, static_cast<memory::data_type>(problem.result_type),
            static_cast<memory::format_tag>(problem.tag)};
}

}  // namespace

std::optional<Contender> with_onednn_activation(MakeContender make, const Problem &problem,
                                                const Buffers &buffers) {
    const std::optional<Activation> activation = activation_of(problem.post_op);
    Problem plain = problem;
    plain.post_op = PostOp::none;
    if (!activation || problem.pass == Pass::backward) return std::nullopt;
    const std::optional<Contender> normalize = make(plain, buffers);
    const engine cpu(engine::kind::cpu, 0);
    const memory::desc data = result_of(problem);
    const eltwise_forward::primitive_desc desc(
        cpu, prop_kind::forward_inference, static_cast<algorithm>(activation->algorithm), data,
        data, activation->alpha, activation->beta, primitive_attr(), true);
    if (!normalize || !desc) return std::nullopt;
    const memory dst(data, cpu, buffers.at(DNNL_ARG_DST));
    const std::unordered_map<int, memory> args{{DNNL_ARG_SRC, dst}, {DNNL_ARG_DST, dst}};
    return Contender{normalize->implementation + "+eltwise",
                     [=, activate = eltwise_forward(desc), queue = stream(cpu)] {
                         normalize->run();
                         activate.execute(queue, args);
                     }};
}

std::optional<Contender> make_onednn_rival(const Problem &problem, const Buffers &buffers) {
    std::optional<Contender> whole = make_dnnl_contender(problem, buffers);
    const bool is_slow = !whole || whole->implementation.find("ref") != std::string::npos;
    if (is_slow && activation_of(problem.post_op))
        return with_onednn_activation(make_dnnl_contender, problem, buffers);
    if (whole || (problem.flags & dnnl_fuse_norm_add_relu) == 0 || problem.pass == Pass::backward)
        return whole;
    Problem unfused = problem;
    unfused.flags &= ~(dnnl_fuse_norm_add_relu | dnnl_fuse_norm_relu);
    const std::optional<Contender> normalize = make_dnnl_contender(unfused, buffers);
    if (!normalize) return std::nullopt;

    const engine cpu(engine::kind::cpu, 0);
    const memory::desc data = result_of(problem);
    post_ops relu;
    relu.append_eltwise(algorithm::eltwise_relu, 0, 0);
    primitive_attr attr;
    attr.set_post_ops(relu);
    const binary add({cpu, algorithm::binary_add, data, data, data, attr});
    const memory dst(data, cpu, buffers.at(DNNL_ARG_DST));
    const std::unordered_map<int, memory> args{
        {DNNL_ARG_SRC_0, dst},
        {DNNL_ARG_SRC_1, {data, cpu, buffers.at(DNNL_ARG_SRC_1)}},
        {DNNL_ARG_DST, dst}};
    return Contender{normalize->implementation + "+add", [=, queue = stream(cpu)] {
                         normalize->run();
                         add.execute(queue, args);
                     }};
}

}  // namespace bench
