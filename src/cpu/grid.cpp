#include "cpu/grid.hpp"

#include <cstdint>
#include <cstring>
#include <utility>

namespace bnorm::impl::cpu {
namespace {

// Calls `visit` with each stretch of a range whose offsets are consecutive.
template <class Visit>
void for_each_run(const dim_t *offsets, Range range, const Visit &visit) {
    for (dim_t end = range.begin; range.begin < range.end; range.begin = end) {
        for (++end; end < range.end && offsets[end] == offsets[end - 1] + 1;) ++end;
        visit(Range{range.begin, end});
    }
}

// Moves squares of `side` elements in the compiler's own vectors, of the size that every CPU has.
// The last square of a stretch overlaps the one before. Grids are passed as copies, which no store
// can alias.
template <class Word>
class Copier {
public:
    // The source is read along its columns.
    static void copy(const Grid &from, const Grid &to, dim_t rows, dim_t columns) {
        const bool transposes = rows > 1 && to.rows[1] == to.rows[0] + 1;
        for_each_run(from.columns, {0, columns}, [&](Range across) {
            if (length(across) < side) return copy_elements(from, to, {0, rows}, across);
            if (transposes) {
                for_each_run(to.rows, {0, rows},
                             [&](Range down) { copy_squares<true>(from, to, down, across); });
            } else {
                for_each_run(to.columns, across, [&](Range both) {
                    copy_squares<false>(from, to, {0, rows}, both);
                });
            }
        });
    }

private:
    static constexpr int side = 16 / sizeof(Word);
    // NOLINTNEXTLINE(modernize-use-using): GCC 12 drops the attribute.
    typedef Word Vector __attribute__((vector_size(16)));

    template <bool transposes>
    static void copy_squares(const Grid from, const Grid to, Range rows, Range columns) {
        if (length(rows) < side || length(columns) < side)
            return copy_elements(from, to, rows, columns);
        const dim_t last = length(columns) - side;
        for (dim_t next = rows.begin; next < rows.end; next += side) {
            const dim_t i = smaller(next, rows.end - side);
            const Word *sources[side];
            for (int k = 0; k < side; ++k) {
                sources[k] = static_cast<const Word *>(from.data) + from.rows[i + k] +
                             from.columns[columns.begin];
            }
            for (dim_t j = 0; from.lookahead != 0 && j <= last; j += 64 / sizeof(Word)) {
                for (const Word *source : sources)
                    __builtin_prefetch(source + j + from.lookahead, 0, 2);
            }
            Word *target = static_cast<Word *>(to.data) +
                           (transposes ? to.rows[i] : to.columns[columns.begin]);
            for (dim_t step = 0; step < last + side; step += side) {
                const dim_t j = smaller(step, last);
                copy_square<transposes>(sources, j, transposes ? target : target + j,
                                        transposes ? to.columns + columns.begin + j : to.rows + i);
            }
        }
    }

    template <int first, size_t... lane>
    [[gnu::always_inline]] static Vector interleave(Vector a, Vector b,
                                                    std::index_sequence<lane...> /*lanes*/) {
        return Vector{(lane % 2 == 0 ? a : b)[first + lane / 2]...};
    }

    // Interleaving the two halves of a square log2(side) times transposes it.
    template <int rounds_left = side>
    [[gnu::always_inline]] static void transpose(Vector (&square)[side]) {
        if constexpr (rounds_left > 1) {
            Vector next[side];
#pragma GCC unroll 8
            for (int k = 0; k < side / 2; ++k) {
                next[2 * k] = interleave<0>(square[k], square[k + side / 2],
                                            std::make_index_sequence<side>());
                next[2 * k + 1] = interleave<side / 2>(square[k], square[k + side / 2],
                                                       std::make_index_sequence<side>());
            }
#pragma GCC unroll 16
            for (int k = 0; k < side; ++k) square[k] = next[k];
            transpose<rounds_left / 2>(square);
        }
    }

    template <bool transposes>
    [[gnu::always_inline]] static void copy_square(const Word *const *sources, dim_t column,
                                                   Word *target, const dim_t *offsets) {
        Vector square[side];
#pragma GCC unroll 16
        for (int k = 0; k < side; ++k) std::memcpy(&square[k], sources[k] + column, sizeof(Vector));
        if (transposes) transpose(square);
#pragma GCC unroll 16
        for (int k = 0; k < side; ++k) std::memcpy(target + offsets[k], &square[k], sizeof(Vector));
    }

    // The longer side goes in the inner loop.
    [[gnu::noinline]] static void copy_elements(Grid from, Grid to, Range rows, Range columns) {
        if (length(columns) < length(rows)) {
            std::swap(from.rows, from.columns);
            std::swap(to.rows, to.columns);
            std::swap(rows, columns);
        }
        for (dim_t i = rows.begin; i < rows.end; ++i) {
            const Word *source = static_cast<const Word *>(from.data) + from.rows[i];
            Word *target = static_cast<Word *>(to.data) + to.rows[i];
#pragma GCC unroll 4
            for (dim_t j = columns.begin; j < columns.end; ++j) {
                std::memcpy(target + to.columns[j], source + from.columns[j], sizeof(Word));
            }
        }
    }
};

Grid transposed(const Grid &grid) { return {grid.data, grid.columns, grid.rows, grid.lookahead}; }

}  // namespace

void copy_grid(const Grid &from, const Grid &to, dim_t rows, dim_t columns, dim_t element_bytes) {
    const auto copy = element_bytes == 1   ? Copier<uint8_t>::copy
                      : element_bytes == 2 ? Copier<uint16_t>::copy
                      : element_bytes == 4 ? Copier<uint32_t>::copy
                                           : Copier<uint64_t>::copy;
    const bool runs_across = columns > 1 && from.columns[1] == from.columns[0] + 1;
    const bool runs_down = rows > 1 && from.rows[1] == from.rows[0] + 1;
    if (columns == 1 || (runs_down && !runs_across))
        return copy(transposed(from), transposed(to), columns, rows);
    copy(from, to, rows, columns);
}

}  // namespace bnorm::impl::cpu
