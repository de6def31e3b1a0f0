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
    return {c, 1, 2048, n * plane, plane, 32, 512, false, 256, 4, 1, true};
}
Geometry interleaved(dim_t n, dim_t c, dim_t plane) {
    return {c, 32, 2048, n * plane, 1, 1, 16, true, 2048, 4, 1, true};
}

}  // namespace

TEST_CASE("Threads get even shares that cover the work once", "[host]") {
    const Geometry g =
        GENERATE(planar(256, 64, 12544), planar(1, 3, 1 << 24), planar(1, 1, 1 << 26),
                 planar(256, 2048, 196), interleaved(256, 64, 12544), interleaved(1, 32, 1 << 22),
                 interleaved(256, 2048, 196));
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
