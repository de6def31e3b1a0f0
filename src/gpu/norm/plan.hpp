// How a problem is spread over a device: a pure function of sizes and of the device's limits.
// kernels/launch.h explains units, stops, tiles and parts.
#pragma once

#include <optional>

#include "gpu/runtime/limits.hpp"

namespace bnorm::impl::gpu {

struct Workload {
    dim_t stops() const { return outers * inners; }
    dim_t sample_units() const { return divide_up(units, samples); }

    dim_t units;
    dim_t adjacent_units;  // Units that follow each other in memory; 1 if stops do instead.
    dim_t outers;
    dim_t inners;
    dim_t pack_bytes;
    dim_t loads;        // The stops in a batch.
    dim_t samples = 1;  // Each is summed in the order that it would have alone.
};

struct Grid {
    dim_t group() const { return columns * rows; }
    dim_t tiles() const { return divide_up(units, columns); }
    dim_t parts_per_run() const { return larger(divide_up(inners, part_inners), 1); }
    dim_t parts() const { return divide_up(outers, part_outers) * parts_per_run(); }
    dim_t groups() const { return tiles() * parts(); }

    // The same parts in work-groups of at most this size.
    Grid narrowed(dim_t max_group) const;

    dim_t units;
    dim_t outers;
    dim_t inners;
    dim_t columns;
    dim_t rows;  // A power of two.
    bool rows_are_adjacent;
    dim_t part_outers;
    dim_t part_inners;  // All the inners, unless a part has one outer.
};

// The most work-items in a group, if each needs this much local memory.
dim_t largest_group(const DeviceLimits &device, dim_t local_bytes_for_each);

// Each work-group owns its units.
Grid owning_grid(const Workload &work, const DeviceLimits &device, dim_t group);

// Whether that keeps the device full, or the work is too small to be worth more launches.
bool suits_one_launch(const Workload &work, const DeviceLimits &device, dim_t group);

// Work-groups share units.
Grid sharing_grid(const Workload &work, const DeviceLimits &device, dim_t group, bool sums);

// For merging that many sums of each channel.
Grid merging_grid(dim_t channels, dim_t sums, bool sums_are_adjacent, dim_t group,
                  dim_t samples = 1);

// How a row lies in the registers of some work-items. Its length alone decides that.
struct RowShape {
    dim_t items;  // A power of two.
    dim_t loads;
};

// Empty if the row does not fit a work-group. A heavy kernel holds several values for each element.
std::optional<RowShape> shape_of_row(dim_t packs, dim_t lanes, bool is_heavy, dim_t group);

// A unit is a row. `columns` are the rows of a work-group, which takes `rows` of them at a time.
Grid grid_of_rows(dim_t rows, dim_t items, const DeviceLimits &device, dim_t group,
                  bool sums_columns);

}  // namespace bnorm::impl::gpu
