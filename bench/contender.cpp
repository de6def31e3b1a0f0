// Sets a library up to run a problem. The build compiles this file a second time for oneDNN.
#include <bnorm.hpp>

#include <vector>

#include "problem.hpp"

namespace bench {
namespace {

using namespace bnorm;

// Runs through the C call, so that the time is the library's alone.
Contender prepare(const primitive_desc &desc, const engine &cpu, const Buffers &buffers) {
    std::vector<memory> memories;
    std::vector<bnorm_exec_arg_t> args;
    for (const auto &[id, buffer] : buffers) {
        const memory::desc md = desc.query_md(query::exec_arg_md, id);
        if (md.is_zero()) continue;
        memories.emplace_back(md, cpu, buffer);
        args.push_back({id, memories.back().get()});
    }
    return {
        desc.impl_info_str(), [ready = primitive(desc), queue = stream(cpu), memories, args, cpu] {
            error::wrap_c_api(bnorm_primitive_execute(ready.get(), queue.get(),
                                                      static_cast<int>(args.size()), args.data()),
                              "execution failed");
        }};
}

}  // namespace

std::optional<Contender> make_bnorm_contender(const Problem &problem, const Buffers &buffers) {
    const engine cpu(engine::kind::cpu, 0);
    const memory::desc data(problem.shape.dims, static_cast<memory::data_type>(problem.type),
                            static_cast<memory::format_tag>(problem.tag));
    const bool inference = problem.pass == Pass::inference;
    auto flags = static_cast<normalization_flags>(problem.flags);
    if (inference) flags |= normalization_flags::use_global_stats;
    const float epsilon = problem.shape.epsilon;
    const bool allow_empty = true;

    const batch_normalization_forward::primitive_desc forward(
        cpu, inference ? prop_kind::forward_inference : prop_kind::forward_training, data, data,
        epsilon, flags, primitive_attr(), allow_empty);
    if (!forward) return std::nullopt;
    const Contender forward_pass = prepare(forward, cpu, buffers);
    if (problem.pass != Pass::backward) return forward_pass;

    const batch_normalization_backward::primitive_desc backward(cpu, prop_kind::backward, data,
                                                                data, data, epsilon, flags, forward,
                                                                primitive_attr(), allow_empty);
    if (!backward) return std::nullopt;
    forward_pass.run();  // For the statistics and the mask.
    return prepare(backward, cpu, buffers);
}

std::string bnorm_version_text() {
    const version_t &v = *version();
    return std::to_string(v.major) + "." + std::to_string(v.minor) + "." + std::to_string(v.patch);
}

}  // namespace bench
