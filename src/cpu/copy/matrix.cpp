#include "cpu/copy/matrix.hpp"

#include <cstddef>
#include <utility>

namespace bnorm::impl::cpu {

void MatrixCopier::copy(Matrix from, Matrix to, dim_t rows, dim_t columns) const {
    // Transposes both matrices if that makes the rows of `from` contiguous.
    if (columns == 1 || (from.column_stride != 1 && from.row_stride == 1)) {
        std::swap(from.row_stride, from.column_stride);
        std::swap(to.row_stride, to.column_stride);
        std::swap(rows, columns);
    }
    const dim_t size = element_bytes_;
    if (from.column_stride == 1 && to.column_stride == 1)
        return kernels_.copy_lines(from.data, from.row_stride * size, to.data, to.row_stride * size,
                                   rows, columns * size);
    if (from.column_stride == 1 && to.row_stride == 1)
        return transposition_(from.data, from.row_stride, to.data, to.column_stride, rows, columns);
    // Each element is a line of its own.
    for (dim_t i = 0; i < rows; ++i) {
        kernels_.copy_lines(static_cast<std::byte *>(from.data) + i * from.row_stride * size,
                            from.column_stride * size,
                            static_cast<std::byte *>(to.data) + i * to.row_stride * size,
                            to.column_stride * size, columns, size);
    }
}

void MatrixCopier::prefetch(const Matrix &matrix, dim_t offset, dim_t rows, dim_t columns) const {
    const bool by_rows = matrix.column_stride == 1;
    const dim_t stride = (by_rows ? matrix.row_stride : matrix.column_stride) * element_bytes_;
    const dim_t bytes = (by_rows ? columns : rows) * element_bytes_;
    // The hardware follows short lines that are close together by itself.
    if (stride < 64 || (!by_rows && matrix.row_stride != 1)) return;
    const uintptr_t start = reinterpret_cast<uintptr_t>(matrix.data) + offset * element_bytes_;
    for (dim_t line = 0; line < (by_rows ? rows : columns); ++line) {
        for (dim_t i = 0; i < bytes; i += 64)
            __builtin_prefetch(reinterpret_cast<const void *>(start + line * stride + i), 0, 2);
        // Or GCC finds that the function has no effect, and drops the call.
        __asm__ volatile("");
    }
}

}  // namespace bnorm::impl::cpu
