// Sets a library up to run a problem. The build compiles this file a second time for oneDNN, so
// it cannot include descriptors.hpp, which declares its first two functions.
#include <bnorm.hpp>
#include <vector>

#include "problem.hpp"

namespace bench {

using namespace bnorm;

std::pair<primitive_desc, primitive_desc> describe_problem(const Problem &problem,
                                                           const engine &device) {
    const memory::desc data(problem.shape.dims, static_cast<memory::data_type>(problem.type),
                            static_cast<memory::format_tag>(problem.tag));
    const bool inference = problem.pass == Pass::inference;
    auto flags = static_cast<normalization_flags>(problem.flags);
    if (inference) flags |= normalization_flags::use_global_stats;
    const float epsilon = problem.shape.epsilon;
    const bool allow_empty = true;

    const batch_normalization_forward::primitive_desc forward(
        device, inference ? prop_kind::forward_inference : prop_kind::forward_training, data, data,
        epsilon, flags, primitive_attr(), allow_empty);
    if (!forward || problem.pass != Pass::backward) return {primitive_desc(), forward};
    return {forward, batch_normalization_backward::primitive_desc(
                         device, prop_kind::backward, data, data, data, epsilon, flags, forward,
                         primitive_attr(), allow_empty)};
}

std::unordered_map<int, memory> wrap_buffers(const primitive_desc &desc, const Buffers &buffers) {
    std::unordered_map<int, memory> memories;
    for (const auto &[id, buffer] : buffers) {
        const memory::desc md = desc.query_md(query::exec_arg_md, id);
        if (!md.is_zero()) memories[id] = memory(md, desc.get_engine(), buffer);
    }
    return memories;
}

std::optional<Contender> make_bnorm_contender(const Problem &problem, const Buffers &buffers) {
    const engine cpu(engine::kind::cpu, 0);
    const stream queue(cpu);
    const auto [before, timed] = describe_problem(problem, cpu);
    if (!timed) return std::nullopt;
    if (before) primitive(before).execute(queue, wrap_buffers(before, buffers));

    // It runs through the C call, so that the time is the library's alone.
    const std::unordered_map<int, memory> memories = wrap_buffers(timed, buffers);
    std::vector<bnorm_exec_arg_t> args;
    args.reserve(memories.size());
    for (const auto &[id, tensor] : memories) args.push_back({id, tensor.get()});
    const auto run = [cpu, queue, memories, args, ready = primitive(timed)] {
        error::wrap_c_api(bnorm_primitive_execute(ready.get(), queue.get(),
                                                  static_cast<int>(args.size()), args.data()),
                          "execution failed");
    };
    return Contender{timed.impl_info_str(), run};
}

std::string bnorm_version_text() {
    const version_t &v = *version();
    return std::to_string(v.major) + "." + std::to_string(v.minor) + "." + std::to_string(v.patch);
}

}  // namespace bench
