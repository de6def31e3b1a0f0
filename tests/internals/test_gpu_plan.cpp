// The GPU planner, on the limits of devices that need not be at hand.
#include "gpu/norm/plan.hpp"
#include "support/catch.hpp"

using namespace bnorm::impl;
using namespace bnorm::impl::gpu;

namespace {

constexpr DeviceLimits h100{132, 1024, 1024, 49152, false};
constexpr DeviceLimits radeon_mi210{104, 1024, 256, 65536, false};
constexpr DeviceLimits intel_iris_xe{96, 128, 512, 65536, false};
constexpr DeviceLimits mali_g76{12, 1024, 384, 32768, true};

constexpr dim_t local_bytes_for_each = 80;

// f32 in 16-byte packs.
Workload nchw(dim_t n, dim_t c, dim_t plane) { return {c, 1, n, plane / 4, 16, 4}; }
Workload nhwc(dim_t n, dim_t c, dim_t plane) { return {c / 4, c / 4, 1, n * plane, 16, 4}; }

dim_t group_on(const DeviceLimits &device) { return largest_group(device, local_bytes_for_each); }

bool is_one_launch(const Workload &work, const DeviceLimits &device) {
    return suits_one_launch(work, device, group_on(device));
}

void check_fits(const Grid &grid, const DeviceLimits &device) {
    CHECK((grid.columns >= 1 && grid.group() <= device.max_group));
    CHECK(grid.group() * local_bytes_for_each <= device.local_bytes);
    CHECK(grid.rows == floor_power_of_two(grid.rows));
    // The kernels take a part for a range of stops.
    CHECK((grid.part_outers == 1 || grid.part_inners == grid.inners));

    const Grid narrow = grid.narrowed(3);
    CHECK((narrow.group() <= 3 && narrow.rows == floor_power_of_two(narrow.rows)));
    CHECK(narrow.parts() == grid.parts());
}

}  // namespace

TEST_CASE("GPU grids keep to the device's limits") {
    const DeviceLimits device = GENERATE(
        values({h100, radeon_mi210, intel_iris_xe, mali_g76, DeviceLimits{1, 1024, 1, 1024, false},
                DeviceLimits{2, 1024, 48, 1024, false}}));
    const dim_t group = group_on(device);
    for (const dim_t units : {1, 3, 16, 35, 2048, 100000}) {
        for (const dim_t inners :
             {dim_t{1}, dim_t{49}, dim_t{6272}, dim_t{401408}, dim_t{1} << 33}) {
            for (const Workload &work :
                 {Workload{units, 1, 7, inners, 16, 4}, Workload{units, units, 1, inners, 2, 8},
                  Workload{units, units, inners, 1, 32, 1}}) {
                CAPTURE(device.compute_units, units, inners, work.adjacent_units);
                const Grid shared = sharing_grid(work, device, group, true);
                check_fits(owning_grid(work, device, group), device);
                check_fits(shared, device);
                check_fits(merging_grid(units, shared.parts(), false, group), device);
                CHECK(shared.part_outers * shared.part_inners < 1 << 20);
            }
        }
    }
}

TEST_CASE("Large problems fill each GPU, with little scratch") {
    const DeviceLimits device = GENERATE(values({h100, radeon_mi210, intel_iris_xe, mali_g76}));
    const Workload work =
        GENERATE(nchw(32, 64, 12544), nchw(16, 3, 50176 * 4), nchw(1, 1, 1 << 24),
                 nchw(32, 1024, 196), nhwc(32, 64, 12544), nhwc(32, 256, 3136), nhwc(64, 2048, 49));
    CAPTURE(device.compute_units, work.units, work.stops());
    const Grid grid = is_one_launch(work, device)
                          ? owning_grid(work, device, group_on(device))
                          : sharing_grid(work, device, group_on(device), true);
    const dim_t full = device.compute_units * device.items_per_unit;
    CHECK(grid.groups() * grid.group() >= full);
    CHECK((grid.rows_are_adjacent ? grid.rows : grid.columns) * work.pack_bytes >= 256);
    // The 17 bytes of a partial sum stay under 4% of the data that they stand for.
    CHECK(grid.parts() * 17 * 25 <= work.stops() * 4);
    CHECK(grid.group() == (device.local_is_emulated ? 64 : 256));
}

TEST_CASE("One launch is for many channels, or little work") {
    CHECK(is_one_launch(nchw(32, 1024, 196), h100));
    CHECK(is_one_launch(nhwc(8, 16, 16), h100));
    CHECK(is_one_launch(nchw(32, 64, 3136), intel_iris_xe));
    CHECK_FALSE(is_one_launch(nchw(32, 64, 3136), h100));
    CHECK_FALSE(is_one_launch(nhwc(32, 256, 3136), radeon_mi210));
}

TEST_CASE("A row of up to 8,192 values fits a work-group, and most of its registers hold data") {
    const bool backward = GENERATE(false, true);
    for (dim_t packs = 1; packs <= 2048; ++packs) {
        const std::optional<RowShape> shape = shape_of_row(packs, 4, backward, 256);
        CAPTURE(packs);
        REQUIRE(shape);
        CHECK((shape->items <= 256 && shape->items == floor_power_of_two(shape->items)));
        CHECK(
            (shape->items * shape->loads >= packs && 3 * packs >= 2 * shape->items * shape->loads));
    }
    CHECK_FALSE(shape_of_row(2049, 4, backward, 256));
}
