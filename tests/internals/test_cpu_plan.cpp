// The CPU planner, for more threads than the machine has.
#include "cpu/channels/exchange.hpp"
#include "cpu/channels/view.hpp"
#include "support/catch.hpp"

using namespace bnorm::impl;
using namespace bnorm::impl::cpu;

namespace {

// Batch normalization's training pass in f32, cut as the vector kernels allow.
Geometry training(bnorm_format_tag_t tag, dim_t n, dim_t c, dim_t plane) {
    const dim_t dims[] = {n, c, plane};
    const MemoryDesc data = describe_by_tag(3, dims, bnorm_f32, tag);
    Problem problem;
    problem.space = IndexSpace(data, AxisSet().set(0).set(2));
    problem.parameter_axes = problem.space.kept;
    problem.data.src.layout = problem.data.result.layout = &data;
    Geometry g = cuts_of(*view_of(Reduction::along_positions(problem)), bnorm_f32);
    g.positions = n * plane;
    g.element_bytes = sizeof(float);
    g.inputs = 1;
    g.reduces = true;
    return g;
}

Geometry planar(dim_t n, dim_t c, dim_t plane) { return training(bnorm_ncw, n, c, plane); }
Geometry interleaved(dim_t n, dim_t c, dim_t plane) { return training(bnorm_nwc, n, c, plane); }
Geometry blocked(dim_t n, dim_t c, dim_t plane) { return training(bnorm_nCw16c, n, c, plane); }

Geometry any_large_problem() {
    return GENERATE(planar(256, 64, 12544), planar(1, 3, 1 << 24), planar(1, 1, 1 << 26),
                    planar(256, 2048, 196), planar(1, 65536, 768), interleaved(256, 64, 12544),
                    interleaved(1, 32, 1 << 22), interleaved(256, 2048, 196),
                    blocked(256, 64, 12544), blocked(1, 16, 1 << 22), blocked(256, 2048, 196),
                    interleaved(1, 3, 1 << 24), interleaved(256, 3, 50176));
}

const Tuning &any_tuning() { return *GENERATE(&narrow_cores, &wide_cores, &mesh_cores); }

}  // namespace

TEST_CASE("Threads get even shares that cover the work once") {
    const Geometry g = any_large_problem();
    const int threads = GENERATE(2, 3, 8, 64, 192);
    CAPTURE(g.channels, g.positions, g.interleaved, threads);
    const Plan plan(g, any_tuning());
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

TEST_CASE("Small work gets one thread, and without scratch no channel is shared") {
    CHECK(Plan(planar(8, 16, 16), wide_cores).split(64, true).parts() == 1);
    CHECK(Plan(planar(16, 3, 50176), wide_cores).split(64, false).position_parts == 1);
}

TEST_CASE("Threads share the merging of sums evenly, and scratch stays small") {
    const Geometry g = any_large_problem();
    const Plan plan(g, any_tuning());
    CAPTURE(g.channels, g.positions, g.interleaved);
    for (const int threads : {8, 64, 192}) {
        const Split split = plan.split(threads, true);
        dim_t merged = 0;
        for (dim_t wave = 0; wave < split.waves; ++wave) {
            const Range shared = plan.part_of(plan.share(split, 0).channels, split.waves, wave);
            merged += length(plan.part_of(shared, split.position_parts, 0)) * plan.chunks();
        }
        CAPTURE(threads, split.channel_parts, split.position_parts, split.waves);
        // In each wave, a thread merges its part of the channels, or one unit where they are few.
        const dim_t even_share =
            divide_up(g.channels, split.parts()) + 2 * split.waves * g.channel_unit;
        CHECK(merged <= even_share * plan.chunks());
        // The sums stay few beside its share of the elements.
        CHECK(merged * 4 <= g.channels * g.positions / threads);
    }
    if (plan.chunks() > 1)
        CHECK(Exchange(plan, bnorm_f32, nullptr).bytes() * 50 <=
              g.channels * g.positions * g.element_bytes);
}
