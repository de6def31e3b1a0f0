#include "cpu/strided.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "common/data_type.hpp"

namespace bnorm::impl::cpu {

Positions::Positions(const MemoryDesc &leader, int fixed_axis) : fixed_axis_(fixed_axis) {
    const AxisOrder order = leader.order();
    for (int i = leader.ndims - 1; i >= 0; --i) {
        if (order[i] == fixed_axis || leader.dims[order[i]] == 1) continue;
        axes_[rank_] = order[i];
        sizes_[rank_++] = leader.dims[order[i]];
    }
}

dim_t Positions::count() const {
    return std::accumulate(sizes_.begin(), sizes_.begin() + rank_, dim_t{1}, std::multiplies<>());
}

void Positions::offsets(const MemoryDesc &md, Range range, dim_t *out) const {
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
        for (dim_t k = 0; k < count; ++k) *out++ = offset + inner.offset(index[0] + k);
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

Batch::Batch(const MemoryDesc &md, const Positions &positions, Range range)
    : type_(md.type), fixed_(positions.fixed_axis(md)), count_(length(range)) {
    if (md.ndims > 0) positions.offsets(md, range, offsets_.data());
}

void Batch::read(const void *tensor, dim_t index, Values &values) const {
    visit_type(type_, [&](auto element) {
        const auto *from = static_cast<const decltype(element) *>(tensor) + fixed_.offset(index);
        for (dim_t i = 0; i < count_; ++i) values[i] = static_cast<double>(from[offsets_[i]]);
    });
}

void Batch::write(void *tensor, dim_t index, const Values &values) const {
    visit_type(type_, [&](auto element) {
        auto *to = static_cast<decltype(element) *>(tensor) + fixed_.offset(index);
        for (dim_t i = 0; i < count_; ++i) {
            to[offsets_[i]] = narrow_to<decltype(element)>(values[i]);
        }
    });
}

void Batch::copy_from(const Batch &source, const void *from, void *to, dim_t index) const {
    if (source.type_ != type_) {
        Values values;
        source.read(from, index, values);
        return write(to, index, values);
    }
    visit_type(type_, [&](auto element) {
        const auto *in = static_cast<const decltype(element) *>(from) + source.fixed_.offset(index);
        auto *out = static_cast<decltype(element) *>(to) + fixed_.offset(index);
        for (dim_t i = 0; i < count_; ++i) out[offsets_[i]] = in[source.offsets_[i]];
    });
}

void zero_padding(const MemoryDesc &md, void *tensor) {
    if (!md.is_padded()) return;
    MemoryDesc whole = md;
    std::copy_n(md.padded_dims, md.ndims, whole.dims);
    const Values zeros{};
    for (int axis = 0; axis < md.ndims; ++axis) {
        if (md.dims[axis] == whole.dims[axis]) continue;
        const Positions positions(whole, axis);
        for_each_batch({0, positions.count()}, [&](Range range) {
            const Batch batch(whole, positions, range);
            for (dim_t index = md.dims[axis]; index < whole.dims[axis]; ++index) {
                batch.write(tensor, index, zeros);
            }
        });
    }
}

}  // namespace bnorm::impl::cpu
