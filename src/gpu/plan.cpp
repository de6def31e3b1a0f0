#include "gpu/plan.hpp"

#include <algorithm>

#include "gpu/kernels/launch.h"

namespace bnorm::impl::gpu {
namespace {

// What neighbouring work-items read in one piece: a few whole cache lines.
constexpr dim_t coalesced_bytes = 256;

// A work-item pays for its coefficients and for the merging, so it should take this many steps.
constexpr dim_t min_steps_per_item = dim_t{2} * loads_in_flight;

// Up to this many steps take about as long as two more launches would.
constexpr dim_t steps_worth_no_launch = dim_t{8} * loads_in_flight;

constexpr dim_t max_waves = 8;
constexpr dim_t steps_that_dwarf_sums = 512;

// Parts that one work-item merges in turn, without compensation.
constexpr dim_t max_parts_per_item = 8;

dim_t ceil_power_of_two(dim_t value) { return value <= 1 ? 1 : 2 * floor_power_of_two(value - 1); }

dim_t group_size(const DeviceLimits &device) {
    const dim_t preferred = device.local_is_emulated ? 64 : 256;
    return floor_power_of_two(
        std::min({preferred, device.max_group, device.local_bytes / dim_t{sizeof(Sums)}}));
}

dim_t items_to_fill(const DeviceLimits &device) {
    return device.compute_units * device.items_per_unit;
}

}  // namespace

Grid owning_grid(const Workload &work, const DeviceLimits &device) {
    const dim_t group = group_size(device);
    // Enough columns to coalesce, and more where there are too few steps for that many rows.
    const dim_t coalescing =
        smaller(ceil_power_of_two(work.adjacent_units), coalesced_bytes / work.vector_bytes);
    const dim_t fewest_rows =
        work.adjacent_units == 1 ? smaller(work.steps, coalesced_bytes / work.vector_bytes) : 1;
    const dim_t useful_rows =
        ceil_power_of_two(larger(divide_up(work.steps, loads_in_flight), fewest_rows));
    const dim_t columns = smaller(larger(coalescing, group / useful_rows), group);
    return {group, columns,   work.adjacent_units == 1, divide_up(work.units, columns),
            1,     work.steps};
}

bool suits_one_launch(const Workload &work, const DeviceLimits &device) {
    const Grid grid = owning_grid(work, device);
    return grid.work_items() >= items_to_fill(device) ||
           work.steps <= grid.rows() * steps_worth_no_launch;
}

Grid sharing_grid(const Workload &work, const DeviceLimits &device, dim_t max_parts) {
    Grid grid = owning_grid(work, device);
    // One wave of work-groups fills the device. Several make a partly empty last one cost little,
    // but where there are sums, only while these stay small beside the data.
    const dim_t one_wave = divide_up(items_to_fill(device), grid.work_items());
    dim_t parts = max_waves * one_wave;
    if (work.reduces) {
        parts = std::min({parts, larger(work.steps / steps_that_dwarf_sums, one_wave),
                          grid.group * max_parts_per_item});
    }
    parts = std::min({parts, divide_up(work.steps, grid.rows() * min_steps_per_item), max_parts});
    grid.steps_per_part = round_up(divide_up(work.steps, parts), grid.rows());
    grid.parts = divide_up(work.steps, grid.steps_per_part);
    return grid;
}

Grid merging_grid(dim_t channels, dim_t parts, const DeviceLimits &device) {
    const dim_t group = group_size(device);
    const dim_t columns = group / smaller(ceil_power_of_two(divide_up(parts, 2)), group);
    return {group, columns, false, divide_up(channels, columns), 1, parts};
}

}  // namespace bnorm::impl::gpu
