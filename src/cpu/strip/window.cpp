#include "cpu/strip/window.hpp"

#include <cstring>
#include <utility>

namespace bnorm::impl::cpu {

void Window::copy(const MemoryDesc &layout, void *tensor, void *buffer, Direction direction) const {
    for_each_matrix(layout, [&](const Stretch &down, const Stretch &across) {
        copy({tensor, layout.type}, buffer, down, across, direction);
    });
}

void Window::copy(Array tensor, void *buffer, const Stretch &down, const Stretch &across,
                  Direction direction) const {
    const MatrixCopier copier(size_of(tensor.type), kernels);
    const Matrix far{(tensor + (down.in_tensor + across.in_tensor)).data, down.tensor_stride,
                     across.tensor_stride};
    const Matrix near{(Array{buffer, tensor.type} + (down.in_buffer + across.in_buffer)).data,
                      down.buffer_stride, across.buffer_stride};
    if (fetches_next)
        copier.prefetch(far, across.tensor_stride * length(positions.range), down.count,
                        across.count);
    if (direction == Direction::into_buffer)
        return copier.copy(far, near, down.count, across.count);
    copier.copy(near, far, down.count, across.count);
}

void Window::zero(const MemoryDesc &layout, void *tensor) const {
    for_each_matrix(layout, [&](Stretch down, Stretch along) {
        if (along.tensor_stride != 1 || along.count == 1) std::swap(down, along);
        if (along.tensor_stride == 1 && down.tensor_stride == along.count)
            along.count *= std::exchange(down.count, 1);
        const dim_t piece = along.tensor_stride == 1 ? along.count : 1;
        const Array first = Array{tensor, layout.type} + (down.in_tensor + along.in_tensor);
        for (dim_t i = 0; i < down.count; ++i) {
            for (dim_t j = 0; j < along.count; j += piece) {
                std::memset((first + (i * down.tensor_stride + j * along.tensor_stride)).data, 0,
                            piece * size_of(layout.type));
            }
        }
    });
}

}  // namespace bnorm::impl::cpu
