// Batch normalization: the add and the workspace, running statistics, and the two phases.
#pragma once

#include "common/ops/normalization.hpp"

namespace bnorm::impl {

class BatchNorm final : public Normalization {
public:
    BatchNorm(Engine &engine, const Request &request);

    bnorm_primitive_kind_t kind() const override { return bnorm_batch_normalization; }

private:
    void refuse_contradictions() const;
    void settle_parameters();
    void settle_recipe();
    void settle_forward_workspace();
    void settle_backward_workspace(const PrimitiveDesc *hint);
    void list_arguments();

    bool adds_src_1() const { return has(bnorm_fuse_norm_add) || has(bnorm_fuse_norm_add_relu); }
    bool has_workspace() const { return workspace_.ndims > 0; }

    MemoryDesc summary_;    // MOMENTS or GRADIENT_SUMS.
    MemoryDesc bits_;       // Strides in bits.
    MemoryDesc workspace_;  // The bytes that hold them.
};

}  // namespace bnorm::impl
