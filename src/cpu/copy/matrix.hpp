// Copies a matrix of elements between two layouts, keeping every bit.
#pragma once

#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

// Element (i, j) lies at offset `i * row_stride + j * column_stride`.
struct Matrix {
    void *data;
    dim_t row_stride;
    dim_t column_stride;
};

class MatrixCopier {
public:
    MatrixCopier(dim_t element_bytes, const CopyKernels &kernels)
        : element_bytes_(element_bytes),
          kernels_(kernels),
          transposition_(kernels.transposition_for(element_bytes)) {}

    void copy(Matrix from, Matrix to, dim_t rows, dim_t columns) const;

    // Asks for a matrix whose rows or columns are contiguous. It may lie outside its tensor.
    void prefetch(const Matrix &matrix, dim_t offset, dim_t rows, dim_t columns) const;

private:
    dim_t element_bytes_;
    const CopyKernels &kernels_;
    Transposition transposition_;
};

}  // namespace bnorm::impl::cpu
