// Numbers the combinations of indices along some axes: the channels, or the positions in one.
#pragma once

#include <array>
#include <optional>

#include "common/memory/memory_desc.hpp"

namespace bnorm::impl {

// The numbers follow the memory order of one tensor.
class Numbering {
public:
    Numbering() = default;
    Numbering(const MemoryDesc &tensor, AxisSet axes);

    // Its axes that are longer than 1, innermost first.
    int rank() const { return rank_; }
    int axis(int i) const { return axes_[i]; }
    dim_t size(int i) const { return sizes_[i]; }

    dim_t count() const { return count_; }

    // The distance in `md` from each number to the next, if that is always the same.
    std::optional<dim_t> stride_in(const MemoryDesc &md) const;
    // Whether each number is its own offset in `md`.
    bool is_linear_in(const MemoryDesc &md) const { return stride_in(md) == 1; }

    // Writes the offsets in `md` of a range of numbers, at index 0 of the other axes.
    void offsets(const MemoryDesc &md, Range range, dim_t *out) const;

    // Calls `visit(numbers, offset, stride)` for each stretch of a range whose offsets are evenly
    // spaced.
    template <class Visit>
    void for_each_stretch(const MemoryDesc &md, Range range, const Visit &visit) const {
        Odometer odometer(*this, md, range.begin);
        for (Range stretch{0, range.begin}; stretch.end < range.end; odometer.next_stretch()) {
            stretch = {stretch.end, smaller(stretch.end + odometer.left_in_stretch(), range.end)};
            visit(stretch, odometer.offset(), odometer.stride());
        }
    }

private:
    // Counts through the axes as they lie in one tensor, merged where that changes no offset.
    class Odometer {
    public:
        Odometer(const Numbering &numbering, const MemoryDesc &md, dim_t first);

        dim_t offset() const { return offset_; }
        dim_t stride() const {
            return wheels_[0].layout.block == 1 ? wheels_[0].layout.stride
                                                : wheels_[0].layout.inner_stride;
        }
        dim_t left_in_stretch() const {
            const Wheel &inner = wheels_[0];
            const dim_t block = inner.layout.block;
            return smaller(inner.size - inner.index,
                           block == 1 ? inner.size : block - inner.index % block);
        }
        void next_stretch() {
            dim_t step = left_in_stretch();
            for (int i = 0; i < rank_; ++i, step = 1) {
                Wheel &wheel = wheels_[i];
                offset_ -= wheel.layout.offset(wheel.index);
                wheel.index = wheel.index + step < wheel.size ? wheel.index + step : 0;
                offset_ += wheel.layout.offset(wheel.index);
                if (wheel.index > 0) return;
            }
        }

    private:
        struct Wheel {
            AxisLayout layout;
            dim_t size;
            dim_t index;
        };

        Wheel wheels_[max_rank];
        int rank_ = 0;
        dim_t offset_ = 0;
    };

    int rank_ = 0;
    AxisOrder axes_{};
    std::array<dim_t, max_rank> sizes_{1};  // With no axes there is still one number.
    dim_t count_ = 1;
};

}  // namespace bnorm::impl
