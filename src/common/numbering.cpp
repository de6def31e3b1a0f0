#include "common/numbering.hpp"

namespace bnorm::impl {

Numbering::Numbering(const MemoryDesc &leader, AxisSet axes) {
    const AxisOrder order = leader.order();
    for (int i = leader.ndims - 1; i >= 0; --i) {
        const dim_t size = leader.dims[order[i]];
        if (!axes[order[i]] || size == 1) continue;
        axes_[rank_] = order[i];
        sizes_[rank_++] = size;
        count_ *= size;
    }
}

bool Numbering::is_linear_in(const MemoryDesc &md) const {
    dim_t stride = 1;
    for (int i = 0; i < rank_; stride *= sizes_[i++]) {
        if (md.strides[axes_[i]] != stride) return false;
    }
    return md.nblocks == 0;
}

void Numbering::offsets(const MemoryDesc &md, Range range, dim_t *out) const {
    std::array<AxisLayout, max_rank> layouts;
    std::array<dim_t, max_rank> index{};
    dim_t offset = 0;
    dim_t rest = range.begin;
    for (int i = 0; i < rank_; ++i) {
        layouts[i] = md.axis(axes_[i]);
        index[i] = rest % sizes_[i];
        rest /= sizes_[i];
        offset += layouts[i].offset(index[i]);
    }
    for (const dim_t *end = out + length(range); out < end;) {
        // Takes what is left of the innermost axis, then counts on like an odometer.
        const AxisLayout inner = layouts[0];
        const dim_t count = smaller(end - out, sizes_[0] - index[0]);
        offset -= inner.offset(index[0]);
        if (inner.block == 1) {
            dim_t next = offset + inner.offset(index[0]);
            for (dim_t k = 0; k < count; ++k, next += inner.stride) *out++ = next;
        } else {
            for (dim_t k = 0; k < count; ++k) *out++ = offset + inner.offset(index[0] + k);
        }
        index[0] = 0;
        for (int i = 1; i < rank_; ++i) {
            offset -= layouts[i].offset(index[i]);
            if (++index[i] < sizes_[i]) {
                offset += layouts[i].offset(index[i]);
                break;
            }
            index[i] = 0;
        }
    }
}

}  // namespace bnorm::impl
