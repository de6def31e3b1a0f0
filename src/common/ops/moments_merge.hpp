// The merge of several shards' moments: its validation, and the request that engines are given.
#pragma once

#include <string>

#include "common/runtime/operation.hpp"

namespace bnorm::impl {

// MOMENTS or GRADIENT_SUMS.
MemoryDesc describe_summary(dim_t channels);

class MomentsMerge final : public Operation {
public:
    MomentsMerge(Engine &engine, dim_t shards, dim_t channels, const Attributes *attributes);

    dim_t shards() const { return parts_.dims[0]; }
    dim_t channels() const { return parts_.dims[2]; }

    bnorm_primitive_kind_t kind() const override { return bnorm_moments_merge; }
    std::string describe() const override {
        return concat(shards(), " shards of ", channels(), " channels");
    }
    std::optional<Attempt> attempt(size_t index) const override {
        return attempt_in(engine().impls().moments_merge, index, *this);
    }

private:
    MemoryDesc parts_;
    MemoryDesc whole_;
};

}  // namespace bnorm::impl
