#include "common/ops/reorder.hpp"

#include "common/base/error.hpp"
#include "common/base/type_size.hpp"
#include "common/runtime/query.hpp"

namespace bnorm::impl {

Reorder::Reorder(const MemoryDesc &src, Engine &src_engine, const MemoryDesc &dst,
                 Engine &dst_engine, const Attributes *attributes)
    : SteppedOperation(engine_for(src_engine, dst_engine), attributes),
      src_(src),
      dst_(dst),
      src_engine_(src_engine.shared_from_this()),
      dst_engine_(dst_engine.shared_from_this()) {
    require_layout(src, "src_desc");
    require_layout(dst, "dst_desc");
    require_same_sizes(dst, "dst_desc", src);
    require_writable(dst, "dst_desc");
    accept_attributes("a reorder", {Extra::post_ops, Extra::scales, Extra::zero_points});
    take(BNORM_ARG_FROM, Access::input, Match::tensor, src_).engine = &src_engine;
    take(BNORM_ARG_TO, Access::output, Match::tensor, dst_).engine = &dst_engine;
    add_zero_point(steps_, step_subtract, BNORM_ARG_SRC, src_);
    add_scale(steps_, step_multiply, BNORM_ARG_SRC, src_);
    add_sum();
    add_scale(steps_, step_divide, BNORM_ARG_DST, dst_);
    add_zero_point(steps_, step_add, BNORM_ARG_DST, dst_);
}

void Reorder::add_sum() {
    const std::vector<PostOp> &ops = attributes().post_ops.entries;
    if (ops.empty()) return;
    require_support(ops.size() == 1 && ops[0].kind == bnorm_sum,
                    "attr has other post-ops than one sum; a reorder takes only that");
    require_support(dst_engine_->kind() == engine().kind(),
                    "attr has a sum post-op; a reorder from a GPU to the host takes none");
    const PostOp &sum = ops[0];
    MemoryDesc old = dst_;
    if (sum.type != bnorm_data_type_undef) old.type = sum.type;
    require(size_of(old.type) == size_of(dst_.type), "attr has a sum post-op of type ", sum.type,
            "; it must be as large as that of dst_desc, ", dst_.type);
    steps_.push_back({{step_accumulate, sum.alpha, static_cast<double>(sum.zero_point), 0},
                      {BNORM_ARG_TO, keep(old), ~AxisSet()}});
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
