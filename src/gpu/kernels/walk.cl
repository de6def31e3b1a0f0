// Which vectors a work-item takes, and where they lie. TYPE is the type of dense data.

// How a kernel's vectors hold the data. These are constants once everything is inlined.
struct Variant {
    int lanes;
    int channels;                   // In one vector: 1, or one in each lane.
    const struct Layouts *layouts;  // Null unless the data is strided.
};

struct Tensors {
    const __global void *src;
    const __global void *diff_dst;
    __global void *result;    // dst, or diff_src.
    __global void *residual;  // src_1, laid out like dst; or diff_src_1, laid out like diff_dst.
    __global uchar *mask;
};

#define TYPE_OF(variant, tensor) ((variant).layouts ? (int)(variant).layouts->tensor.type : TYPE)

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

INLINE void move_along(struct Offsets *at, const struct Layouts *layouts, int axis, long index) {
    at->src += offset_along(&layouts->src, axis, index);
    at->diff_dst += offset_along(&layouts->diff_dst, axis, index);
    at->result += offset_along(&layouts->result, axis, index);
    at->mask += offset_along(&layouts->mask, axis, index);
}

INLINE struct Cursor start_cursor(struct Variant variant, const struct Launch *launch,
                                  const struct Item *item) {
    const long group = item->unit / launch->units_per_group;
    const long within = item->unit % launch->units_per_group * variant.channels;
    struct Cursor cursor = {
        {launch->src.start + group * launch->src.group_stride + within,
         launch->diff_dst.start + group * launch->diff_dst.group_stride + within,
         launch->result.start + group * launch->result.group_stride + within,
         launch->mask.start + group * launch->mask.group_stride + within},
        item->first_step,
        item->first_step / launch->steps_per_run,
        item->first_step % launch->steps_per_run,
        item->rows / launch->steps_per_run,
        item->rows % launch->steps_per_run};
    if (variant.layouts) {
        move_along(&cursor.unit, variant.layouts, variant.layouts->axes.count, item->unit);
    }
    return cursor;
}

INLINE struct Offsets offsets_of(struct Variant variant, const struct Launch *launch,
                                 const struct Cursor *cursor) {
    struct Offsets at = cursor->unit;
    if (variant.layouts) {
        long rest = cursor->step;
        for (int axis = 0; axis < variant.layouts->axes.count; ++axis) {
            move_along(&at, variant.layouts, axis, rest % variant.layouts->axes.sizes[axis]);
            rest /= variant.layouts->axes.sizes[axis];
        }
        return at;
    }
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
    float src[loads_in_flight][max_lanes];
    float other[loads_in_flight][max_lanes];  // src_1, or diff_dst after the mask.
};

INLINE void load_batch(struct Variant variant, const struct Launch *launch,
                       const struct Tensors *data, const struct Item *item, bool with_src,
                       bool with_other, struct Cursor *cursor, struct Batch *batch) {
    uint bits[loads_in_flight];
    batch->size = 0;
    UNROLL for (int k = 0; k < loads_in_flight; ++k) {
        UNROLL for (int i = 0; i < variant.lanes; ++i) batch->src[k][i] = batch->other[k][i] = 0;
        const struct Offsets at = batch->at[k] = offsets_of(variant, launch, cursor);
        bits[k] = ~0U;
        if (cursor->step >= item->end_step) continue;
        if (with_src) {
            load_vector(TYPE_OF(variant, src), variant.lanes, data->src, at.src, batch->src[k]);
        }
        if (with_other && BACKWARD) {
            load_vector(TYPE_OF(variant, diff_dst), variant.lanes, data->diff_dst, at.diff_dst,
                        batch->other[k]);
            if (data->mask) bits[k] = load_bits(data->mask, at.mask);
        } else if (with_other) {
            load_vector(TYPE_OF(variant, result), variant.lanes, data->residual, at.result,
                        batch->other[k]);
        }
        ++batch->size;
        advance(cursor, launch, item);
    }
    UNROLL for (int k = 0; k < loads_in_flight; ++k) {
        UNROLL for (int i = 0; i < variant.lanes; ++i) {
            if ((bits[k] >> i & 1) == 0) batch->other[k][i] = 0;
        }
    }
}
