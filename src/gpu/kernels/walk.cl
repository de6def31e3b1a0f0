// Which vectors a work-item takes, and where they lie. TYPE is that of all data tensors, or 0
// if the launch tells.

// How a kernel's vectors hold the data. These are constants once everything is inlined.
struct Variant {
    int lanes;
    int channels;  // In one vector: 1, or one in each lane.
    bool strided;
};

struct Tensors {
    const __global void *src;
    const __global void *diff_dst;
    __global void *result;    // dst, or diff_src.
    __global void *residual;  // src_1, laid out like dst; or diff_src_1, laid out like diff_dst.
    __global uchar *mask;
    const __global struct Layouts *layouts;
    struct Parameters parameters;
};

#define TYPE_OF(tensor) (TYPE ? TYPE : (int)launch->tensor.type)

// A work-item's place in its group, and its share of the steps of its unit.
struct Item {
    int row;
    int rows;
    int row_stride;  // In local ids.
    long unit;
    long part;
    long first_step;
    long end_step;
};

INLINE struct Item place_item(const struct Launch *launch) {
    const int self = get_local_id(0);
    struct Item item;
    item.rows = get_local_size(0) / launch->columns;
    item.row_stride = launch->rows_are_adjacent ? 1 : launch->columns;
    item.row = self / item.row_stride % item.rows;
    const int column = launch->rows_are_adjacent ? self / item.rows : self % launch->columns;
    item.unit = (long)get_group_id(0) % launch->tiles * launch->columns + column;
    item.part = (long)get_group_id(0) / launch->tiles;
    item.first_step = item.part * launch->steps_per_part + item.row;
    // A work-item past the last unit has no steps, but must still reach every barrier.
    item.end_step = item.unit < launch->units
                        ? min((item.part + 1) * launch->steps_per_part, launch->steps)
                        : 0;
    return item;
}

struct Offsets {
    long src;
    long diff_dst;
    long result;
    long mask;
    long vectors;
};

// Moves through a work-item's steps without dividing.
struct Cursor {
    struct Offsets unit;
    long step;
    long outer;
    long inner;
    long outer_advance;
    long inner_advance;
};

// Adds the offsets of a channel or a position. Its divisions dwarf a call, and inlined they take
// PoCL 3.1 ten times as long to compile.
static __attribute__((noinline)) void move_to(struct Offsets *at,
                                              const __global struct NumberedAxes *axes,
                                              long number) {
    at->vectors = 0;
    for (int i = 0; i < axes->rank; ++i) {
        const __global struct NumberedAxis *axis = axes->axes + i;
        const long index = number % axis->size;
        number /= axis->size;
        at->src += offset_along(axis->src, index);
        at->diff_dst += offset_along(axis->diff_dst, index);
        at->result += offset_along(axis->result, index);
        at->mask += offset_along(axis->mask, index);
        at->vectors += offset_along(axis->vectors, index);
    }
}

// Where the vectors keep a channel's value. It is -1 for padding.
INLINE long place_of(const struct Launch *launch, const struct Tensors *data, long channel) {
    if (channel >= launch->channels) return -1;
    struct Offsets at = {0, 0, 0, 0, channel};
    if (launch->channels_are_scattered) move_to(&at, &data->layouts->channels, channel);
    return at.vectors;
}

INLINE struct Cursor start_cursor(struct Variant variant, const struct Launch *launch,
                                  const struct Tensors *data, const struct Item *item) {
    const long group = item->unit / launch->units_per_group;
    const long within = item->unit % launch->units_per_group * variant.channels;
    struct Cursor cursor = {
        {launch->src.start + group * launch->src.group_stride + within,
         launch->diff_dst.start + group * launch->diff_dst.group_stride + within,
         launch->result.start + group * launch->result.group_stride + within,
         launch->mask.start + group * launch->mask.group_stride + within, 0},
        item->first_step,
        item->first_step / launch->steps_per_run,
        item->first_step % launch->steps_per_run,
        item->rows / launch->steps_per_run,
        item->rows % launch->steps_per_run};
    if (variant.strided) move_to(&cursor.unit, &data->layouts->channels, item->unit);
    return cursor;
}

