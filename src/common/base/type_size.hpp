// The size of each data type. Kernels include this file, so it has internal linkage.
#pragma once

#include "bnorm_types.h"

namespace bnorm::impl {

// Bytes of one element, or 0 for an unknown type, which no descriptor can have.
static constexpr bnorm_dim_t size_of(bnorm_data_type_t type) {
    switch (type) {
        case bnorm_f64: return 8;
        case bnorm_f32:
        case bnorm_s32: return 4;
        case bnorm_bf16:
        case bnorm_f16: return 2;
        case bnorm_f8_e5m2:
        case bnorm_f8_e4m3:
        case bnorm_s8:
        case bnorm_u8: return 1;
        default: return 0;
    }
}

}  // namespace bnorm::impl
