// What plans need to know of a device.
#pragma once

#include "common/base/math.hpp"

namespace bnorm::impl::gpu {

struct DeviceLimits {
    dim_t compute_units;
    dim_t items_per_unit;  // Work-items that keep one compute unit busy.
    dim_t max_group;
    dim_t local_bytes;
    bool local_is_emulated;  // In global memory, which makes large groups slow.
};

}  // namespace bnorm::impl::gpu
