// Layouts and sizes in the form that the kernels read.
#pragma once

#include "common/memory/memory_desc.hpp"
#include "gpu/kernels/launch.h"

namespace bnorm::impl::gpu {

static_assert(max_axes == max_rank && type_f16 == int{bnorm_f16} && type_bf16 == int{bnorm_bf16} &&
              type_f32 == int{bnorm_f32} && type_s32 == int{bnorm_s32} &&
              type_s8 == int{bnorm_s8} && type_u8 == int{bnorm_u8} && type_f64 == int{bnorm_f64} &&
              type_e5m2 == int{bnorm_f8_e5m2} && type_e4m3 == int{bnorm_f8_e4m3});

// `md` may be null.
inline Axis axis_of(const MemoryDesc *md, int index) {
    const AxisLayout axis = md ? md->axis(index) : AxisLayout{};
    return {axis.stride, static_cast<int>(axis.block), static_cast<int>(axis.inner_stride)};
}

// The method of Granlund and Montgomery, with the multiplier's leading one left out.
inline Divisor divisor_of(dim_t value) {
    Uint shift = 0;
    while ((dim_t{1} << shift) < value) ++shift;
    const auto excess = static_cast<uint64_t>((dim_t{1} << shift) - value);
    return {static_cast<Uint>(value), static_cast<Uint>((excess << 32) / value + 1), shift};
}

}  // namespace bnorm::impl::gpu
