// Batch normalization: its validation, and the problem that engines are asked to solve.
#pragma once

#include <string>

#include "common/activation.hpp"
#include "common/merged_axes.hpp"
#include "common/operation.hpp"
#include "common/primitive_desc.hpp"

namespace bnorm::impl {

class BatchNorm final : public Operation {
public:
    // The arguments of the C functions, with the names that messages use.
    struct Request {
        bool backward;
        bnorm_prop_kind_t prop_kind;
        const MemoryDesc *src_desc;
        const MemoryDesc *result_desc;    // dst_desc, or diff_src_desc.
        const MemoryDesc *diff_dst_desc;  // Backward only.
        float epsilon;
        unsigned flags;
        const PrimitiveDesc *hint_fwd_pd;  // Backward only.
        const Attributes *attr;
    };

    BatchNorm(Engine &engine, const Request &request);

    bool is_backward() const { return pass_ == bnorm_backward || pass_ == bnorm_backward_data; }
    bool has(bnorm_normalization_flags_t flag) const { return (flags_ & flag) != 0; }
    bool stats_are_given() const { return has(bnorm_use_global_stats); }
    bool adds_residual() const { return has(bnorm_fuse_norm_add_relu); }
    bool has_mask() const { return mask_.ndims > 0; }
    // Constant statistics leave nothing to sum but the parameters' gradients.
    bool needs_sums() const {
        return !stats_are_given() ||
               (is_backward() && (has(bnorm_use_scale) || has(bnorm_use_shift)));
    }
    double epsilon() const { return epsilon_; }
    Activation activation() const { return activation_; }

    dim_t channels() const { return src_.dims[channel_axis]; }
    dim_t elements_per_channel() const { return is_empty() ? 0 : src_.elements() / channels(); }

    // Both directions read src and write one result. Backward also reads diff_dst. A residual or
    // its gradient is laid out like dst or diff_dst.
    const MemoryDesc &src() const { return src_; }
    const MemoryDesc &result() const { return result_; }
    const MemoryDesc &diff_dst() const { return diff_dst_; }
    const MemoryDesc &mask() const { return mask_; }
    DataLayouts data_layouts() const {
        return {src_, is_backward() ? &diff_dst_ : nullptr, &result_,
                has_mask() ? &mask_ : nullptr};
    }
    bool has_one_data_type() const {
        return result_.type == src_.type && (!is_backward() || diff_dst_.type == src_.type);
    }
    int result_argument() const { return is_backward() ? BNORM_ARG_DIFF_SRC : BNORM_ARG_DST; }
    int residual_argument() const { return is_backward() ? BNORM_ARG_DIFF_SRC_1 : BNORM_ARG_SRC_1; }

    bnorm_primitive_kind_t kind() const override { return bnorm_batch_normalization; }
    bool is_empty() const override { return src_.elements() == 0; }
    std::string describe() const override;
    bool answer(bnorm_query_t what, void *result) const override;
    const MemoryDesc *descriptor(bnorm_query_t what, int index) const override;
    std::optional<Attempt> attempt(size_t index) const override {
        return attempt_in(engine().batch_norm_impls(), index, *this);
    }

private:
    void check_options(const Request &request) const;
    void settle_tensors(const Request &request);
    void settle_activation();
    void settle_mask(const PrimitiveDesc *hint);
    void list_forward_parameters();
    void list_backward_parameters();

    bool fuses_relu() const { return has(bnorm_fuse_norm_relu) || adds_residual(); }

    bnorm_prop_kind_t pass_;
    unsigned flags_;
    double epsilon_;
    Activation activation_{};
    MemoryDesc src_;
    MemoryDesc result_;
    MemoryDesc diff_dst_;
    MemoryDesc per_channel_;
    MemoryDesc mask_;       // Strides in bits.
    MemoryDesc workspace_;  // The bytes that hold the mask.
};

}  // namespace bnorm::impl
