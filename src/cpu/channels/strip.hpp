// A part of a tile that is small enough to stay in the first-level cache while stages work on it.
#pragma once

#include <utility>

#include "common/norm/reduction.hpp"
#include "cpu/execution/buffers.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace bnorm::impl::cpu {

// The address of an element, or for the workspace of the byte that a bit starts.
inline void *address_in(void *tensor, Role role, bnorm_data_type_t type, dim_t offset) {
    return static_cast<char *>(tensor) +
           (role == Role::workspace ? offset / 8 : offset * size_of(type));
}

// The tile, with diff_dst in the place of the result.
inline Tile with_parked_gradient(Tile tile) {
    tile.data.diff_dst = tile.data.result;
    tile.run_stride.diff_dst = tile.run_stride.result;
    tile.outer_stride.diff_dst = tile.outer_stride.result;
    return tile;
}

// Keeps track of where each tensor's elements are, as stages move them.
class Strip {
public:
    // `channel` and `position` are the numbers of the tile's first.
    Strip(const Reduction &reduction, const KernelSet &set, bnorm_data_type_t real,
          const Tile &tile, dim_t channel, dim_t position, Buffers &buffers)
        : reduction_(reduction),
          set_(set),
          real_(real),
          home_(tile),
          tile_(tile),
          channel_(channel),
          position_(position),
          buffers_(buffers) {}

    const Tile &tile() const { return tile_; }
    dim_t channel() const { return channel_; }
    dim_t position() const { return position_; }

    // For a tensor that is in its buffer: its values, and which elements those are.
    Span span(Role role) const { return {tile_.data[role], elements()}; }
    Window window(Role role) const;
    // The inputs of the strip that most likely comes next.
    Upcoming upcoming() const;

    // The kernel is to find a tensor in its buffer, which is dense.
    void move_to_buffer(Role role);
    void park_gradient() { tile_ = with_parked_gradient(tile_); }
    void drop(Role role) { tile_.data[role] = nullptr; }
    void keep_result_near() { tile_.reach = Reach::near; }

    // Copy a tensor to where it was moved, and back. `tensor` is its first element if it is
    // rearranged, and otherwise null. The conversion may be null only if it is rearranged.
    void read(Role role, void *tensor, LoadStage load) const;
    void write(Role role, void *tensor, StoreStage store) const;

    // Writes the result as write() does, but calls `finish(values, upcoming)` on each part just
    // before. The stores of one part then drain to memory while the next is computed.
    template <class Finish>
    void finish_and_write(StoreStage store, const Finish &finish) const {
        constexpr dim_t part = 256;
        const Array all{tile_.data.result, real_};
        const Upcoming next = upcoming();
        dim_t finished = 0;
        dim_t written = 0;
        for_each_line(Role::result, all.data, [&](void *line, void * /*values*/, dim_t count) {
            for_each_piece({0, count}, part, [&](Range piece) {
                if (finished < written + length(piece)) {
                    finish(Span{(all + finished).data, smaller(part, elements() - finished)},
                           next + finished);
                    finished += part;
                }
                store((all + written).data, (Array{line, type_of(Role::result)} + piece.begin).data,
                      length(piece), home_.reach == Reach::memory);
                written += length(piece);
            });
        });
    }

    // Calls `stage(values, count, workspace)` on all values of a tensor that is in its buffer.
    template <class Stage>
    void for_each_line_of_bits(Role role, const Stage &stage) const {
        if (home_.data.workspace == nullptr) return;
        for_each_line(Role::workspace, tile_.data[role],
                      [&](void *workspace, void *values, dim_t count) {
                          stage(values, count, static_cast<uint8_t *>(workspace));
                      });
    }

    // Gives each element of a dense buffer the value of its channel.
    void spread(Array by_channel, Array buffer) const;
    // Raises each channel's value to the largest magnitude of the result, whose width must be 1.
    void measure(float *largest) const;

    static dim_t dense_run_stride(const Tile &tile) { return tile.positions * tile.width; }

private:
    dim_t elements() const { return tile_.outer * tile_.runs * dense_run_stride(tile_); }
    bnorm_data_type_t type_of(Role role) const { return reduction_.layouts[role]->type; }

    // Calls `visit(in_tensor, in_buffer, count)` for each stretch that is contiguous in a tensor.
    template <class Visit>
    void for_each_line(Role role, void *buffer, const Visit &visit) const {
        dim_t count = dense_run_stride(home_);
        dim_t runs = home_.runs;
        dim_t outer = home_.outer;
        if (home_.run_stride[role] == count) count *= std::exchange(runs, 1);
        if (runs == 1 && home_.outer_stride[role] == count) count *= std::exchange(outer, 1);
        Array next{buffer, real_};
        for (dim_t o = 0; o < outer; ++o) {
            for (dim_t run = 0; run < runs; ++run, next = next + count) {
                visit(address_in(home_.data[role], role, type_of(role),
                                 o * home_.outer_stride[role] + run * home_.run_stride[role]),
                      next.data, count);
            }
        }
    }

    void rearrange(Role role, void *tensor, void *buffer, bool inward) const;

    const Reduction &reduction_;
    const KernelSet &set_;
    bnorm_data_type_t real_;
    const Tile home_;  // With the tensors where they lie.
    Tile tile_;
    dim_t channel_;
    dim_t position_;
    Buffers &buffers_;
};

}  // namespace bnorm::impl::cpu
