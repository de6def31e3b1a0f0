// How a problem is cut up and dealt to threads. These are pure functions of sizes.
//
// Work is a grid of channels by positions, a position being the index of an element within its
// channel. Positions are cut into chunks from the shape alone, each chunk is summed on its own,
// and the sums are merged in order. Channels never affect each other. So however threads share
// the grid, the bits are the same.
#pragma once

#include "cpu/kernels/interface.hpp"
#include "cpu/platform/tuning.hpp"

namespace bnorm::impl::cpu {

// Where a way of walking the data allows cuts, and what they cost.
struct Geometry {
    dim_t channels;      // With padding.
    dim_t channel_unit;  // Channels are cut at multiples of this.
    dim_t block_limit;   // The most channels in a block, unless a unit has more.
    dim_t positions;
    dim_t row;            // Positions are cut within rows of this many,
    dim_t position_unit;  // at multiples of this.
    dim_t first_span;     // Positions of a block that stay in cache, should they be summed twice.
    bool interleaved;  // A row holds every channel, so blocks of them gain nothing from the cache.
    dim_t element_bytes;
    dim_t inputs;  // Tensors that are read.
    bool reduces;

    dim_t samples = 1;        // The chunks are those that one of them would have alone.
    dim_t width = 1;          // Without a workspace, channels could be cut at any multiple of this.
    dim_t tile_channels = 0;  // Those that interleave, if that is not all of them.
    dim_t call_limit = 0;  // The most channels in one kernel call. Groups can make blocks larger.
    dim_t buffered_channels = 0;  // If not 0, a larger block has to do some work twice.
    bool has_strips = false;
};

// The channels and chunks of one thread.
struct Share {
    Range channels;
    Range chunks;
};

// A grid of shares.
struct Split {
    dim_t channel_parts = 1;
    dim_t position_parts = 1;
    // Threads that share channels take them in this many parts, each of which fits their caches.
    dim_t waves = 1;

    int parts() const { return static_cast<int>(channel_parts * position_parts); }
};

class Plan {
public:
    Plan(const Geometry &geometry, const Tuning &tuning);

    // The plan for a slice of a batch, which lacks the last of the channels or of the positions.
    // Only a plan that does not reduce may lose positions.
    Plan without(dim_t channels, dim_t positions) const;

    const Geometry &geometry() const { return geometry_; }
    const Tuning &tuning() const { return tuning_; }
    dim_t chunks() const { return chunks_; }

    // The first place at or after `position` where a cut is allowed.
    dim_t cut_at(dim_t position) const;
    Range positions_of(Range chunks) const;

    // Part `index` of some channels, cut into `parts`. It is empty if there are too few.
    Range part_of(Range channels, dim_t parts, dim_t index) const;

    // The channels to take through all three phases before going on to the next.
    dim_t block() const { return block_; }
    bool block_stays_cached() const { return block_ * channel_bytes() <= cache_per_thread(); }
    // Whether the next block should be fetched while this one is written, which needs room for
    // both.
    bool fetches_next_block() const { return tuning_.blocks_use_last_cache; }
    dim_t largest_block() const { return largest_block_; }

    dim_t useful_threads() const { return tuning_.threads_for(traffic_bytes()); }
    // `may_share_channels` says that there is scratch in which threads can combine their sums.
    Split split(int threads, bool may_share_channels) const;
    Share share(const Split &split, int part) const;

    Reach reach(int threads) const;

private:
    dim_t units() const { return divide_up(geometry_.channels, geometry_.channel_unit); }
    dim_t channel_bytes() const {
        return geometry_.positions * geometry_.element_bytes * geometry_.inputs;
    }
    dim_t cache_per_thread() const;
    dim_t choose_block() const;
    Split split_into(dim_t channel_parts, dim_t position_parts) const;
    dim_t traffic_bytes() const;
    double cost(const Split &split) const;

    Geometry geometry_;
    const Tuning &tuning_;
    dim_t chunks_;
    dim_t largest_block_;
    dim_t block_;
};

}  // namespace bnorm::impl::cpu
