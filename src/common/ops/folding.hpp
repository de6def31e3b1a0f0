// Folding a batch normalization into a layer: its validation, and the request that engines are
// given.
#pragma once

#include <string>

#include "common/runtime/operation.hpp"

namespace bnorm::impl {

class Folding final : public Operation {
public:
    // The arguments of the C function.
    struct Request {
        const MemoryDesc *weights_desc;
        bnorm_data_type_t bias_data_type;
        int channel_axis;
        int group_axis;
        dim_t groups;
        float epsilon;
        unsigned flags;
        const Attributes *attr;
    };

    Folding(Engine &engine, const Request &request);

    double epsilon() const { return epsilon_; }
    int channel_axis() const { return channel_axis_; }
    dim_t channels() const { return bias_.dims[0]; }

    // The weights of the first group, and the elements from there to those of the next.
    const MemoryDesc &group() const { return group_; }
    dim_t group_stride() const { return group_stride_; }

    bnorm_primitive_kind_t kind() const override { return bnorm_folding; }
    std::string describe() const override;
    bool answer(bnorm_query_t what, void *result) const override;
    std::optional<Attempt> attempt(size_t index) const override {
        return attempt_in(engine().impls().folding, index, *this);
    }

private:
    dim_t settle_groups(const Request &request);
    void list_arguments();

    MemoryDesc weights_;
    unsigned flags_;
    double epsilon_;
    int channel_axis_ = 0;
    MemoryDesc group_;
    dim_t group_stride_ = 0;
    MemoryDesc bias_;
    MemoryDesc statistics_;
    MemoryDesc scale_shift_;
};

}  // namespace bnorm::impl
