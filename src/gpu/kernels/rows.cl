// The row kernels. A row is one batch of each of its work-items, so it stays in their registers. A
// work-group has several slots of such work-items. In the tiling, a unit is a row.

struct Seat {
    int slot;
    int item;  // Within the slot.
};

INLINE struct Seat take_seat(const struct Launch *launch) {
    const uint self = get_local_id(0);
    const struct Seat seat = {(int)(self / OPTION(row_items)), (int)(self % OPTION(row_items))};
    return seat;
}

// The work-group's rows. A slot past them takes the last one again, and writes nothing.
INLINE int count_rows(const struct Launch *launch, long first_row) {
    return min(launch->tiling.units - first_row, (long)launch->tiling.columns);
}

INLINE int position_of(const struct Launch *launch, struct Seat seat, int k) {
    return (k * OPTION(row_items) + seat.item) * LANES;
}

INLINE bool has_pack(const struct Launch *launch, struct Seat seat, int k) {
    return KNOWN(OPTION(rows_are_full)) || position_of(launch, seat, k) < (int)launch->count;
}

// `row` counts from the work-group's first.
INLINE struct Offsets find_row(const struct Launch *launch, const struct Data *data, long first_row,
                               int row) {
    if (OPTION(rows_are_scattered)) return find_channel(launch, data, first_row + row);
#define ROW(tensor) (row * (int)PLACEMENT(tensor).run_stride)
    const struct Offsets start = {ROW(src), ROW(diff_dst), ROW(result), 0, 0, 0};
    return start;
}

INLINE void load_row(const struct Launch *launch, const struct Data *data, struct Seat seat,
                     long row, struct Offsets start, struct Pack *packs) {
    UNROLL for (int k = 0; k < LOADS; ++k) {
        const bool exists = has_pack(launch, seat, k);
        const int position = exists ? position_of(launch, seat, k) : 0;
        const struct Offsets at = {start.src + position,
                                   start.diff_dst + position,
                                   start.result + position,
                                   0,
                                   position,
                                   position};
        load_pack(launch, data, at, row, LANES, !BACKWARD, packs + k);
        packs[k].lanes = exists ? LANES : 0;
    }
}

enum { most_exchanged = 2, exchange_size = 2 * most_exchanged * GROUP };

// Eight at a time, to spare the registers. -0 changes no sum, so with a constant count the compiler
// drops it.
INLINE real sum_shared(const __local real *values, int count, bool takes_largest) {
    real sum = -0.0F;
    for (int i = 0; takes_largest && i < count; ++i) sum = larger_of(sum, values[i]);
    if (takes_largest) return sum;
#pragma unroll 1
    for (int first = 0; first < count; first += 8) {
        real terms[8];
        UNROLL for (int i = 0; i < 8; ++i) terms[i] = i < count ? values[first + i] : -0.0F;
        sum += tree_sum(terms, 8);
    }
    return sum;
}

