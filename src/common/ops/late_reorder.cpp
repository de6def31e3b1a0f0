#include "common/ops/late_reorder.hpp"

#include <algorithm>
#include <mutex>

#include "common/base/error.hpp"
#include "common/ops/reorder.hpp"
#include "common/runtime/arguments.hpp"
#include "common/runtime/primitive.hpp"
#include "common/system/system.hpp"

namespace bnorm::impl {
namespace {

MemoryDesc one_element_like(const MemoryDesc &md) {
    bnorm_dims_t ones;
    std::fill_n(ones, md.ndims, 1);
    return describe_by_strides(md.ndims, ones, md.type, nullptr);
}

// One lock serves every list of recent reorders, so that a fork can wait for it.
std::mutex recent_mutex;
[[maybe_unused]] const bool forks_wait = system::call_at_each_fork(
    {[] { recent_mutex.lock(); }, [] { recent_mutex.unlock(); }, [] { recent_mutex.unlock(); }});

class Forwarder final : public Implementation {
public:
    explicit Forwarder(const LateReorder &request) : request_(request) {}

    void execute(Stream &stream, const Arguments &args) const override {
        std::array<bnorm_exec_arg_t, 6> given{};
        int count = 0;
        for (const ArgumentSpec &spec : request_.specs())
            given[count++] = {spec.id, args.as_given(spec)};
        primitive_for(given[0].memory->md, given[1].memory->md)
            ->execute(stream, given.data(), count);
    }

private:
    using Primitive = std::shared_ptr<const bnorm_primitive>;

    Primitive primitive_for(const MemoryDesc &src, const MemoryDesc &dst) const {
        if (Primitive known = find(src, dst)) return known;
        auto made =
            std::make_shared<const bnorm_primitive>(PrimitiveDesc(request_.settle(src, dst)));
        Primitive oldest = made;
        const std::lock_guard lock(recent_mutex);
        recent_.back().swap(oldest);
        std::rotate(recent_.begin(), recent_.end() - 1, recent_.end());
        return made;
    }

    Primitive find(const MemoryDesc &src, const MemoryDesc &dst) const {
        const std::lock_guard lock(recent_mutex);
        auto *found = std::find_if(recent_.begin(), recent_.end(), [&](const Primitive &primitive) {
            if (!primitive) return false;
            const auto &reorder = static_cast<const Reorder &>(primitive->desc().operation());
            return equal(reorder.src(), src) && equal(reorder.dst(), dst);
        });
        if (found == recent_.end()) return nullptr;
        std::rotate(recent_.begin(), found, found + 1);
        return recent_.front();
    }

    const LateReorder &request_;
    mutable std::array<Primitive, 16> recent_;  // The latest comes first.
};

}  // namespace

LateReorder::LateReorder(const MemoryDesc &src, Engine &src_engine, const MemoryDesc &dst,
                         Engine &dst_engine, const Attributes *attributes)
    : Operation(Reorder::engine_for(src_engine, dst_engine), attributes),
      src_(src),
      dst_(dst),
      src_engine_(src_engine),
      dst_engine_(dst_engine) {
    require_layout(src, "src_desc");
    require_layout(dst, "dst_desc");
    require_same_sizes(dst, "dst_desc", src);
    sample_ = settle(one_element_like(src), one_element_like(dst));
    take(BNORM_ARG_FROM, Access::input, Match::pattern, src_).engine = &src_engine;
    take(BNORM_ARG_TO, Access::output, Match::pattern, dst_).engine = &dst_engine;
    MemoryDesc *quantity = quantities_.data();
    for (const ArgumentSpec &spec : sample_->specs()) {
        if (!is_for_attribute(spec.id)) continue;
        *quantity = describe_vector(BNORM_RUNTIME_DIM_VAL, spec.md->type);
        take(spec.id, Access::input, Match::later, *quantity++);
    }
}

// The caller cannot size a scratchpad for shapes that are unknown.
std::shared_ptr<const Operation> LateReorder::settle(const MemoryDesc &src,
                                                     const MemoryDesc &dst) const {
    Attributes own = attributes();
    own.scratchpad_mode = bnorm_scratchpad_mode_library;
    return std::make_shared<Reorder>(src, src_engine_, dst, dst_engine_, &own);
}

const MemoryDesc *LateReorder::descriptor(bnorm_query_t what, int index) const {
    if (index == 0 && what == bnorm_query_src_md) return &src_;
    if (index == 0 && what == bnorm_query_dst_md) return &dst_;
    return Operation::descriptor(what, index);
}

std::optional<Operation::Attempt> LateReorder::attempt(size_t index) const {
    if (index > 0) return std::nullopt;
    return Attempt{"late:any", accept<Forwarder>(*this)};
}

}  // namespace bnorm::impl
