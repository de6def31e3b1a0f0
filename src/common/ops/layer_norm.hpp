// Layer normalization: the descriptors of its statistics and parameters.
#pragma once

#include "common/ops/normalization.hpp"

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
    bool writes_statistics() const { return is_training() && !has(bnorm_use_global_stats); }
};

}  // namespace bnorm::impl
