// Chooses how the channel kernels see a reduction's layouts, and says what units and stops are.
#pragma once

#include <optional>

#include "gpu/norm/plan.hpp"
#include "gpu/norm/variant.hpp"
#include "gpu/runtime/layouts.hpp"

namespace bnorm::impl::gpu {

struct Mapping {
    dim_t columns() const { return work.units * variant.channels; }
    // Whether the offsets within a work-group of this grid fit 32 bits.
    bool reaches(const Grid &grid) const;

    Variant variant;
    Workload work;
    Offsets outer_stride;
    Offsets run_stride;
    dim_t units_per_run;
    dim_t stop_stride;
    FlatRow flat;
};

// Summing and applying each see the tensors in the way that suits them.
struct Mappings {
    Mapping sum;
    std::optional<Mapping> apply;  // Empty if it takes a work-item for each byte of the workspace.
    dim_t padded_channels;
};

// Empty unless the tensors merge into one tile.
std::optional<Mappings> dense_mappings(const Reduction &reduction);

Mappings strided_mappings(const Reduction &reduction);

// Whether the tensors' starts, and these strides, are multiples of `lanes`.
bool is_aligned(const DataLayouts &layouts, std::initializer_list<Offsets> strides, dim_t lanes);

// For a strided mapping, or channels that are scattered in the vectors.
Layouts layouts_of(const Reduction &reduction);

// The largest of the strides.
dim_t widest(const Offsets &strides);

}  // namespace bnorm::impl::gpu
