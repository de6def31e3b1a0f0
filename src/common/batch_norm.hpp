// Batch normalization: the residual and the mask, running statistics, and the two phases.
#pragma once

#include "common/normalization.hpp"
#include "common/primitive_desc.hpp"

namespace bnorm::impl {

class BatchNorm final : public Normalization {
public:
    BatchNorm(Engine &engine, const Request &request, const PrimitiveDesc *hint_fwd_pd);

    bnorm_primitive_kind_t kind() const override { return bnorm_batch_normalization; }

private:
    void refuse_contradictions() const;
    void settle_parameters();
    void settle_forward_mask();
    void settle_backward_mask(const PrimitiveDesc *hint);
    void list_parameters();

    bool fuses_relu() const { return has(bnorm_fuse_norm_relu) || has(bnorm_fuse_norm_add_relu); }
    bool adds_residual() const { return has(bnorm_fuse_norm_add) || has(bnorm_fuse_norm_add_relu); }
    bool updates_running_stats() const { return has(bnorm_update_running_stats) && is_training(); }
    bool activates() const { return problem_.activation.kind != Activation::Kind::none; }

    MemoryDesc running_;
    MemoryDesc batch_weight_;
    MemoryDesc summary_;  // MOMENTS or GRADIENT_SUMS.
    MemoryDesc by_channel_;
    MemoryDesc mask_;       // Strides in bits.
    MemoryDesc workspace_;  // The bytes that hold the mask.
};

}  // namespace bnorm::impl
