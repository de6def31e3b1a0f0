// The CPU planner, for more threads than the machine has.
#include <vector>

#include "cpu/plan.hpp"
#include "support/catch.hpp"

using namespace bnorm::impl;
using namespace bnorm::impl::cpu;

namespace {

constexpr Caches server{1 << 20, 32 << 20, 16};

// Training in f32, cut as the vector kernels allow.
Geometry planar(dim_t n, dim_t c, dim_t plane) {
    return {c, 1, 2048, n * plane, plane, 32, 4096, false, 256, 4, 1, true};
}
Geometry interleaved(dim_t n, dim_t c, dim_t plane) {
    return {c, 32, 2048, n * plane, 1, 1, 128, true, 3072, 4, 1, true};
}
Geometry blocked(dim_t n, dim_t c, dim_t plane) {
    return {c, 16, 2048, n * plane, plane, 2, 256, false, 256, 4, 1, true};
}
// Channels last, with 32 pixels joined into a row.
Geometry joined(dim_t n, dim_t c, dim_t plane) {
    return {c, c, 32, n * plane, 32, 32, 4096, true, 3072, 4, 1, true};
}

Geometry any_large_problem() {
    return GENERATE(planar(256, 64, 12544), planar(1, 3, 1 << 24), planar(1, 1, 1 << 26),
                    planar(256, 2048, 196), planar(1, 65536, 768), interleaved(256, 64, 12544),
                    interleaved(1, 32, 1 << 22), interleaved(256, 2048, 196),
                    blocked(256, 64, 12544), blocked(1, 16, 1 << 22), blocked(256, 2048, 196),
                    joined(1, 3, 1 << 24), joined(256, 3, 50176));
}

}  // namespace

TEST_CASE("Threads get even shares that cover the work once", "[host]") {
    const Geometry g = any_large_problem();
    const int threads = GENERATE(2, 3, 8, 64, 192);
    CAPTURE(g.channels, g.positions, g.interleaved, threads);
    const Plan plan(g, server);
    const Split split = plan.split(threads, true);
    REQUIRE(split.parts() <= threads);

    dim_t total = 0;
    dim_t largest = 0;
    for (int part = 0; part < split.parts(); ++part) {
        const Share share = plan.share(split, part);
        const Range positions = plan.positions_of(share.chunks);
        CHECK(share.channels.begin % g.channel_unit == 0);
        CHECK(positions.begin % g.row % g.position_unit == 0);
        total += length(share.channels) * length(positions);
        largest = larger(largest, length(share.channels) * length(positions));
    }
    CHECK(total == g.channels * g.positions);
    CHECK(largest * threads <= total * 3 / 2);
}

TEST_CASE("Small work gets one thread, and without scratch no channel is shared", "[host]") {
    CHECK(Plan(planar(8, 16, 16), server).split(64, true).parts() == 1);
    CHECK(Plan(planar(16, 3, 50176), server).split(64, false).position_parts == 1);
}

TEST_CASE("No thread has more sums to merge as threads are added, and scratch stays small",
          "[host]") {
    const Geometry g = any_large_problem();
    const Plan plan(g, server);
    CAPTURE(g.channels, g.positions, g.interleaved);
    for (const int threads : {8, 64, 192}) {
        const Split split = plan.split(threads, true);
        dim_t merged = 0;
        for (dim_t wave = 0; wave < split.waves; ++wave) {
            const Range shared = plan.part_of(plan.share(split, 0).channels, split.waves, wave);
            merged += length(plan.part_of(shared, split.position_parts, 0)) * plan.chunks();
        }
        // The chunks do not depend on the threads, so one thread alone merges this many.
        CAPTURE(threads, split.channel_parts, split.position_parts, split.waves);
        CHECK(merged <= g.channels * plan.chunks());
        // And they stay few beside its share of the elements.
        CHECK(merged * 4 <= g.channels * g.positions / threads);
    }
    constexpr dim_t bytes_per_sum = 20;
    CHECK(plan.chunks() * bytes_per_sum * 50 <= g.positions * g.element_bytes);
}
