// Sets a library up to run the passes that a fusion saves. The build compiles this file a second
// time for oneDNN.
#include <bnorm.hpp>

#include "fusions.hpp"

namespace bench {

using namespace bnorm;

namespace {

memory wrap(const Problem &problem, const memory::dims &dims, int type, void *buffer) {
    static const engine cpu(engine::kind::cpu, 0);
    return {
        {dims, static_cast<memory::data_type>(type), static_cast<memory::format_tag>(problem.tag)},
        cpu,
        buffer};
}

template <class Desc>
std::optional<Contender> contender_for(const Desc &desc,
                                       const std::unordered_map<int, memory> &args) {
    if (!desc) return std::nullopt;
    return Contender{desc.impl_info_str(),
                     [args, queue = stream(desc.get_engine()), ready = primitive(desc.get())] {
                         ready.execute(queue, args);
                     }};
}

}  // namespace

std::optional<Contender> make_bnorm_adder(const Fusion &fusion, const Buffers &buffers) {
    const Problem &problem = fusion.problem;
    const bool broadcasts = problem.groups > 0;
    const memory::dims &dims = problem.shape.dims;
    const memory sum =
        wrap(problem, dims, problem.type, buffers.at(broadcasts ? BNORM_ARG_SRC : BNORM_ARG_SRC_1));
    memory other =
        wrap(problem, dims, problem.type, buffers.at(broadcasts ? BNORM_ARG_SRC_1 : BNORM_ARG_SRC));
    const engine cpu = sum.get_engine();
    // Only our header defines this, whichever name it is given. Our add is a reorder with a sum.
#ifdef BNORM_ARG_INV_STD
    if (broadcasts)
        other = {{dims, sum.get_desc().get_data_type(), {dims[1], 1, 0, 0}},
                 cpu,
                 other.get_data_handle()};
    post_ops accumulate;
    accumulate.append_sum();
    primitive_attr attr;
    attr.set_post_ops(accumulate);
    return contender_for(reorder::primitive_desc(other, sum, attr),
                         {{BNORM_ARG_FROM, other}, {BNORM_ARG_TO, sum}});
#else
    if (broadcasts)
        other = wrap(problem, {dims[0], dims[1], 1, 1}, problem.type, other.get_data_handle());
    return contender_for(
        binary::primitive_desc(cpu, algorithm::binary_add, sum.get_desc(), other.get_desc(),
                               sum.get_desc(), primitive_attr(), true),
        {{BNORM_ARG_SRC_0, sum}, {BNORM_ARG_SRC_1, other}, {BNORM_ARG_DST, sum}});
#endif
}

std::optional<Contender> make_bnorm_quantizer(const Fusion &fusion, const Buffers &buffers) {
    const Problem &problem = fusion.problem;
    const memory::dims &dims = problem.shape.dims;
    const memory from = wrap(problem, dims, problem.type, buffers.at(BNORM_ARG_DST));
    const memory to = wrap(problem, dims, fusion.quantized_type, buffers.at(BNORM_ARG_WORKSPACE));
    const memory scales(
        {{fusion.has_row_scales ? dims[0] : 1}, memory::data_type::f32, memory::format_tag::x},
        from.get_engine(), buffers.at(BNORM_ARG_VARIANCE));
    primitive_attr attr;
    attr.set_scales_mask(BNORM_ARG_DST, fusion.has_row_scales ? 1 : 0);
    return contender_for(reorder::primitive_desc(from, to, attr, true),
                         {{BNORM_ARG_FROM, from},
                          {BNORM_ARG_TO, to},
                          {BNORM_ARG_ATTR_SCALES | BNORM_ARG_DST, scales}});
}

}  // namespace bench