// Gives each work-item the sums of `count` values over its slot, in a fixed order, or else the
// largest of them. Every work-item of the group must call this.
INLINE void merge_across_slot(const struct Launch *launch, struct Seat seat, real *values,
                              int count, bool takes_largest, __local real *exchange) {
    const int fan = OPTION(row_items) > 64 ? 16 : min(OPTION(row_items), 8);
    const int halfway = OPTION(row_items) / fan;
    __local real *partial = exchange + most_exchanged * GROUP;
    UNROLL for (int i = 0; i < count; ++i) {
        exchange[(seat.slot * count + i) * OPTION(row_items) + seat.item] = values[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const int items = get_local_size(0);
    for (int i = 0; i * fan < count; ++i) {
        const int at = i * items + get_local_id(0);
        if (at * fan < count * items)
            partial[at] = sum_shared(exchange + at * fan, fan, takes_largest);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int i = 0; i < count; ++i) {
        values[i] = sum_shared(partial + (seat.slot * count + i) * halfway, halfway, takes_largest);
    }
}

INLINE void sum_across_slot(const struct Launch *launch, struct Seat seat, real *values, int count,
                            __local real *exchange) {
    merge_across_slot(launch, seat, values, count, false, exchange);
}

#if !BACKWARD

// The first pass finds a center, and the second sums about that. The first is about a `pivot`
// from the row, so that the center is as near the mean as f32 allows.
INLINE struct Sums sum_row(const struct Launch *launch, struct Seat seat, const struct Pack *packs,
                           real pivot, int exponent, __local real *exchange) {
    const real factor = two_to(-exponent);
    real totals[2];
    real center = 0;
    if (!KNOWN(!moves_center(launch))) {
        sum_deviations(packs, LOADS, 0, factor, pivot * factor, totals, totals + 1);
        sum_across_slot(launch, seat, totals, 1, exchange);
        if (moves_center(launch)) center = fma(totals[0], SCALAR(share), pivot * factor);
    }
    sum_deviations(packs, LOADS, 0, factor, center, totals, totals + 1);
    if (OPTION(about_zero)) totals[0] = 0;
    sum_across_slot(launch, seat, totals, 2, exchange);
    const struct Sums sums = {totals[0], totals[1], center, 0, exponent};
    return sums;
}

// If any row leaves the range, the whole work-group goes round again, because of the barriers.
INLINE struct Sums sum_row_in_range(const struct Launch *launch, struct Seat seat,
                                    const struct Pack *packs, real pivot, __local real *exchange,
                                    __local int *any_left_range) {
    if (get_local_id(0) == 0) *any_left_range = false;
    struct Sums sums = sum_row(launch, seat, packs, pivot, 0, exchange);
    const bool left_range = !is_in_range(launch, sums);
    if (left_range) *any_left_range = true;
    barrier(CLK_LOCAL_MEM_FENCE);
    // PoCL 3.1 mishandles barriers under a condition, but not those in a loop.
    for (int again = *any_left_range; again > 0; --again) {
        real size = largest_src(packs, LOADS, 0);
        sum_across_slot(launch, seat, &size, 1, exchange);
        sums = sum_row(launch, seat, packs, pivot, left_range ? exponent_of(size) : 0, exchange);
    }
    return sums;
}

__kernel void own_rows(ARGUMENTS) {
    TAKE_ARGUMENTS;
    __local real exchange[exchange_size] __attribute__((aligned(16)));
    __local int any_left_range;
    const struct Seat seat = take_seat(launch);
    const long first_row = (long)get_group_id(0) * launch->tiling.columns;
    const int row = min(seat.slot, count_rows(launch, first_row) - 1);
    if (!OPTION(rows_are_scattered)) move_data(launch, &data, first_row, 0, 0);
    const struct Offsets start = find_row(launch, &data, first_row, row);
    struct Pack packs[LOADS];
    load_row(launch, &data, seat, first_row + row, start, packs);

    struct Sums sums = no_sums();
    if (!KNOWN(OPTION(frozen))) {
        struct Pack first;
        load_pack(launch, &data, start, first_row + row, 1, false, &first);
        sums = sum_row_in_range(launch, seat, packs, first.src[0], exchange, &any_left_range);
    }
    const bool exists = row == seat.slot;
    const long place = place_of(launch, &data, first_row + row);
    const bool writes = exists && seat.item == 0;
    struct Coefficients f = OPTION(frozen) ? given_unit(launch, &data, place)
                                           : from_moments(launch, &data, place, sums, writes);
    if (may_quantize(launch)) {
        real largest = 0;
        UNROLL for (int k = 0; k < LOADS; ++k) {
            if (OPTION(quantizes) && has_pack(launch, seat, k))
                measure_forward(launch, &data, &f, packs + k, &largest);
        }
        merge_across_slot(launch, seat, &largest, 1, true, exchange);
        if (OPTION(quantizes)) set_scale(launch, &data, place, largest, writes, &f);
    }
    if (!exists) return;
    UNROLL for (int k = 0; k < LOADS; ++k) {
        if (has_pack(launch, seat, k)) apply_forward(launch, &data, &f, packs + k);
    }
}

#else

// A work-item's sums for the gradients of scale and shift, over the rows of its slot.
struct Columns {
    real first[LOADS][LANES];
    real second[LOADS][LANES];
    int exponent;
};

// The result may overwrite the inputs, so a row cannot be read again. The exponent therefore rises
// before a sum can overflow.
BULKY void add_to_columns(const struct Pack *packs, struct Coefficients unit,
                          struct Columns *columns) {
    enum { raised_exponent = 32 };
    real sum = 0;
    real products = 0;
    UNROLL for (int k = 0; k < LOADS; ++k) UNROLL for (int i = 0; i < LANES; ++i) {
        const real g = fabs(packs[k].other[i]);
        sum += g;
        products = fma(g, fabs(deviation(packs[k].src[i], unit)), products);
    }
    const real size = fmax(products * fabs(unit.gain), sum);
    if (!WIDE && size >= 0x1p90F && columns->exponent == 0) {
        columns->exponent = raised_exponent;
        UNROLL for (int k = 0; k < LOADS; ++k) UNROLL for (int i = 0; i < LANES; ++i) {
            columns->first[k][i] *= two_to(-raised_exponent);
            columns->second[k][i] *= two_to(-raised_exponent);
        }
    }
    UNROLL for (int k = 0; k < LOADS; ++k) UNROLL for (int i = 0; i < LANES; ++i) {
        const real g = packs[k].other[i] * two_to(-columns->exponent);
        columns->first[k][i] += g;
        columns->second[k][i] =
            fma(g, deviation(packs[k].src[i], unit) * unit.gain, columns->second[k][i]);
    }
}

// Each term is divided before it is added, so the means cannot overflow.
INLINE void average_gradients(const struct Launch *launch, const struct Pack *packs,
                              struct Coefficients unit, real *means) {
    real g[LOADS * LANES];
    real d[LOADS * LANES];
    UNROLL for (int k = 0; k < LOADS; ++k) UNROLL for (int i = 0; i < LANES; ++i) {
        g[k * LANES + i] = packs[k].lanes > 0 ? packs[k].other[i] * SCALAR(share) : 0;
        d[k * LANES + i] = deviation(packs[k].src[i], unit) * unit.gain;
    }
    means[0] = tree_sum(g, LOADS * LANES);
    means[1] = sum_of_products(g, d, LOADS * LANES);
}

// Registers cannot be indexed, so this selects from them.
INLINE void store_columns(const struct Launch *launch, const struct Data *data, struct Seat seat,
                          const struct Columns *columns, __local union Cell *cells) {
    UNROLL for (int k = 0; k < LOADS; ++k) {
        struct Sums sums[LANES];
        UNROLL for (int i = 0; i < LANES; ++i) {
            struct Sums own = {0, 0, 0, 0, columns->exponent};
            UNROLL for (int each = 0; each < LOADS; ++each) {
                if (each == k) own.first = columns->first[each][i];
                if (each == k) own.second = columns->second[each][i];
            }
            sums[i] = own;
        }
        merge_column(sums, LANES, seat.slot, launch->tiling.rows, OPTION(row_items), cells);
        if (seat.slot == 0 && has_pack(launch, seat, k) && OPTION(gradients) != type_none &&
            data->scratch) {
            store_partial_sums(launch, data, get_group_id(0), position_of(launch, seat, k), sums,
                               LANES);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

__kernel void own_rows(ARGUMENTS) {
    TAKE_ARGUMENTS;
    __local real exchange[exchange_size] __attribute__((aligned(16)));
    __local union Cell cells[LANES * GROUP];
    const struct Seat seat = take_seat(launch);
    const long first_row = (long)get_group_id(0) * launch->tiling.columns;
    const int rows = count_rows(launch, first_row);
    if (!OPTION(rows_are_scattered)) move_data(launch, &data, first_row, 0, 0);
    struct Columns columns = {{{0}}, {{0}}, 0};

#pragma unroll 1
    for (int turn = 0; turn < rows; turn += launch->tiling.rows) {
        const bool exists = turn + seat.slot < rows;
        const int row = min(turn + seat.slot, rows - 1);
        // These are asked for with the row, so that the waits for memory overlap.
        const long place = place_of(launch, &data, first_row + row);
        const real mean = read_value(data.mean, place, 0);
        const real spread = read_value(spread_in(launch, &data), place, 0);
        struct Pack packs[LOADS];
        load_row(launch, &data, seat, first_row + row, find_row(launch, &data, first_row, row),
                 packs);
        struct Coefficients f = from_spread(launch, mean, spread);
        UNROLL for (int k = 0; k < LOADS; ++k)
            pass_through_activation(launch, &data, &f, packs + k);
        if (exists && OPTION(gradients) != type_none) add_to_columns(packs, f, &columns);
        UNROLL for (int k = 0; k < LOADS; ++k) scale_gradient(launch, &data, packs + k);
        if (!KNOWN(OPTION(frozen))) {
            real means[2];
            average_gradients(launch, packs, f, means);
            sum_across_slot(launch, seat, means, 2, exchange);
            f = with_gradients(launch, f, means[0], means[1]);
        }
        UNROLL for (int k = 0; k < LOADS; ++k) {
            if (exists && has_pack(launch, seat, k)) apply_backward(launch, &data, &f, packs + k);
        }
    }
    if (!KNOWN(OPTION(gradients) == type_none)) store_columns(launch, &data, seat, &columns, cells);
}

__kernel void merge_sums(ARGUMENTS) {
    TAKE_ARGUMENTS;
    __local union Cell cells[GROUP];
    const struct Item item = place_item(&launch->tiling, get_group_id(0));
    const struct Sums sums = merge_parts(launch, &data, merge_of_channel, &item, cells);
    if (item.row == 0 && item.stops > 0) write_parameter_gradients(&data, item.unit, sums);
}

#endif
