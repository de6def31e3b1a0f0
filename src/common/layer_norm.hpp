// Layer normalization: the descriptor of its statistics, and the pass for its parameters'
// gradients.
#pragma once

#include "common/normalization.hpp"

namespace bnorm::impl {

class LayerNorm final : public Normalization {
public:
    // `stat_desc` may be null, and the types undef.
    LayerNorm(Engine &engine, const Request &request, const MemoryDesc *stat_desc,
              bnorm_data_type_t scale_shift_type, bnorm_data_type_t diff_scale_shift_type);

    bnorm_primitive_kind_t kind() const override { return bnorm_layer_normalization; }

private:
    void settle_statistics(const MemoryDesc *stat_desc);
    MemoryDesc statistics_in_order_of(const MemoryDesc &data, bnorm_data_type_t type) const;
    MemoryDesc weights_of(bnorm_data_type_t type, const char *name) const;
    void add_parameter_pass();

    MemoryDesc by_channel_;
    MemoryDesc by_position_;
    Problem parameter_pass_{};
};

}  // namespace bnorm::impl
