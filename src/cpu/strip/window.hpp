// Some channels by some positions of a tensor in any layout, and their copy in a buffer.
#pragma once

#include "common/memory/numbering.hpp"
#include "cpu/copy/matrix.hpp"

namespace bnorm::impl::cpu {

// Where a buffer keeps the channels, or the positions. They come in sets that are evenly spaced.
struct Spacing {
    dim_t set_size;
    dim_t stride;  // Within a set.
    dim_t set_stride;
};

// Numbers that are evenly spaced in the tensor and in the buffer.
struct Stretch {
    dim_t count;
    dim_t in_tensor;
    dim_t tensor_stride;
    dim_t in_buffer;
    dim_t buffer_stride;
};

// The channels of a window, or its positions.
struct Edge {
    template <class Visit>
    void for_each_stretch(const MemoryDesc &layout, const Visit &visit) const {
        Spacing own = spacing;
        if (own.set_size == 1) own = {length(range), own.set_stride, 0};
        if (own.set_stride == own.set_size * own.stride) own.set_size = length(range);
        numbering.for_each_stretch(layout, range, [&](Range numbers, dim_t offset, dim_t stride) {
            for (dim_t done = 0, count = 0; done < length(numbers); done += count) {
                const auto [set, index] = divide(numbers.begin + done - range.begin, own.set_size);
                count = smaller(length(numbers) - done, own.set_size - index);
                visit(Stretch{count, offset + done * stride, stride,
                              set * own.set_stride + index * own.stride, own.stride});
            }
        });
    }

    const Numbering &numbering;
    Range range;
    Spacing spacing;
};

struct Window {
    enum class Direction { into_buffer, into_tensor };

    dim_t elements() const { return length(channels.range) * length(positions.range); }

    // Calls `visit(down, across)` for each matrix of channels by positions that has plain strides.
    template <class Visit>
    void for_each_matrix(const MemoryDesc &layout, const Visit &visit) const {
        positions.for_each_stretch(layout, [&](const Stretch &across) {
            channels.for_each_stretch(layout, [&](const Stretch &down) { visit(down, across); });
        });
    }

    void copy(const MemoryDesc &layout, void *tensor, void *buffer, Direction direction) const;
    // The same for one of its matrices.
    void copy(Array tensor, void *buffer, const Stretch &down, const Stretch &across,
              Direction direction) const;

    // Sets its elements of the tensor to zero.
    void zero(const MemoryDesc &layout, void *tensor) const;

    const CopyKernels &kernels;
    Edge channels;
    Edge positions;
    bool fetches_next = false;  // Copies also prefetch the window that has the next positions.
};

}  // namespace bnorm::impl::cpu
