#include "cpu/plan.hpp"

#include <algorithm>

namespace bnorm::impl::cpu {
namespace {

// A chunk of one channel unit is the smallest task. It is long enough that its partial sums are
// under 1% of the data, and there are enough for a few hundred threads to get even shares.
constexpr dim_t min_chunk_positions = 1024;
constexpr dim_t min_task_elements = 16384;
constexpr dim_t max_tasks = 4096;

// Less traffic than this is done before a thread could be woken for it.
constexpr dim_t min_bytes_per_thread = 65536;

// Costs, as the bytes that could have been moved in the same time.
constexpr double barrier_cost = 30000;
constexpr double coefficient_cost = 64;

dim_t count_chunks(const Geometry &g) {
    if (!g.reduces) return std::clamp<dim_t>(divide_up(g.positions, g.position_unit), 1, max_tasks);
    const dim_t shortest = larger(min_chunk_positions, min_task_elements / g.channel_unit);
    dim_t chunks =
        smaller(g.positions / shortest, max_tasks / divide_up(g.channels, g.channel_unit));
    if (g.interleaved) {
        // Threads that split a page between them fight over its lines, so few long rows also get
        // chunks, as long as the partial sums stay small in absolute terms.
        constexpr dim_t min_rows = 128;
        constexpr dim_t min_elements = dim_t{1} << 17;
        constexpr dim_t max_partial_sums = 8192;
        chunks = larger(chunks, std::min({g.positions / g.row / min_rows,
                                          g.positions * g.channels / min_elements,
                                          max_partial_sums / g.channels}));
    }
    return floor_power_of_two(chunks);
}

// The apply phase should find a block still cached. Within that, larger blocks make for longer
// reads, which gain more than the core's own cache would.
dim_t choose_block(const Geometry &g, const Caches &caches) {
    dim_t channels = g.block_limit;
    if (g.reduces && !g.interleaved) {
        const dim_t budget = std::clamp(caches.last_bytes / caches.last_sharers / 2,
                                        caches.core_bytes / 2, caches.core_bytes * 4);
        channels = smaller(channels, budget / (g.positions * g.element_bytes * g.inputs));
    }
    return larger(round_down(channels, g.channel_unit), g.channel_unit);
}

}  // namespace

Plan::Plan(const Geometry &geometry, const Caches &caches)
    : geometry_(geometry),
      caches_(caches),
      chunks_(count_chunks(geometry)),
      block_(choose_block(geometry, caches)) {}

dim_t Plan::cut_at(dim_t position) const {
    const Geometry &g = geometry_;
    if (position >= g.positions) return g.positions;
    const dim_t within = position % g.row;
    return smaller(position - within + smaller(round_up(within, g.position_unit), g.row),
                   g.positions);
}

Range Plan::positions_of(Range chunks) const {
    if (length(chunks) == chunks_) return {0, geometry_.positions};
    const auto start = [&](dim_t chunk) {
        return cut_at(even_part(geometry_.positions, chunks_, chunk).begin);
    };
    return {start(chunks.begin), start(chunks.end)};
}

Range Plan::channel_part(dim_t parts, dim_t index) const {
    const Range part = even_part(units(), parts, index);
    const auto channel = [&](dim_t unit) {
        return smaller(unit * geometry_.channel_unit, geometry_.channels);
    };
    return {channel(part.begin), channel(part.end)};
}

dim_t Plan::traffic_bytes() const {
    return geometry_.channels * geometry_.positions * geometry_.element_bytes *
           (geometry_.inputs + 1);
}

// The time of the largest share.
double Plan::cost(const Split &split) const {
    const Geometry &g = geometry_;
    const auto channels = static_cast<double>(length(channel_part(split.channel_parts, 0)));
    const auto positions =
        static_cast<double>(length(positions_of(even_part(chunks_, split.position_parts, 0))));
    const auto inputs = static_cast<double>(g.inputs);

    // A thread with whole channels reads them the second time from its cache, if they fit.
    const bool shares_channels = g.reduces && split.position_parts > 1;
    const bool rereads = g.reduces && (shares_channels || g.interleaved);
    const double passes = inputs + 1 + (rereads ? inputs : 0);
    const double rows = split.channel_parts > 1 ? positions / static_cast<double>(g.row) : 0;
    return passes * (channels * positions * static_cast<double>(g.element_bytes) +
                     rows * static_cast<double>(g.cut_bytes)) +
           channels * coefficient_cost + (shares_channels ? 2 * barrier_cost : 0);
}

Split Plan::split(int threads, bool may_share_channels) const {
    const dim_t usable = smaller(threads, traffic_bytes() / min_bytes_per_thread);
    if (usable <= 1) return {};
    const dim_t most_position_parts = geometry_.reduces && !may_share_channels ? 1 : chunks_;
    Split best;
    double least = cost(best);
    for (dim_t channel_parts = 1; channel_parts <= smaller(usable, units()); ++channel_parts) {
        const Split split{channel_parts, smaller(usable / channel_parts, most_position_parts)};
        const double time = cost(split);
        if (time < least) {
            best = split;
            least = time;
        }
    }
    return best;
}

Share Plan::share(const Split &split, int part) const {
    if (split.parts() == 1) return {{0, geometry_.channels}, {0, chunks_}};
    return {channel_part(split.channel_parts, part % split.channel_parts),
            even_part(chunks_, split.position_parts, part / split.channel_parts)};
}

bool Plan::should_stream(int threads) const {
    return traffic_bytes() > caches_.last_bytes * divide_up(threads, caches_.last_sharers);
}

}  // namespace bnorm::impl::cpu
