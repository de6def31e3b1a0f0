#include "cpu/staging.hpp"

#include <cstddef>
#include <cstring>
#include <initializer_list>

#include "cpu/grid.hpp"

namespace bnorm::impl::cpu {
namespace {

constexpr dim_t buffer_bytes = 16384;

// The most channels or positions in a piece.
constexpr dim_t max_side = max_shared_columns;

// An array that plays no part stays null.
Array moved_if(bool is_staged, Array array, void *buffer) {
    return {is_staged && array.data ? buffer : array.data, array.type};
}

}  // namespace

// The offsets of one piece's elements: in a buffer, and in the tensors that are staged.
class Staging::Piece {
public:
    // With `in_result` the buffer is the result, from the tile's start.
    Piece(const Problem &problem, const Tile &tile, dim_t channel, dim_t position, bool in_result)
        : problem_(problem),
          channels_{channel, smaller(channel + tile.groups * tile.width, problem.channels.count())},
          positions_{position, position + tile.outer * tile.positions},
          run_(in_result ? tile.group_stride.result : tile.positions * tile.width),
          row_(in_result ? tile.outer_stride.result : tile.groups * run_),
          padding_bytes_(!in_result && length(channels_) < tile.groups * tile.width ? buffer_bytes
                                                                                    : 0) {
        dim_t *channel_offset = in_buffer_[0];
        for (dim_t group = 0; group < tile.groups; ++group) {
            for (dim_t i = 0; i < tile.width; ++i) *channel_offset++ = group * run_ + i;
        }
        dim_t *position_offset = in_buffer_[1];
        for (dim_t outer = 0; outer < tile.outer; ++outer) {
            for (dim_t i = 0; i < tile.positions; ++i)
                *position_offset++ = outer * row_ + i * tile.width;
        }
    }

    // Makes the tile's offsets for one tensor those of a buffer.
    void redirect(Tile &tile, dim_t Offsets::*tensor) const {
        tile.start.*tensor = 0;
        tile.group_stride.*tensor = run_;
        tile.outer_stride.*tensor = row_;
    }

    void copy_in(const MemoryDesc &md, Array tensor, void *buffer) {
        if (tensor.data == nullptr) return;
        std::memset(buffer, 0, padding_bytes_);
        copy_grid(grid_in(md, tensor), {buffer, in_buffer_[0], in_buffer_[1]}, length(channels_),
                  length(positions_), bytes_of(tensor.type));
    }

    void copy_out(std::byte *buffer, const MemoryDesc &md, Array tensor) {
        if (tensor.data == nullptr) return;
        copy_grid({buffer, in_buffer_[0], in_buffer_[1]}, grid_in(md, tensor), length(channels_),
                  length(positions_), bytes_of(tensor.type));
    }

private:
    Grid grid_in(const MemoryDesc &md, Array tensor) {
        problem_.channels.offsets(md, channels_, in_tensor_[0]);
        problem_.positions.offsets(md, positions_, in_tensor_[1]);
        const dim_t *offsets = in_tensor_[1];
        const dim_t count = length(positions_);
        return {tensor.data, in_tensor_[0], offsets,
                count > 1 ? (offsets[1] - offsets[0]) * count : 0};
    }

    const Problem &problem_;
    Range channels_;
    Range positions_;
    dim_t run_;
    dim_t row_;
    size_t padding_bytes_;
    dim_t in_buffer_[2][max_side];
    dim_t in_tensor_[2][max_side];
};

// Runs are cut at whole packs, which are whole bytes of mask. The rows of columns are not cut.
Staging::Staging(const Problem &problem, const View &view, Staged staged)
    : problem_(problem), staged_(staged) {
    const Tile &all = view.slabs.tile;
    const dim_t capacity = buffer_bytes / (problem.wide ? 8 : 4);
    groups_ = smaller(divide_up(piece_channels, all.width), all.groups);
    const dim_t most_positions = smaller(capacity / (groups_ * all.width), max_side);
    positions_ = view.family == Family::runs
                     ? smaller(round_down(most_positions, max_lanes), all.positions)
                     : all.positions;
    outer_ = positions_ == all.positions ? larger(most_positions / positions_, 1) : 1;
}

void Staging::visit_parked(Job job, Tile tile, const Visitor &visitor) {
    job.diff_dst = job.result;
    for (Offsets *offsets : {&tile.start, &tile.outer_stride, &tile.group_stride})
        offsets->diff_dst = offsets->result;
    visitor.call(visitor.context, job, tile, 0);
}

void Staging::for_each_piece(const Job &job, const Tile &tile, dim_t channel, dim_t position,
                             bool applies, const Visitor &visitor) const {
    if (job.parks_gradient && applies) return visit_parked(job, tile, visitor);
    alignas(64) std::byte buffers[3][buffer_bytes];
    const bool stages_result = staged_.result && applies;
    const bool reads_residual = stages_result && !problem_.backward;
    const bool writes_residual = applies && staged_.diff_dst;
    Job staged = job;
    staged.result = moved_if(stages_result, job.result, buffers[1]);
    staged.residual = moved_if(reads_residual || writes_residual, job.residual, buffers[2]);
    staged.streaming = job.streaming && !stages_result;

    const auto visit = [&](Range outer, Range positions, Range groups) {
        Tile piece = tile;
        piece.outer = length(outer);
        piece.positions = length(positions);
        piece.groups = length(groups);
        piece.start = tile.start + tile.outer_stride * outer.begin +
                      tile.group_stride * groups.begin + contiguous(positions.begin * tile.width);
        const dim_t skipped = outer.begin * tile.positions + positions.begin;
        piece.first_position += skipped;
        Piece copier(problem_, piece, channel + groups.begin * tile.width, position + skipped,
                     job.parks_gradient);
        if (staged_.diff_dst) copier.redirect(piece, &Offsets::diff_dst);
        if (stages_result) copier.redirect(piece, &Offsets::result);

        const DataLayouts &data = problem_.data;
        if (staged_.diff_dst) {
            staged.diff_dst.data =
                job.parks_gradient ? (job.result + piece.start.result).data : buffers[0];
            copier.copy_in(*data.diff_dst, job.diff_dst, staged.diff_dst.data);
        }
        if (reads_residual) copier.copy_in(*data.result, job.residual, buffers[2]);
        visitor.call(visitor.context, staged, piece, groups.begin * tile.width);
        if (stages_result) copier.copy_out(buffers[1], *data.result, job.result);
        if (writes_residual) copier.copy_out(buffers[2], *data.diff_dst, job.residual);
    };
    impl::for_each_piece({0, tile.outer}, outer_, [&](Range outer) {
        impl::for_each_piece({0, tile.positions}, positions_, [&](Range positions) {
            impl::for_each_piece({0, tile.groups}, groups_,
                                 [&](Range groups) { visit(outer, positions, groups); });
        });
    });
}

}  // namespace bnorm::impl::cpu
