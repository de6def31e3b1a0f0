// What batch and layer normalization have in common: most of their validation, and their queries.
#pragma once

#include <string>

#include "common/operation.hpp"
#include "common/problem.hpp"

namespace bnorm::impl {

class Normalization : public Operation {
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
    };

    bool allows_no_data() const override {
        return problem_.is_empty() && problem_.phase == bnorm_phase_all;
    }
    void check(const Arguments &args) const override;
    std::string describe() const override;
    bool answer(bnorm_query_t what, void *result) const override;
    const MemoryDesc *descriptor(bnorm_query_t what, int index) const override;
    std::optional<Attempt> attempt(size_t index) const override {
        return attempt_in(engine().impls().normalization, index, problem_);
    }

protected:
    // Settles the pass, the data tensors and the axes.
    Normalization(Engine &engine, const Request &request, Problem::Kind kind, unsigned known_flags);

    bool has(bnorm_normalization_flags_t flag) const { return problem_.has(flag); }
    bool is_training() const { return pass_ == bnorm_forward_training; }
    const char *name() const;
    AxisSet reduced_axes() const;

    // A dense tensor with the sizes of src along these axes. It has one element if there are none.
    MemoryDesc vector_over(AxisSet axes, bnorm_data_type_t type) const;

    // For Problem::by_channel and by_position. `storage` may come to hold the answer.
    const MemoryDesc *placement(const MemoryDesc &vector, AxisSet axes, const Numbering &numbering,
                                MemoryDesc &storage) const;

    // These two come once the parameters' descriptors are settled. `other_type` is of any further
    // one.
    void settle_arithmetic(bnorm_data_type_t other_type = bnorm_f32);
    void settle_activation(bool starts_with_relu);

    void take_statistics();
    void take_scale_and_shift();
    void take_data();

    bnorm_prop_kind_t pass_;
    Problem problem_{};
    MemoryDesc src_;
    MemoryDesc result_;
    MemoryDesc diff_dst_;
    MemoryDesc statistics_;
    MemoryDesc weights_;  // Scale and shift.
    MemoryDesc diff_weights_;

private:
    void settle_tensors(const Request &request);
    void settle_axes();
    void require_usable_type(const MemoryDesc &md, const char *name) const;
    bool reads_statistics() const { return problem_.backward || problem_.stats_are_given(); }
};

}  // namespace bnorm::impl
