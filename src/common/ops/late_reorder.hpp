// A reorder whose sizes or strides are known only at run time. Each execution hands its arguments
// to an ordinary reorder for their shapes.
#pragma once

#include "common/runtime/operation.hpp"

namespace bnorm::impl {

class LateReorder final : public Operation {
public:
    LateReorder(const MemoryDesc &src, Engine &src_engine, const MemoryDesc &dst,
                Engine &dst_engine, const Attributes *attributes);

    // The ordinary reorder for two tensors that fit the descriptors.
    std::shared_ptr<const Operation> settle(const MemoryDesc &src, const MemoryDesc &dst) const;

    bnorm_primitive_kind_t kind() const override { return bnorm_reorder; }
    std::string describe() const override { return concat("src ", src_, "; dst ", dst_); }
    bool answer(bnorm_query_t what, void *result) const override {
        return sample_->answer(what, result);
    }
    const MemoryDesc *descriptor(bnorm_query_t what, int index) const override;
    std::optional<Attempt> attempt(size_t index) const override;

private:
    MemoryDesc src_;
    MemoryDesc dst_;
    Engine &src_engine_;
    Engine &dst_engine_;
    // Making one checks the attributes and lists their arguments. It also holds the engines.
    std::shared_ptr<const Operation> sample_;
    std::array<MemoryDesc, 4> quantities_;
};

}  // namespace bnorm::impl
