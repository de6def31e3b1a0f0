// How a problem is spread over a device: a pure function of sizes and of the device's limits.
// kernels/launch.h explains units, steps, tiles and parts.
#pragma once

#include "common/math.hpp"

namespace bnorm::impl::gpu {

struct DeviceLimits {
    dim_t compute_units;
    dim_t items_per_unit;  // Work-items that keep one compute unit busy.
    dim_t max_group;
    dim_t local_bytes;
    bool local_is_emulated;  // In global memory, which makes large groups slow.
};

struct Workload {
    dim_t units;
    dim_t adjacent_units;  // Units that follow each other in memory; 1 if steps do instead.
    dim_t steps;
    dim_t vector_bytes;
    bool reduces;
};

struct Grid {
    dim_t group;    // Work-items in a work-group.
    dim_t columns;  // Both are powers of two.
    bool rows_are_adjacent;
    dim_t tiles;
    dim_t parts;
    dim_t steps_per_part;

    dim_t rows() const { return group / columns; }
    dim_t work_items() const { return group * tiles * parts; }
};

// Each work-group owns its units.
Grid owning_grid(const Workload &work, const DeviceLimits &device);

// Whether that keeps the device full, or the work is too small to be worth more launches.
bool suits_one_launch(const Workload &work, const DeviceLimits &device);

// Work-groups share units, in at most `max_parts` parts.
Grid sharing_grid(const Workload &work, const DeviceLimits &device, dim_t max_parts = INT64_MAX);

// For merging that many parts of each channel.
Grid merging_grid(dim_t channels, dim_t parts, const DeviceLimits &device);

}  // namespace bnorm::impl::gpu
