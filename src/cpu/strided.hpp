// Reads and writes any layout and type, a batch of elements at a time, through doubles.
#pragma once

#include <array>

#include "common/memory_desc.hpp"

namespace bnorm::impl::cpu {

constexpr dim_t batch_size = 256;
using Values = std::array<double, batch_size>;

// Numbers the elements of a tensor that share one index along a fixed axis: the positions of a
// channel. The numbering follows the memory order of a leading tensor.
class Positions {
public:
    static constexpr int no_axis = -1;

    Positions(const MemoryDesc &leader, int fixed_axis);

    AxisLayout fixed_axis(const MemoryDesc &md) const {
        return fixed_axis_ == no_axis ? AxisLayout{} : md.axis(fixed_axis_);
    }
    dim_t count() const;

    // Writes the offsets in `md` of a range of positions, at index 0 of the fixed axis.
    void offsets(const MemoryDesc &md, Range range, dim_t *out) const;

private:
    int fixed_axis_;
    int rank_ = 0;
    AxisOrder axes_{};                      // Innermost first.
    std::array<dim_t, max_rank> sizes_{1};  // With no axes there is still one position.
};

// Up to batch_size positions of one tensor. A tensor of rank 0 gives a batch that is never used.
class Batch {
public:
    Batch(const MemoryDesc &md, const Positions &positions, Range range);

    // `index` is along the fixed axis.
    dim_t offset(dim_t index, dim_t i) const { return fixed_.offset(index) + offsets_[i]; }
    void read(const void *tensor, dim_t index, Values &values) const;
    void write(void *tensor, dim_t index, const Values &values) const;

    // Fills this batch of `to` from a batch of `from`. Within one type every bit is kept.
    void copy_from(const Batch &source, const void *from, void *to, dim_t index) const;

private:
    bnorm_data_type_t type_;
    AxisLayout fixed_;
    dim_t count_;
    std::array<dim_t, batch_size> offsets_;
};

// Calls `visit` with each batch-sized piece of a range.
template <class Visit>
void for_each_batch(Range range, const Visit &visit) {
    for (dim_t begin = range.begin; begin < range.end; begin += batch_size) {
        visit(Range{begin, smaller(begin + batch_size, range.end)});
    }
}

// Sets the padding of a blocked tensor to zero.
void zero_padding(const MemoryDesc &md, void *tensor);

}  // namespace bnorm::impl::cpu
