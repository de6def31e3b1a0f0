#include "cpu/copy/strided.hpp"

#include <algorithm>
#include <cstring>

#include "common/base/data_type.hpp"

namespace bnorm::impl::cpu {
namespace {

void zero_slices(const MemoryDesc &md, void *tensor, int axis, Range indices) {
    const Values zeros{};
    const dim_t size = size_of(md.type);
    const AxisLayout layout = md.axis(axis);
    const bool is_contiguous = layout.inner_stride == 1 && length(indices) < layout.block;
    const Numbering others(md, ~AxisSet().set(axis));
    for_each_piece({0, others.count()}, batch_size, [&](Range range) {
        const Batch batch(&md, others, range);
        // The padding of the innermost block is contiguous.
        for (dim_t i = 0; is_contiguous && i < length(range); ++i) {
            std::memset(static_cast<char *>(tensor) +
                            (batch.offset(i) + layout.offset(indices.begin)) * size,
                        0, length(indices) * size);
        }
        for (dim_t index = indices.begin; !is_contiguous && index < indices.end; ++index) {
            batch.write(tensor, layout.offset(index), zeros);
        }
    });
}

}  // namespace

Batch::Batch(const MemoryDesc *md, const Numbering &numbering, Range range)
    : type_(md ? md->type : bnorm_data_type_undef), count_(length(range)) {
    if (md) numbering.offsets(*md, range, offsets_.data());
}

void Batch::read(const void *tensor, dim_t base, Values &values) const {
    visit_type(type_, [&](auto element) {
        const auto *from = static_cast<const decltype(element) *>(tensor) + base;
        for (dim_t i = 0; i < count_; ++i) values[i] = static_cast<double>(from[offsets_[i]]);
    });
}

void Batch::write(void *tensor, dim_t base, const Values &values) const {
    visit_type(type_, [&](auto element) {
        auto *to = static_cast<decltype(element) *>(tensor) + base;
        for (dim_t i = 0; i < count_; ++i) {
            to[offsets_[i]] = narrow_to<decltype(element)>(values[i]);
        }
    });
}

void zero_padding(const MemoryDesc &md, void *tensor) {
    if (!md.is_padded() || md.elements() == 0) return;
    MemoryDesc whole = md;
    std::copy_n(md.padded_dims, md.ndims, whole.dims);
    for (int axis = 0; axis < md.ndims; ++axis) {
        if (md.dims[axis] < whole.dims[axis])
            zero_slices(whole, tensor, axis, {md.dims[axis], whole.dims[axis]});
    }
}

void zero_elements(const MemoryDesc &md, void *tensor) {
    zero_slices(md, tensor, 0, {0, md.dims[0]});
}

}  // namespace bnorm::impl::cpu
