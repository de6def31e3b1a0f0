// What the front ends of all normalizations have in common: most of their validation, their
// queries, and the making of a problem.
#pragma once

#include <string>

#include "common/norm/problem.hpp"
#include "common/ops/stepped_operation.hpp"
#include "common/runtime/primitive_desc.hpp"

namespace bnorm::impl {

constexpr unsigned running_flags =
    bnorm_update_running_stats | bnorm_unbiased_running_variance | bnorm_keep_running_stats_finite;

constexpr unsigned fusion_flags = bnorm_add_one_to_scale | bnorm_use_unrounded_sum;

class Normalization : public SteppedOperation {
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
        const Attributes *attr;
        const PrimitiveDesc *hint_fwd_pd = nullptr;
    };

    bool allows_no_data() const override {
        return problem_.space.is_empty() && problem_.phase == bnorm_phase_all;
    }
    bool has_checks() const override { return problem_.backward || problem_.running_mean; }
    void check(const Arguments &args) const override;
    std::string describe() const override;
    bool answer(bnorm_query_t what, void *result) const override;
    const MemoryDesc *descriptor(bnorm_query_t what, int index) const override;
    std::optional<Attempt> attempt(size_t index) const override {
        return attempt_in(engine().impls().normalization, index, problem_);
    }

protected:
    // Which forward passes take 8-bit data.
    enum class Bytes { s8_with_given_statistics, all };

    struct Rules {
        const char *name;
        unsigned flags;
        AxisSet (*reduced_axes)(int rank);  // Unless the attributes name them.
        Bytes bytes;
    };

    // Settles the pass, the data tensors and the axes.
    Normalization(Engine &engine, const Request &request, const Rules &rules);

    bool has(bnorm_normalization_flags_t flag) const { return (flags_ & flag) != 0; }
    bool fuses_relu() const { return has(bnorm_fuse_norm_relu) || has(bnorm_fuse_norm_add_relu); }
    bool is_training() const { return pass_ == bnorm_forward_training; }

    MemoryDesc vector_over(AxisSet axes, bnorm_data_type_t type) const {
        return SteppedOperation::vector_over(axes, type, src_);
    }
    // The layout of such a vector as an operand.
    const MemoryDesc &spread(const MemoryDesc &vector, AxisSet axes);

    // Fails if src leaves the size of any other axis to run time, or of one that follows another.
    void require_open_axes_among(AxisSet allowed, const char *words) const;
    void settle_running_statistics();
    // These two come once the parameters' descriptors are settled.
    void settle_arithmetic();
    void settle_steps();
    // Refuses a backward pass that is not the gradient of its hint. It comes last.
    void check_hint(const PrimitiveDesc *hint) const;

    // Each of these lists arguments for execution, and makes them operands of the problem.
    Operand take_tensor(int id, Access access, const MemoryDesc &md, bool optional = false);
    void take_data();
    void take_statistics();
    void take_scale_and_shift();
    void take_running_statistics();
    // Writes the lists of the recipe, from all that the attributes and flags fuse. It comes after
    // the others.
    void take_fusions();

    // The first post-op, unless a scale comes before it or it has an operand. A workspace and a
    // backward pass are about this one.
    Formula activation() const {
        return post_ops_.empty() || post_ops_[0].operand ? Formula{} : post_ops_[0].formula;
    }

    const char *name_;
    bnorm_prop_kind_t pass_;
    unsigned flags_;
    Problem problem_;
    Steps post_ops_;  // With the scales of the attributes, and a flag's ReLU.
    MemoryDesc src_;
    MemoryDesc result_;
    MemoryDesc diff_dst_;
    MemoryDesc statistics_;
    MemoryDesc weights_;  // Scale and shift.
    MemoryDesc diff_weights_;
    MemoryDesc running_;

private:
    void settle_tensors(const Request &request, const Rules &rules);
    void settle_axes(const Rules &rules);
    void take_residual();
    void take_normalized_type();
    void take_activation();
    void take_row_scales();
    void take_mask();
    bool is_narrow(bnorm_data_type_t type) const;
    bool recomputes() const {
        return problem_.backward && !post_ops_.empty() && !problem_.data.workspace;
    }
    std::string describe_fusions() const;
    bool reads_statistics() const { return problem_.backward || has(bnorm_use_global_stats); }
    // The layout of a vector that has a value for each channel, or for each group.
    const MemoryDesc &as_statistic(const MemoryDesc &vector);

    MemoryDesc batch_weight_;
};

}  // namespace bnorm::impl
