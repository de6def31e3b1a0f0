// Numbers the combinations of indices along some axes: the channels, or the positions in one.
#pragma once

#include <array>

#include "common/memory_desc.hpp"

namespace bnorm::impl {

// The numbers follow the memory order of a leading tensor.
class Numbering {
public:
    Numbering() = default;
    Numbering(const MemoryDesc &leader, AxisSet axes);

    // Its axes that are longer than 1, innermost first.
    int rank() const { return rank_; }
    int axis(int i) const { return axes_[i]; }
    dim_t size(int i) const { return sizes_[i]; }

    dim_t count() const { return count_; }

    // Whether each number is its own offset in `md`.
    bool is_linear_in(const MemoryDesc &md) const;

    // Writes the offsets in `md` of a range of numbers, at index 0 of the other axes.
    void offsets(const MemoryDesc &md, Range range, dim_t *out) const;

private:
    int rank_ = 0;
    AxisOrder axes_{};
    std::array<dim_t, max_rank> sizes_{1};  // With no axes there is still one number.
    dim_t count_ = 1;
};

}  // namespace bnorm::impl
