#include "gpu/norm/plan.hpp"

#include <algorithm>

namespace bnorm::impl::gpu {
namespace {

// What neighbouring work-items read in one piece: a few whole cache lines.
constexpr dim_t coalesced_bytes = 256;

// A work-item pays for its coefficients and for the merging, so it takes several batches once the
// device is full. With no more, there are several waves of work-groups that sweep the memory in
// order, and what one launch read last is still cached for the next.
constexpr dim_t batches_to_apply = 4;
constexpr dim_t batches_to_sum = 8;

// Up to this many batches take about as long as two more launches would.
constexpr dim_t batches_worth_no_launch = 8;
// Beyond this many, the last wave of work-groups leaves the device idle for long.
constexpr dim_t most_batches_to_own = 64;

// A work-item adds this many rows to its columns' sums one after another, without compensation.
constexpr dim_t most_turns = 16;

dim_t ceil_power_of_two(dim_t value) { return value <= 1 ? 1 : 2 * floor_power_of_two(value - 1); }

dim_t items_to_fill(const DeviceLimits &device) {
    return device.compute_units * device.items_per_unit;
}

dim_t stops_per_item(const Workload &work, dim_t units, const DeviceLimits &device,
                     dim_t most_batches) {
    const dim_t batches = units * divide_up(work.stops(), work.loads);
    return work.loads * std::clamp<dim_t>(batches / items_to_fill(device), 1, most_batches);
}

// Enough columns to coalesce, and more where there are too few stops for that many rows.
Grid one_part(const Workload &work, dim_t group, dim_t stops_for_each) {
    const dim_t in_one_piece = larger(coalesced_bytes / work.pack_bytes, 1);
    const bool rows_are_adjacent = work.adjacent_units == 1;
    const dim_t fewest_columns = smaller(
        work.adjacent_units <= 2 * in_one_piece ? work.adjacent_units : in_one_piece, group);
    const dim_t fewest_rows = rows_are_adjacent ? smaller(work.stops(), in_one_piece) : 1;
    const dim_t rows =
        smaller(floor_power_of_two(group / fewest_columns),
                ceil_power_of_two(larger(work.stops() / stops_for_each, fewest_rows)));
    const dim_t columns = smaller(round_down(group / rows, fewest_columns), work.units);
    return {work.units, work.outers,       work.inners, columns,
            rows,       rows_are_adjacent, work.outers, work.inners};
}

}  // namespace

Grid Grid::narrowed(dim_t max_group) const {
    Grid grid = *this;
    // The rows decide the order of the sums, so they may not depend on the columns.
    grid.rows = smaller(rows, floor_power_of_two(max_group));
    grid.columns = smaller(columns, max_group / grid.rows);
    return grid;
}

dim_t largest_group(const DeviceLimits &device, dim_t local_bytes_for_each) {
    const dim_t preferred = device.local_is_emulated ? 64 : 256;
    return floor_power_of_two(
        std::min({preferred, device.max_group, device.local_bytes / local_bytes_for_each}));
}

Grid owning_grid(const Workload &work, const DeviceLimits &device, dim_t group) {
    return one_part(work, group,
                    stops_per_item(work, work.sample_units(), device, batches_to_apply));
}

bool suits_one_launch(const Workload &work, const DeviceLimits &device, dim_t group) {
    const Grid grid = owning_grid(work, device, group);
    const bool fills = work.sample_units() * grid.rows >= items_to_fill(device);
    return work.stops() <=
           grid.rows * work.loads * (fills ? most_batches_to_own : batches_worth_no_launch);
}

Grid sharing_grid(const Workload &work, const DeviceLimits &device, dim_t group, bool sums) {
    const dim_t stops =
        sums ? larger(stops_per_item(work, work.sample_units(), device, batches_to_sum),
                      2 * work.loads)
             : stops_per_item(work, work.units, device, batches_to_apply);
    Grid grid = one_part(work, group, stops);
    const dim_t part_stops = grid.rows * stops;
    if (work.inners > part_stops) {
        const dim_t pieces = divide_up(work.inners, part_stops);
        grid.part_outers = 1;
        grid.part_inners = round_up(divide_up(work.inners, pieces), grid.rows);
    } else {
        grid.part_outers = smaller(part_stops / work.inners, work.outers);
    }
    return grid;
}

Grid merging_grid(dim_t channels, dim_t sums, bool sums_are_adjacent, dim_t group, dim_t samples) {
    constexpr dim_t sums_for_each = 4;
    // At the least, the lanes of one pack should read contiguous memory.
    const dim_t fewest_columns =
        sums_are_adjacent ? 1 : std::min<dim_t>({channels / samples, 4, group});
    const dim_t rows = smaller(ceil_power_of_two(divide_up(sums, sums_for_each)),
                               floor_power_of_two(group / fewest_columns));
    return {channels,          1, sums,           smaller(group / rows, channels), rows,
            sums_are_adjacent, 1, larger(sums, 1)};
}

// Fewer work-items for a row leave less to exchange, and more keep their registers few.
std::optional<RowShape> shape_of_row(dim_t packs, dim_t lanes, bool is_heavy, dim_t group) {
    constexpr dim_t most_values = 32;
    constexpr dim_t most_loads = 16;
    constexpr dim_t coalescing_items = 8;
    const dim_t limit = smaller(most_values / lanes, most_loads);
    const dim_t preferred = smaller(limit, (is_heavy ? most_values / 2 : most_values) / lanes);
    const dim_t fewest_items = smaller(floor_power_of_two(packs / 2), coalescing_items);
    const dim_t items =
        smaller(larger(ceil_power_of_two(divide_up(packs, preferred)), fewest_items), group);
    const dim_t loads = divide_up(packs, items);
    return loads <= limit ? std::optional(RowShape{items, loads}) : std::nullopt;
}

Grid grid_of_rows(dim_t rows, dim_t items, const DeviceLimits &device, dim_t group,
                  bool sums_columns) {
    // A barrier holds up fewer rows in a small work-group, but a large one writes fewer sums.
    constexpr dim_t small_group = 128;
    const dim_t room = larger((sums_columns ? group : smaller(group, small_group)) / items, 1);
    const dim_t slots = smaller(room, ceil_power_of_two(rows));
    // Half as many work-items fit the device when each keeps its columns' sums.
    const dim_t spare = rows * items / (items_to_fill(device) / 2);
    const dim_t turns = sums_columns ? std::clamp<dim_t>(spare, 1, most_turns) : 1;
    return {rows, 1, 1, slots * turns, slots, true, 1, 1};
}

}  // namespace bnorm::impl::gpu
