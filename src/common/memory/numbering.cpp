#include "common/memory/numbering.hpp"

namespace bnorm::impl {

Numbering::Numbering(const MemoryDesc &tensor, AxisSet axes) {
    const AxisOrder order = tensor.order();
    for (int i = tensor.ndims - 1; i >= 0; --i) {
        const dim_t size = tensor.dims[order[i]];
        if (!axes[order[i]] || size == 1) continue;
        axes_[rank_] = order[i];
        sizes_[rank_++] = size;
        count_ *= size;
    }
}

std::optional<dim_t> Numbering::stride_in(const MemoryDesc &md) const {
    const dim_t first = rank_ > 0 ? md.strides[axes_[0]] : 1;
    dim_t stride = first;
    for (int i = 0; i < rank_; stride *= sizes_[i++]) {
        if (md.strides[axes_[i]] != stride) return std::nullopt;
    }
    return md.nblocks == 0 ? std::optional(first) : std::nullopt;
}

void Numbering::offsets(const MemoryDesc &md, Range range, dim_t *out) const {
    for_each_stretch(md, range, [&](Range numbers, dim_t offset, dim_t stride) {
        for (dim_t i = 0; i < length(numbers); ++i) *out++ = offset + i * stride;
    });
}

Numbering::Odometer::Odometer(const Numbering &numbering, const MemoryDesc &md, dim_t first) {
    wheels_[0] = {{1, 1, 0}, 1, 0};
    for (int i = 0; i < numbering.rank(); ++i) {
        const AxisLayout layout = md.axis(numbering.axis(i));
        Wheel *inner = rank_ > 0 ? &wheels_[rank_ - 1] : nullptr;
        if (inner && inner->layout.block == 1 && layout.block == 1 &&
            layout.stride == inner->layout.stride * inner->size) {
            inner->size *= numbering.size(i);
        } else {
            wheels_[rank_++] = {layout, numbering.size(i), 0};
        }
    }
    for (int i = 0; i < rank_ && first > 0; ++i) {
        const auto [rest, index] = divide(first, wheels_[i].size);
        wheels_[i].index = index;
        offset_ += wheels_[i].layout.offset(index);
        first = rest;
    }
}

}  // namespace bnorm::impl
