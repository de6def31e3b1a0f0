// Sets a library up to run a reorder. The build compiles this file a second time for oneDNN.
#include <bnorm.hpp>

#include "reorders.hpp"

namespace bench {

using namespace bnorm;

Contender make_bnorm_copier(const Copy &copy, void *from, void *to) {
    const engine cpu(engine::kind::cpu, 0);
    const auto describe = [](const memory::dims &dims, int type, int tag) {
        return memory::desc(dims, static_cast<memory::data_type>(type),
                            static_cast<memory::format_tag>(tag));
    };
    memory::dims whole = copy.dims;
    whole[1] = copy.source_channels;
    const memory::desc source = describe(whole, copy.from_type, copy.from_tag)
                                    .submemory_desc(copy.dims, memory::dims(whole.size()));
    const memory::desc target = describe(copy.dims, copy.to_type, copy.to_tag);
    const reorder::primitive_desc desc(cpu, source, cpu, target);
    const std::unordered_map<int, memory> args{{BNORM_ARG_FROM, {source, cpu, from}},
                                               {BNORM_ARG_TO, {target, cpu, to}}};
    return {desc.impl_info_str(),
            [queue = stream(cpu), args, ready = reorder(desc)] { ready.execute(queue, args); }};
}

}  // namespace bench
