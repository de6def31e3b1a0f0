// Memory descriptors in the form that the strided kernels read.
#pragma once

#include <algorithm>

#include "common/memory_desc.hpp"
#include "gpu/kernels/launch.h"

namespace bnorm::impl::gpu {

static_assert(max_axes == max_rank && type_f16 == int{bnorm_f16} && type_bf16 == int{bnorm_bf16} &&
              type_f32 == int{bnorm_f32} && type_s32 == int{bnorm_s32} &&
              type_s8 == int{bnorm_s8} && type_u8 == int{bnorm_u8});

// The layout's axis i is the logical axis `axes[i]`.
inline Layout layout_of(const MemoryDesc &md, const AxisOrder &axes) {
    Layout layout{{}, {-1, -1}, {}, {}, md.type};
    int blocks = 0;
    for (int i = 0; i < md.ndims; ++i) {
        const AxisLayout axis = md.axis(axes[i]);
        layout.strides[i] = axis.stride;
        if (axis.block == 1) continue;
        layout.block_axes[blocks] = i;
        layout.block_sizes[blocks] = static_cast<int>(axis.block);
        layout.block_strides[blocks++] = static_cast<int>(axis.inner_stride);
    }
    return layout;
}

inline AxisOrder innermost_first(const MemoryDesc &md) {
    AxisOrder order = md.order();
    std::reverse(order.begin(), order.begin() + md.ndims);
    return order;
}

}  // namespace bnorm::impl::gpu
