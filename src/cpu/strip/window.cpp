#include "cpu/strip/window.hpp"

#include <cstring>
#include <utility>

namespace bnorm::impl::cpu {
namespace {

dim_t elements_of(const Window &window) {
    return length(window.channels.range) * length(window.positions.range);
}

// The first element, if the whole window lies in the tensor as it does in the buffer.
void *as_it_lies(const Window &window, const MemoryDesc &layout, void *tensor) {
    void *first = nullptr;
    window.for_each_matrix(layout, [&](const Stretch &down, const Stretch &across) {
        const auto agrees = [](const Stretch &s) {
            return s.count == 1 || s.tensor_stride == s.buffer_stride;
        };
        if (down.count * across.count == elements_of(window) && agrees(down) && agrees(across))
            first = (Array{tensor, layout.type} + (down.in_tensor + across.in_tensor)).data;
    });
    return first;
}

}  // namespace

void Window::copy(const MemoryDesc &layout, void *tensor, void *buffer, Direction direction,
                  bool fetches) const {
    const MatrixCopier copier(size_of(layout.type), kernels);
    for_each_matrix(layout, [&](const Stretch &down, const Stretch &across) {
        const Matrix far{(Array{tensor, layout.type} + (down.in_tensor + across.in_tensor)).data,
                         down.tensor_stride, across.tensor_stride};
        const Matrix near{(Array{buffer, layout.type} + (down.in_buffer + across.in_buffer)).data,
                          down.buffer_stride, across.buffer_stride};
        if (fetches)
            copier.prefetch(far, across.tensor_stride * length(positions.range), down.count,
                            across.count);
        if (direction == Direction::into_buffer)
            return copier.copy(far, near, down.count, across.count);
        copier.copy(near, far, down.count, across.count);
    });
}

void Window::read(const MemoryDesc &layout, void *tensor, LoadStage load, void *values,
                  void *room) const {
    const void *direct = as_it_lies(*this, layout, tensor);
    if (direct == nullptr) copy(layout, tensor, room, Direction::into_buffer);
    load(direct ? direct : room, values, elements_of(*this));
}

void Window::write(const MemoryDesc &layout, void *tensor, StoreStage store, const void *values,
                   void *room, bool streaming) const {
    void *direct = as_it_lies(*this, layout, tensor);
    store(values, direct ? direct : room, elements_of(*this), streaming && direct);
    if (direct == nullptr) copy(layout, tensor, room, Direction::into_tensor);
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
