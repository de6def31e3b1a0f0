// The GPU planner, on the limits of devices that need not be at hand.
#include "gpu/kernels/launch.h"
#include "gpu/plan.hpp"
#include "support/catch.hpp"

using namespace bnorm::impl;
using namespace bnorm::impl::gpu;

namespace {

constexpr DeviceLimits h100{132, 1024, 1024, 49152, false};
constexpr DeviceLimits radeon_mi210{104, 1024, 256, 65536, false};
constexpr DeviceLimits intel_iris_xe{96, 128, 512, 65536, false};
constexpr DeviceLimits mali_g76{12, 1024, 384, 32768, true};

// f32 in 16-byte vectors.
Workload nchw(dim_t n, dim_t c, dim_t plane) { return {c, 1, n * plane / 4, 16, true}; }
Workload nhwc(dim_t n, dim_t c, dim_t plane) { return {c / 4, c / 4, n * plane, 16, true}; }

bool is_power_of_two(dim_t value) { return value == floor_power_of_two(value); }

void check_covers(const Grid &grid, dim_t units, dim_t steps, const DeviceLimits &device) {
    CHECK(grid.group <= device.max_group);
    CHECK(grid.group * dim_t{sizeof(Sums)} <= device.local_bytes);
    CHECK((is_power_of_two(grid.group) && is_power_of_two(grid.columns) &&
           grid.columns <= grid.group));
    CHECK(grid.tiles == divide_up(units, grid.columns));
    CHECK(grid.parts == divide_up(steps, grid.steps_per_part));
}

}  // namespace

TEST_CASE("GPU grids cover their work within the device's limits", "[host]") {
    const DeviceLimits device = GENERATE(
        values({h100, radeon_mi210, intel_iris_xe, mali_g76, DeviceLimits{1, 1024, 1, 1024, false},
                DeviceLimits{2, 1024, 48, 1024, false}}));
    for (const dim_t units : {1, 3, 16, 35, 2048, 100000}) {
        for (const dim_t steps :
             {dim_t{1}, dim_t{49}, dim_t{6272}, dim_t{401408}, dim_t{1} << 33}) {
            for (const Workload &work :
                 {Workload{units, 1, steps, 16, true}, Workload{units, units, steps, 2, true},
                  Workload{units, units, steps, 32, false}}) {
                CAPTURE(device.compute_units, units, steps, work.adjacent_units);
                const Grid shared = sharing_grid(work, device);
                check_covers(owning_grid(work, device), units, steps, device);
                check_covers(shared, units, steps, device);
                check_covers(merging_grid(units, shared.parts, device), units, shared.parts,
                             device);
                CHECK(sharing_grid(work, device, 3).parts <= 3);
            }
        }
    }
}

TEST_CASE("Large problems fill each GPU, with little scratch", "[host]") {
    const DeviceLimits device = GENERATE(values({h100, radeon_mi210, intel_iris_xe, mali_g76}));
    const Workload work =
        GENERATE(nchw(32, 64, 12544), nchw(16, 3, 50176 * 4), nchw(1, 1, 1 << 24),
                 nchw(32, 1024, 196), nhwc(32, 64, 12544), nhwc(32, 256, 3136), nhwc(64, 2048, 49));
    CAPTURE(device.compute_units, work.units, work.steps);
    const Grid grid =
        suits_one_launch(work, device) ? owning_grid(work, device) : sharing_grid(work, device);
    const dim_t full = device.compute_units * device.items_per_unit;
    CHECK(grid.work_items() >= full);
    CHECK((grid.rows_are_adjacent ? grid.rows() : grid.columns) * work.vector_bytes >= 256);
    // Partial sums pass 2% of the data only where it takes that to fill the device.
    CHECK(
        (grid.parts * dim_t{sizeof(Sums)} * 50 <= work.steps * 4 || grid.work_items() < 2 * full));
    CHECK(grid.group == (device.local_is_emulated ? 64 : 256));
}

TEST_CASE("One launch is for many channels, or little work", "[host]") {
    CHECK(suits_one_launch(nchw(32, 1024, 196), h100));
    CHECK(suits_one_launch(nhwc(8, 16, 16), h100));
    CHECK(suits_one_launch(nchw(32, 64, 12544), intel_iris_xe));
    CHECK_FALSE(suits_one_launch(nchw(32, 64, 12544), h100));
    CHECK_FALSE(suits_one_launch(nhwc(32, 256, 3136), radeon_mi210));
}
