#include "cpu/channels/plan.hpp"

#include <algorithm>

namespace bnorm::impl::cpu {
namespace {

// A chunk of one channel unit is the smallest task. It is long enough that its partial sums are
// under 2% of the data, and there are enough for a few hundred threads to get even shares.
constexpr dim_t min_chunk_bytes = 1536;
constexpr dim_t min_task_elements = 16384;
constexpr dim_t max_tasks = 4096;

dim_t count_chunks(const Geometry &g) {
    if (!g.reduces) return std::clamp<dim_t>(divide_up(g.positions, g.position_unit), 1, max_tasks);
    const dim_t channels = g.channels / g.samples;
    const dim_t shortest =
        larger(min_chunk_bytes / g.element_bytes, min_task_elements / g.channel_unit);
    dim_t chunks = smaller(g.positions / shortest, max_tasks / divide_up(channels, g.channel_unit));
    if (g.interleaved) {
        // Threads that split a page between them fight over its lines, so few long rows also get
        // chunks, as long as the partial sums stay small in absolute terms.
        constexpr dim_t min_rows = 48;
        constexpr dim_t min_elements = dim_t{1} << 14;
        constexpr dim_t max_partial_sums = 8192;
        const dim_t rows = g.positions / g.row;
        const dim_t elements = g.positions * channels;
        const dim_t affordable =
            std::min({rows / min_rows, elements / min_elements, max_partial_sums / channels});
        // Past the first two, a chunk should dwarf what it costs to merge.
        const dim_t worthwhile = smaller(rows / min_rows / 4, elements / min_elements / 8);
        chunks = larger(chunks, smaller(affordable, larger(worthwhile, 2)));
    }
    return floor_power_of_two(chunks);
}

}  // namespace

Plan::Plan(const Geometry &geometry, const Tuning &tuning)
    : geometry_(geometry),
      tuning_(tuning),
      chunks_(count_chunks(geometry)),
      largest_block_(
          larger(round_down(geometry.block_limit, geometry.channel_unit), geometry.channel_unit)),
      block_(choose_block()) {}

Plan Plan::without(dim_t channels, dim_t positions) const {
    Plan slice = *this;
    slice.geometry_.channels -= channels;
    slice.geometry_.positions -= positions;
    if (positions > 0) slice.chunks_ = count_chunks(slice.geometry_);
    return slice;
}

// The cache that a thread's inputs may fill. The rest is left for the result and for prefetched
// data.
dim_t Plan::cache_per_thread() const {
    if (!tuning_.blocks_use_last_cache) return tuning_.core_bytes * 7 / 10;
    return larger(tuning_.last_bytes / tuning_.last_sharers, tuning_.core_bytes) / 2;
}

// The apply phase should find a block still cached. Within that, larger blocks make for longer
// reads, which gain more than the core's own cache would. But channels that lie in one piece are
// read in order whatever the block; then a few are enough to share the values of their positions.
dim_t Plan::choose_block() const {
    const Geometry &g = geometry_;
    if (!g.reduces || (g.interleaved && g.tile_channels == 0)) return largest_block_;
    if (g.interleaved) {
        const dim_t tiles = larger(tuning_.core_bytes / 4 / (g.tile_channels * channel_bytes()), 1);
        return smaller(round_up(tiles * g.tile_channels, g.channel_unit), largest_block_);
    }
    constexpr dim_t enough_rows = 8;
    dim_t channels = smaller(cache_per_thread(), tuning_.core_bytes * 4) / channel_bytes();
    if (g.row == g.positions)
        channels = larger(smaller(channels, enough_rows), tuning_.core_bytes / 4 / channel_bytes());
    if (g.buffered_channels >= g.channel_unit) channels = smaller(channels, g.buffered_channels);
    return std::clamp(round_down(channels, g.channel_unit), g.channel_unit, largest_block_);
}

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

Range Plan::part_of(Range channels, dim_t parts, dim_t index) const {
    if (parts == 1) return channels;
    const Range part = even_part(divide_up(length(channels), geometry_.channel_unit), parts, index);
    const auto channel = [&](dim_t unit) {
        return smaller(channels.begin + unit * geometry_.channel_unit, channels.end);
    };
    return {channel(part.begin), channel(part.end)};
}

dim_t Plan::traffic_bytes() const {
    return geometry_.channels * geometry_.positions * geometry_.element_bytes *
           (geometry_.inputs + 1);
}

// Strips compute for so long without touching the tensors that any core gains from prefetching.
Reach Plan::reach(int threads) const {
    if (tuning_.prefetches_from_last_cache || geometry_.has_strips)
        return tuning_.reach_of(traffic_bytes(), threads);
    return traffic_bytes() <= tuning_.last_level_for(threads) ? Reach::near : Reach::memory;
}

Split Plan::split_into(dim_t channel_parts, dim_t position_parts) const {
    if (position_parts == 1 || geometry_.interleaved || !geometry_.reduces)
        return {channel_parts, position_parts};
    const dim_t units_in_cache =
        cache_per_thread() * position_parts / (channel_bytes() * geometry_.channel_unit);
    return {channel_parts, position_parts,
            divide_up(divide_up(units(), channel_parts), larger(units_in_cache, 1))};
}

// The time of the largest share.
double Plan::cost(const Split &split) const {
    const Geometry &g = geometry_;
    const Range own = part_of({0, g.channels}, split.channel_parts, 0);
    const auto channels = static_cast<double>(length(own));
    const auto positions =
        static_cast<double>(length(positions_of(even_part(chunks_, split.position_parts, 0))));
    const auto inputs = static_cast<double>(g.inputs);
    const auto element_bytes = static_cast<double>(g.element_bytes);

    // What a thread reads between two visits to an element decides how much comes from its cache.
    const bool shares_channels = g.reduces && split.position_parts > 1;
    const dim_t together =
        shares_channels ? length(part_of(own, split.waves, 0)) : smaller(block_, length(own));
    const double between = static_cast<double>(together) * positions * element_bytes * inputs;
    const double cached =
        g.interleaved ? 0 : std::min(static_cast<double>(cache_per_thread()) / between, 1.0);
    const double passes = inputs + 1 + (g.reduces ? inputs * (1 - cached) : 0);
    dim_t cut_cost = g.interleaved ? tuning_.column_cut_cost : tuning_.run_cut_cost;
    if (reach(split.parts()) == Reach::near)
        cut_cost = smaller(cut_cost, tuning_.most_cached_cut_cost);
    const bool cuts_rows =
        split.channel_parts > 1 && (g.tile_channels == 0 || length(own) % g.tile_channels != 0);
    const double rows = cuts_rows ? positions / static_cast<double>(g.row) : 0;
    const dim_t barriers = shares_channels ? 2 * split.waves : 0;
    return passes * (channels * positions * element_bytes + rows * static_cast<double>(cut_cost)) +
           static_cast<double>(length(own) * tuning_.coefficient_cost +
                               barriers * tuning_.barrier_cost);
}

Split Plan::split(int threads, bool may_share_channels) const {
    const dim_t usable = smaller(useful_threads(), threads);
    if (usable <= 1) return {};
    const dim_t most_position_parts = geometry_.reduces && !may_share_channels ? 1 : chunks_;
    Split best;
    double least = cost(best);
    for (dim_t channel_parts = 1; channel_parts <= smaller(usable, units()); ++channel_parts) {
        const Split split =
            split_into(channel_parts, smaller(usable / channel_parts, most_position_parts));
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
    return {part_of({0, geometry_.channels}, split.channel_parts, part % split.channel_parts),
            even_part(chunks_, split.position_parts, part / split.channel_parts)};
}

}  // namespace bnorm::impl::cpu