INLINE struct Offsets offsets_of(struct Variant variant, const struct Launch *launch,
                                 const struct Tensors *data, const struct Cursor *cursor) {
    struct Offsets at = cursor->unit;
    if (variant.strided) {
        move_to(&at, &data->layouts->positions, cursor->step);
        return at;
    }
    at.vectors = cursor->step * (variant.lanes / variant.channels);
    const long within = cursor->inner * launch->step_stride;
    at.src += cursor->outer * launch->src.outer_stride + within;
    at.diff_dst += cursor->outer * launch->diff_dst.outer_stride + within;
    at.result += cursor->outer * launch->result.outer_stride + within;
    at.mask += cursor->outer * launch->mask.outer_stride + within;
    return at;
}

INLINE void advance(struct Cursor *cursor, const struct Launch *launch, const struct Item *item) {
    cursor->step += item->rows;
    cursor->outer += cursor->outer_advance;
    cursor->inner += cursor->inner_advance;
    if (cursor->inner >= launch->steps_per_run) {
        cursor->inner -= launch->steps_per_run;
        ++cursor->outer;
    }
}

// Several vectors, all loaded before any is used. Those past `size` are zero.
struct Batch {
    int size;
    struct Offsets at[loads_in_flight];
    real src[loads_in_flight][max_lanes];
    real other[loads_in_flight][max_lanes];  // src_1, or diff_dst after the mask or scale.
};

INLINE void locate_batch(struct Variant variant, const struct Launch *launch,
                         const struct Tensors *data, const struct Item *item, struct Cursor *cursor,
                         struct Batch *batch) {
    batch->size = 0;
    UNROLL for (int k = 0; k < loads_in_flight; ++k) {
        batch->at[k] = offsets_of(variant, launch, data, cursor);
        if (cursor->step < item->end_step) ++batch->size;
        advance(cursor, launch, item);
    }
}

// Gives each lane of a vector the value of its position.
INLINE void read_by_position(struct Variant variant, struct Vector vector, long at, real otherwise,
                             real *values) {
    const int count = variant.lanes / variant.channels;
    read_values(vector, at, count, otherwise, values);
    UNROLL for (int i = count; i < variant.lanes; ++i) values[i] = values[0];
}

INLINE void load_batch(struct Variant variant, const struct Launch *launch,
                       const struct Tensors *data, bool with_src, bool with_other,
                       struct Batch *batch) {
    uint bits[loads_in_flight];
    UNROLL for (int k = 0; k < loads_in_flight; ++k) {
        UNROLL for (int i = 0; i < variant.lanes; ++i) batch->src[k][i] = batch->other[k][i] = 0;
        const struct Offsets at = batch->at[k];
        bits[k] = ~0U;
        if (k >= batch->size) continue;
        if (with_src) load_vector(TYPE_OF(src), variant.lanes, data->src, at.src, batch->src[k]);
        if (with_other && BACKWARD) {
            load_vector(TYPE_OF(diff_dst), variant.lanes, data->diff_dst, at.diff_dst,
                        batch->other[k]);
            if (KIND == kind_batch && data->mask) bits[k] = load_bits(data->mask, at.mask);
        } else if (with_other) {
            load_vector(TYPE_OF(result), variant.lanes, data->residual, at.result, batch->other[k]);
        }
    }
    UNROLL for (int k = 0; BACKWARD && k < loads_in_flight; ++k) {
        real scale[max_lanes];
        const bool scales = KIND == kind_layer && k < batch->size;
        if (scales)
            read_by_position(variant, data->parameters.scale, batch->at[k].vectors, 1, scale);
        UNROLL for (int i = 0; i < variant.lanes; ++i) {
            if ((bits[k] >> i & 1) == 0)
                batch->other[k][i] = blocked_gradient(batch->other[k][i], launch);
            if (scales) batch->other[k][i] *= scale[i];
        }
    }
}
