#include "cpu/reorder.hpp"

#include <cstring>

#include "common/data_type.hpp"
#include "cpu/strided.hpp"

namespace bnorm::impl::cpu {
namespace {

// A tile is this many indices along one axis, by a batch of positions.
constexpr dim_t tile_height = 32;

// The axis along which neighbours are adjacent in memory.
int innermost_axis(const MemoryDesc &md) {
    if (md.nblocks > 0) return static_cast<int>(md.block_axes[md.nblocks - 1]);
    const AxisOrder order = md.order();
    int i = md.ndims - 1;
    while (i > 0 && md.dims[order[i]] == 1) --i;
    return order[i];
}

void copy_tiles(const Threads &threads, const MemoryDesc &from_md, const void *from,
                const MemoryDesc &to_md, void *to) {
    // Tiles that span the innermost axes of both tensors use whole cache lines of both. If that
    // is one axis, the positions run along it and no axis is fixed.
    const int transposed = innermost_axis(from_md);
    const bool transposes = transposed != innermost_axis(to_md);
    const Numbering positions(to_md, ~AxisSet().set(transposed, transposes));
    const AxisLayout from_axis = from_md.axis(transposed);
    const AxisLayout to_axis = to_md.axis(transposed);
    const dim_t height = transposes ? to_md.dims[transposed] : 1;
    const dim_t count = positions.count();
    const dim_t tiles_down = divide_up(height, tile_height);

    threads.share_out(tiles_down * divide_up(count, batch_size),
                      smaller(height, tile_height) * batch_size, [&](Range tiles) {
                          for (dim_t tile = tiles.begin; tile < tiles.end; ++tile) {
                              const dim_t first = tile / tiles_down * batch_size;
                              const Range range{first, smaller(first + batch_size, count)};
                              const dim_t top = tile % tiles_down * tile_height;
                              const dim_t rows = smaller(tile_height, height - top);
                              const Batch source(&from_md, positions, range);
                              const Batch target(&to_md, positions, range);
                              dim_t from_rows[tile_height];
                              dim_t to_rows[tile_height];
                              for (dim_t i = 0; i < rows; ++i) {
                                  from_rows[i] = from_axis.offset(top + i);
                                  to_rows[i] = to_axis.offset(top + i);
                              }
                              target.copy(source, from, from_rows, to, to_rows, rows);
                          }
                      });
}

}  // namespace

void reorder(const Threads &threads, const MemoryDesc &from_md, const void *from,
             const MemoryDesc &to_md, void *to) {
    const dim_t elements = to_md.elements();
    if (elements == 0) return;
    if (same_bytes(from_md, to_md)) {
        const dim_t size = size_of(to_md.type);
        threads.share_out(elements, 1, [&](Range part) {
            std::memmove(static_cast<char *>(to) + part.begin * size,
                         static_cast<const char *>(from) + part.begin * size, length(part) * size);
        });
    } else {
        copy_tiles(threads, from_md, from, to_md, to);
    }
    zero_padding(to_md, to);
}

}  // namespace bnorm::impl::cpu
