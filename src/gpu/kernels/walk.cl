// Which packs a work-item of the channel kernels takes, and where they lie.

struct Walk {
    struct Item item;
    struct Offsets own;  // Of its unit's first stop in the part.
    int ragged_lanes;    // The elements of a last pack that is not whole. `stops` leaves it out.
};

INLINE struct Walk start_walk(const struct Launch *launch, struct Data *data, int group) {
    const struct Item item = place_item(&launch->tiling, group);
    const long first_stop = item.outer * launch->tiling.inners + item.inner;
    struct Walk walk = {item, {0, 0, 0, 0, first_stop * lanes_per_channel, 0}, 0};
    if (VIEW == view_strided) {
        walk.own = find_channel(launch, data, item.unit);
        walk.own.position = first_stop;
        return walk;
    }

    const int first_run = quotient(item.first_unit, launch->units_per_run);
    const int run = quotient(item.unit, launch->units_per_run) - first_run;
    const int column = remainder_of(item.unit, launch->units_per_run) * CHANNELS;
    const int bits =
        move_data(launch, data, first_run, item.outer, item.inner * launch->stop_stride);
#define OWN(tensor) (run * (int)PLACEMENT(tensor).run_stride + column)
    const struct Offsets own = {
        OWN(src), OWN(diff_dst), OWN(result), OWN(workspace) + bits, walk.own.position, 0};
    walk.own = own;

    const int lanes_in_last_row = launch->flat.last_columns - column;
    if (VIEW == view_flat && item.stops > 0 && lanes_in_last_row < LANES &&
        item.outer + item.stops == launch->tiling.outers) {
        --walk.item.stops;
        if (item.row == 0) walk.ragged_lanes = max(lanes_in_last_row, 0);
    }
    return walk;
}

INLINE struct Offsets locate(const struct Launch *launch, const struct Data *data,
                             const struct Walk *walk, int stop) {
    const struct Offsets own = walk->own;
    if (VIEW == view_strided) {
        struct FarOffsets at = {own.src, own.diff_dst, own.result, own.workspace, 0};
        move_to(&at, &data->layouts->positions, own.position + stop);
        const struct Offsets found = {(OFFSET)at.src,    (OFFSET)at.diff_dst,
                                      (OFFSET)at.result, (OFFSET)at.workspace,
                                      at.vectors,        own.position + stop};
        return found;
    }
    // A move to the next outer index also undoes the inner stops that were taken since the last
    // one.
    const struct Divisor inners = launch->tiling.part_inners;
    const int outer = VIEW == view_flat ? stop : OPTION(has_one_outer) ? 0 : quotient(stop, inners);
    const int along = VIEW == view_flat ? 0 : stop * launch->stop_stride;
    const int back = VIEW == view_flat ? 0 : inners.value * launch->stop_stride;
#define AT(tensor) (own.tensor + along + outer * (int)(PLACEMENT(tensor).outer_stride - back))
    const long position = own.position + stop * lanes_per_channel;
    const struct Offsets at = {AT(src),       AT(diff_dst), AT(result),
                               AT(workspace), position,     position};
    return at;
}

// The channel of one of the work-item's lanes.
INLINE long channel_of(const struct Launch *launch, const struct Item *item, int c) {
    if (VIEW != view_flat) return item->unit * CHANNELS + c;
    const struct FlatRow *flat = &launch->flat;
    const int column = (int)item->unit * CHANNELS + c;
    return remainder_of(quotient(column, flat->run_length), flat->runs) * flat->width.value +
           remainder_of(column, flat->width);
}

// Loads the packs from stop `first` on. A batch that passes the end repeats its first pack, so
// that no load waits for a branch. Applying goes backwards, to meet first what is still in cache.
BULKY void load_batch(const struct Launch *launch, const struct Data *data, const struct Walk *walk,
                      int first, int loads, bool applies, struct Pack *packs) {
    const int stops = walk->item.stops;
    UNROLL for (int k = 0; k < loads; ++k) {
        const bool exists = k == 0 || first + k * launch->tiling.rows < stops;
        const int stop = exists ? first + k * launch->tiling.rows : first;
        const struct Offsets at = locate(launch, data, walk, applies ? stops - 1 - stop : stop);
        load_pack(launch, data, at, channel_of(launch, &walk->item, 0), LANES, applies, packs + k);
        packs[k].lanes = exists ? LANES : 0;
    }
}

BULKY void load_ragged(const struct Launch *launch, const struct Data *data,
                       const struct Walk *walk, bool applies, struct Pack *pack) {
    load_pack(launch, data, locate(launch, data, walk, walk->item.stops),
              channel_of(launch, &walk->item, 0), walk->ragged_lanes, applies, pack);
}
