// Memory descriptors in the form that the strided kernels read.
#pragma once

#include "common/memory_desc.hpp"
#include "gpu/kernels/launch.h"

namespace bnorm::impl::gpu {

static_assert(max_axes == max_rank && type_f16 == int{bnorm_f16} && type_bf16 == int{bnorm_bf16} &&
              type_f32 == int{bnorm_f32} && type_s32 == int{bnorm_s32} &&
              type_s8 == int{bnorm_s8} && type_u8 == int{bnorm_u8} && type_f64 == int{bnorm_f64});

// `md` may be null.
inline Axis axis_of(const MemoryDesc *md, int index) {
    const AxisLayout axis = md ? md->axis(index) : AxisLayout{};
    return {axis.stride, static_cast<int>(axis.block), static_cast<int>(axis.inner_stride)};
}

}  // namespace bnorm::impl::gpu
