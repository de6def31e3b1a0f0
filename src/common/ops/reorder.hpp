// A copy between layouts and types: its validation, and the problem that engines are given.
#pragma once

#include <memory>
#include <string>

#include "common/ops/stepped_operation.hpp"

namespace bnorm::impl {

class Reorder final : public SteppedOperation {
public:
    Reorder(const MemoryDesc &src, Engine &src_engine, const MemoryDesc &dst, Engine &dst_engine,
            const Attributes *attributes);

    // A copy to or from the host is the job of the device's engine.
    static Engine &engine_for(Engine &src_engine, Engine &dst_engine) {
        return dst_engine.kind() == bnorm_cpu ? src_engine : dst_engine;
    }

    const MemoryDesc &src() const { return src_; }
    const MemoryDesc &dst() const { return dst_; }
    // What scales, zero points and a sum do to each value.
    const Steps &steps() const { return steps_; }
    const Engine &src_engine() const { return *src_engine_; }
    const Engine &dst_engine() const { return *dst_engine_; }

    bnorm_primitive_kind_t kind() const override { return bnorm_reorder; }
    bool is_empty() const { return src_.elements() == 0; }
    std::string describe() const override {
        return concat("src ", src_, "; dst ", dst_, describe_steps());
    }
    bool answer(bnorm_query_t what, void *result) const override;
    const MemoryDesc *descriptor(bnorm_query_t what, int index) const override;
    std::optional<Attempt> attempt(size_t index) const override {
        return attempt_in(engine().impls().reorder, index, *this);
    }

private:
    void add_sum();

    MemoryDesc src_;
    MemoryDesc dst_;
    std::shared_ptr<Engine> src_engine_;
    std::shared_ptr<Engine> dst_engine_;
    Steps steps_;
};

}  // namespace bnorm::impl
