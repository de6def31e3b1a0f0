// Batch normalization: the residual and the mask, running statistics, and the two phases.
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
    void settle_forward_mask();
    void settle_backward_mask(const PrimitiveDesc *hint);
    void list_arguments();

    bool adds_residual() const { return has(bnorm_fuse_norm_add) || has(bnorm_fuse_norm_add_relu); }
    bool has_mask() const { return workspace_.ndims > 0; }

    MemoryDesc summary_;    // MOMENTS or GRADIENT_SUMS.
    MemoryDesc mask_;       // Strides in bits.
    MemoryDesc workspace_;  // The bytes that hold the mask.
};

}  // namespace bnorm::impl
