// The axes of a normalization, each of which is reduced or kept.
#pragma once

#include "common/memory/numbering.hpp"

namespace bnorm::impl {

// Consecutive channels that share their statistics. Scale and shift then repeat with each sample,
// and running statistics are an average over the samples.
struct Groups {
    explicit operator bool() const { return sample_channels > 0; }

    dim_t size = 1;
    dim_t sample_channels = 0;
};

// A channel is one choice of indices along the kept axes, and has statistics of its own. A position
// is one choice along the reduced axes. Both are numbered in the memory order of src.
struct IndexSpace {
    IndexSpace() = default;
    IndexSpace(const MemoryDesc &src, AxisSet reduced_axes)
        : kept(AxisSet((1U << src.ndims) - 1) & ~reduced_axes),
          reduced(reduced_axes),
          channels(src, kept),
          positions(src, reduced) {}

    bool is_empty() const { return channels.count() == 0 || positions.count() == 0; }

    AxisSet kept;
    AxisSet reduced;
    Numbering channels;
    Numbering positions;
    Groups groups;
    // Null, unless the order of src would scatter the groups. Then the numbers follow this layout.
    const MemoryDesc *numbered_like = nullptr;
};

}  // namespace bnorm::impl
