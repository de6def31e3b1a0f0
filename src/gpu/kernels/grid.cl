// A work-item's place in the grid, and the ways in which work-items pass sums to each other.

struct Item {
    int row;
    int row_stride;  // In local ids.
    int part;
    int stops;  // Of its unit in the part. It takes those whose number is `row`, modulo the rows.
    long unit;
    // Where the work-group starts.
    long first_unit;
    long outer;
    long inner;
};

// A work-item past the last unit has no stops, but must still reach every barrier.
INLINE struct Item place_item(const struct Tiling *tiling, int group) {
    const int far = quotient(get_local_id(0), tiling->adjacent);
    const int near = remainder_of(get_local_id(0), tiling->adjacent);
    struct Item item;
    item.row = tiling->rows_are_adjacent ? near : far;
    item.row_stride = tiling->rows_are_adjacent ? 1 : tiling->columns;
    item.part = quotient(group, tiling->tiles);
    item.first_unit = (long)remainder_of(group, tiling->tiles) * tiling->columns;
    item.unit = item.first_unit + (tiling->rows_are_adjacent ? far : near);
    item.outer = (long)quotient(item.part, tiling->parts_per_run) * tiling->part_outers;
    item.inner = (long)remainder_of(item.part, tiling->parts_per_run) * tiling->part_inners.value;
    const int outers = min(tiling->outers - item.outer, (long)tiling->part_outers);
    const int inners = min(tiling->inners - item.inner, (long)tiling->part_inners.value);
    item.stops = item.unit < tiling->units ? outers * inners : 0;
    return item;
}

// The local memory of one work-item and channel.
union Cell {
    struct Sums sums;
#ifndef ROWS
    struct Coefficients coefficients;
#endif
};

// Merges `count` sums down a column of work-items, in a fixed order, and gives them to its first
// row. That row's cells are never touched. Every work-item of the group must call this.
INLINE void merge_column(struct Sums *own, int count, int row, int rows, int row_stride,
                         __local union Cell *cells) {
    const int self = get_local_id(0);
    int distance = rows / 2;
    // A loop that may skip its barrier doubles all that PoCL 3.1 compiles after it.
    do {
        if (row >= distance && row < 2 * distance) {
            UNROLL for (int c = 0; c < count; ++c) cells[c * GROUP + self].sums = own[c];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (row < distance) {
            UNROLL for (int c = 0; c < count; ++c) {
                struct Lost lost = {0, 0};
                merge(own + c, &lost, cells[c * GROUP + self + distance * row_stride].sums);
            }
        }
        distance /= 2;
    } while (distance > 0);
}

INLINE int count_fields(const struct Launch *launch) {
    return BACKWARD && !has_mask(launch) ? gradient_fields : moment_fields;
}

// The plane after those of the fields has a byte for each exponent.
INLINE __global uchar *plane_of(const struct Launch *launch, const struct Data *data, int part,
                                int field) {
    return data->scratch + launch->partial_sums + part * launch->part_bytes +
           field * launch->plane_columns * (long)sizeof(real);
}

BULKY void store_partial_sums(const struct Launch *launch, const struct Data *data, int part,
                              long column, const struct Sums *sums, int count) {
    real values[LANES];
    const int fields = count_fields(launch);
    UNROLL for (int field = 0; field < moment_fields; ++field) {
        if (field >= fields) continue;
        UNROLL for (int c = 0; c < count; ++c) values[c] = ((const real *)(sums + c))[field];
        store_lanes(type_real, count, count, values, plane_of(launch, data, part, field), column);
    }
    UNROLL for (int c = 0; c < count; ++c) values[c] = sums[c].exponent;
    store_lanes(type_s8, count, count, values, plane_of(launch, data, part, fields), column);
}

INLINE struct Sums load_partial_sums(const struct Launch *launch, const struct Data *data, int part,
                                     long column) {
    struct Sums sums = no_sums();
    const int fields = count_fields(launch);
    UNROLL for (int field = 0; field < moment_fields; ++field) {
        if (field >= fields) continue;
        ((real *)&sums)[field] =
            load_element(type_real, plane_of(launch, data, part, field), column);
    }
    sums.exponent = ((__global char *)plane_of(launch, data, part, fields))[column];
    return sums;
}

// What a unit of a merge is. Its stops are all the parts of its channels or columns.
enum { merge_of_channel, merge_of_group, merge_of_parameter };

BULKY struct Sums load_stop(const struct Launch *launch, const struct Data *data, int kind,
                            long unit, int stop) {
    if (kind != merge_of_channel) {
        const long member = quotient(stop, launch->parts);
        const long channel = kind == merge_of_group ? unit * launch->group_size + member
                                                    : member * launch->sample_channels + unit;
        const struct Sums sums =
            load_partial_sums(launch, data, remainder_of(stop, launch->parts), channel);
        if (!BACKWARD || kind != merge_of_group) return sums;
        return weighted(sums, read_value(data->scale, parameters_of(launch, channel, 0), 1));
    }
    if (VIEW != view_flat) return load_partial_sums(launch, data, stop, unit);
    const struct FlatRow *flat = &launch->flat;
    const int own = remainder_of(stop, flat->columns_per_channel);
    const int run = quotient(own, flat->run_length) * flat->runs.value + (int)unit;
    return load_partial_sums(launch, data, quotient(stop, flat->columns_per_channel),
                             run * flat->run_length.value + remainder_of(own, flat->run_length));
}

// Gives the first row the sums of all parts.
INLINE struct Sums merge_parts(const struct Launch *launch, const struct Data *data, int kind,
                               const struct Item *item, __local union Cell *cells) {
    enum { at_once = 4 };
    const int rows = launch->tiling.rows;
    struct Sums sums = no_sums();
    struct Lost lost = {0, 0};
    for (int stop = item->row; stop < item->stops; stop += at_once * rows) {
        struct Sums next[at_once];
        UNROLL for (int k = 0; k < at_once; ++k) {
            next[k] =
                load_stop(launch, data, kind, item->unit, min(stop + k * rows, item->stops - 1));
        }
        UNROLL for (int k = 0; k < at_once; ++k) {
            if (stop + k * rows < item->stops) merge(&sums, &lost, next[k]);
        }
    }
    merge_column(&sums, 1, item->row, rows, item->row_stride, cells);
    return sums;
}

// Moves the tensors to where a work-group's data starts, so that its offsets fit 32 bits. Returns
// the bits by which the workspace's start lies past a byte. Tensors that are absent stay null.
INLINE int move_data(const struct Launch *launch, struct Data *data, long run, long outer,
                     long further) {
#define START(tensor)                                                      \
    (launch->tensor.start + further + run * PLACEMENT(tensor).run_stride + \
     outer * PLACEMENT(tensor).outer_stride)
#define PLACEMENT(tensor) (OPTION(strides_agree) ? launch->src : launch->tensor)
    const long to_result = START(result) * bytes_of(OPTION(result));
    const long to_diff_dst = START(diff_dst) * bytes_of(OPTION(diff_dst));
    data->src += START(src) * bytes_of(OPTION(src));
    if (BACKWARD) data->diff_dst += to_diff_dst;
    if (!BACKWARD || data->result) data->result += to_result;
    if (!BACKWARD || data->extra) data->extra += BACKWARD ? to_diff_dst : to_result;
    if (BACKWARD || data->workspace) data->workspace += START(workspace) >> 3;
    return LANES == 8 ? 0 : START(workspace) & 7;
}
