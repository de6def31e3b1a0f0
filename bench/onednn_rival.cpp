#include "onednn_rival.hpp"

#include <dnnl.hpp>

namespace bench {

using namespace dnnl;

std::optional<Contender> make_onednn_rival(const Problem &problem, const Buffers &buffers) {
    std::optional<Contender> whole = make_dnnl_contender(problem, buffers);
    if (whole || (problem.flags & dnnl_fuse_norm_add_relu) == 0 || problem.pass == Pass::backward)
        return whole;
    Problem unfused = problem;
    unfused.flags &= ~(dnnl_fuse_norm_add_relu | dnnl_fuse_norm_relu);
    const std::optional<Contender> normalize = make_dnnl_contender(unfused, buffers);
    if (!normalize) return std::nullopt;

    const engine cpu(engine::kind::cpu, 0);
    const memory::desc data(problem.shape.dims, static_cast<memory::data_type>(problem.result_type),
                            static_cast<memory::format_tag>(problem.tag));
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
