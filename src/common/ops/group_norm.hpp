// Group normalization, which is instance normalization if each channel is a group.
#pragma once

#include "common/ops/normalization.hpp"

namespace bnorm::impl {

class GroupNorm final : public Normalization {
public:
    GroupNorm(Engine &engine, const Request &request, dim_t groups);

    bnorm_primitive_kind_t kind() const override { return bnorm_group_normalization; }
    std::string describe() const override;
    bool answer(bnorm_query_t what, void *result) const override;

private:
    void settle_groups();
    void settle_parameters();

    dim_t groups_;
    int sample_axis_ = 0;
    MemoryDesc numbered_like_;
};

}  // namespace bnorm::impl
