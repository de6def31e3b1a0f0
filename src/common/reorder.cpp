#include "common/reorder.hpp"

#include "common/error.hpp"
#include "common/query.hpp"

namespace bnorm::impl {

// A copy to or from the host is the job of the device's engine.
Reorder::Reorder(const MemoryDesc &src, Engine &src_engine, const MemoryDesc &dst,
                 Engine &dst_engine, const Attributes *attributes)
    : Operation(dst_engine.kind() == bnorm_cpu ? src_engine : dst_engine, attributes),
      src_(src),
      dst_(dst),
      src_engine_(src_engine.shared_from_this()),
      dst_engine_(dst_engine.shared_from_this()) {
    require_layout(src, "src_desc");
    require_layout(dst, "dst_desc");
    require_same_sizes(dst, "dst_desc", src);
    require_fixed_sizes(src, "src_desc");
    require_fixed_sizes(dst, "dst_desc");
    require_writable(dst, "dst_desc");
    accept_attributes("a reorder", {});
    take(BNORM_ARG_FROM, Access::input, Match::tensor, src_).engine = &src_engine;
    take(BNORM_ARG_TO, Access::output, Match::tensor, dst_).engine = &dst_engine;
}

bool Reorder::answer(bnorm_query_t what, void *result) const {
    switch (what) {
        case bnorm_query_reorder_src_engine: reply(result, src_engine_.get()); return true;
        case bnorm_query_reorder_dst_engine: reply(result, dst_engine_.get()); return true;
        default: return false;
    }
}

const MemoryDesc *Reorder::descriptor(bnorm_query_t what, int index) const {
    if (index == 0 && what == bnorm_query_src_md) return &src_;
    if (index == 0 && what == bnorm_query_dst_md) return &dst_;
    return Operation::descriptor(what, index);
}

}  // namespace bnorm::impl
