// Copies a grid of elements between two layouts, transposing it in vectors where they allow.
#pragma once

#include "common/math.hpp"

namespace bnorm::impl::cpu {

// Element (i, j) lies at offset `rows[i] + columns[j]`.
struct Grid {
    void *data;
    const dim_t *rows;
    const dim_t *columns;
    dim_t lookahead = 0;  // If not 0, the elements to a grid that will be read soon.
};

void copy_grid(const Grid &from, const Grid &to, dim_t rows, dim_t columns, dim_t element_bytes);

}  // namespace bnorm::impl::cpu
