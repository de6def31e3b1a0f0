// What one thread works in.
#pragma once

#include "cpu/kernels/row_interface.hpp"
#include "cpu/platform/thread_memory.hpp"
#include "cpu/strip/strip.hpp"

namespace bnorm::impl::cpu {

template <dim_t center_bytes = max_block_bytes>
class SumsBuffer {
public:
    Sums as(bnorm_data_type_t real) {
        return {center_.as(real), first_.doubles(), second_.doubles()};
    }

private:
    Buffer<center_bytes> center_;
    Buffer<2 * max_block_bytes> first_;
    Buffer<2 * max_block_bytes> second_;
};

template <dim_t bytes = max_block_bytes>
class CoefficientsBuffer {
public:
    CoefficientArrays as(bnorm_data_type_t real) {
        return {arrays_[0].as(real), arrays_[1].as(real), arrays_[2].as(real), arrays_[3].as(real),
                arrays_[4].as(real)};
    }

private:
    Buffer<bytes> arrays_[5];
};

// The strips of a tile have at most this many bytes in Real.
constexpr dim_t max_tile_strip_bytes = 16384;

// Enough for a group of a diffusion model, or a channel of most batches.
constexpr dim_t max_stashed_gradients = dim_t{1} << 18;

struct RowBuffers {
    alignas(64) RowValues values;
    Buffer<max_batch_room * sizeof(float)> room[2];
    Buffer<max_copied_batch_bytes> copies[4];  // Of each tensor but the workspace.
    Buffer<max_copied_batch_bytes> input;      // What the steps before the statistics make of src.
    Buffer<max_row_length * sizeof(float)> scale;
    Buffer<max_row_length * sizeof(float)> shift;
    Buffer<max_row_length * sizeof(float)> terms;
    Buffer<2 * max_row_length * sizeof(double)> sums;
};

struct Buffers {
    RowBuffers rows;
    StripBuffers strip;

    // For the phases.
    SumsBuffer<> total;
    SumsBuffer<> chunk;
    SumsBuffer<> piece;
    SumsBuffer<2 * max_block_bytes> second_try;
    CoefficientsBuffer<> coefficients;
    CoefficientsBuffer<> position_values;
    Buffer<max_block_bytes> largest;

    // For the column kernels.
    CoefficientsBuffer<> column_values;
    SumsBuffer<2 * max_block_bytes> column_sums;
    Buffer<4 * max_block_bytes> lane_sums;

    Buffer<max_tile_strip_bytes> strips[4];  // Of each tensor but the workspace.

    // For computing an activation's input again: the forward coefficients, and a strip of it.
    CoefficientsBuffer<2 * max_block_bytes> forward_values;
    CoefficientsBuffer<2 * max_block_bytes> forward_column_values;
    Buffer<max_tile_strip_bytes> recomputed;

    Buffer<max_stashed_gradients * sizeof(float)> gradients;  // Of a block, after their slope.
};

static_assert(max_tile_strip_bytes <= max_strip_bytes && max_copied_batch_bytes <= max_strip_bytes);
static_assert(sizeof(Buffers) <= ThreadMemory::bytes_for_each);
static_assert(offsetof(Buffers, gradients) <= ThreadMemory::mapped_bytes);

}  // namespace bnorm::impl::cpu
