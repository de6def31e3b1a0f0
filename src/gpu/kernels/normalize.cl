// A normalization of some KIND: reduce, find the coefficients, apply. One body serves every layout,
// and a launch's phase says how much of it runs.

// One pass over a work-item's src, with channel c scaled by 2^-sums[c].exponent.
INLINE void sum_scaled(struct Variant variant, const struct Launch *launch,
                       const struct Tensors *data, const struct Item *item, struct Sums *sums,
                       real *largest, struct Batch *batch) {
    const int per_channel = variant.lanes / variant.channels;
    real factor[max_lanes];
    real lost[max_lanes];
    UNROLL for (int c = 0; c < variant.channels; ++c) {
        factor[c] = times_two_to(1, -sums[c].exponent);
        sums[c].count = sums[c].center = sums[c].first = sums[c].second = lost[c] = 0;
    }
    const bool one_step = KIND == kind_layer && launch->one_step;
    long count = 0;
    for (struct Cursor cursor = start_cursor(variant, launch, data, item);
         cursor.step < item->end_step;) {
        locate_batch(variant, launch, data, item, &cursor, batch);
        load_batch(variant, launch, data, true, false, batch);
        const bool is_first = count == 0 && !one_step;
        count += batch->size * per_channel;
        UNROLL for (int c = 0; c < variant.channels; ++c) {
            if (is_first) {
                UNROLL for (int i = c; i < variant.lanes; i += variant.channels) {
                    UNROLL for (int k = 0; k < loads_in_flight; ++k) {
                        sums[c].center += batch->src[k][i] * factor[c];
                    }
                }
                sums[c].center /= (real)count;
            }
            real first = 0;
            real second = 0;
            UNROLL for (int i = c; i < variant.lanes; i += variant.channels) {
                real d[loads_in_flight];
                UNROLL for (int k = 0; k < loads_in_flight; ++k) {
                    largest[c] = fmax(largest[c], fabs(batch->src[k][i]));
                    d[k] = k < batch->size ? fma(batch->src[k][i], factor[c], -sums[c].center) : 0;
                    second = fma(d[k], d[k], second);
                }
                first += (d[0] + d[1]) + (d[2] + d[3]);
            }
            if (one_step) {
                sums[c].count = (real)count;
                sums[c].first += first;
            } else {
                second = absorb(&sums[c], (real)count, first, second);
            }
            add_compensated(&sums[c].second, &lost[c], second);
        }
    }
}

// Only a work-item whose squares may have left the range of f32 reads its data again.
INLINE void sum_moments(struct Variant variant, const struct Launch *launch,
                        const struct Tensors *data, const struct Item *item, struct Sums *sums,
                        struct Batch *batch) {
    real largest[max_lanes];
    UNROLL for (int c = 0; c < variant.channels; ++c) largest[c] = 0;
    for (bool is_redo = false;; is_redo = true) {
        sum_scaled(variant, launch, data, item, sums, largest, batch);
        bool in_range = true;
        UNROLL for (int c = 0; c < variant.channels; ++c) {
            in_range = in_range &&
                       (largest[c] == 0 || isinf(largest[c]) || abs(exponent_of(largest[c])) <= 30);
            sums[c] = with_exponent(sums[c], exponent_of(largest[c]));
        }
        if (in_range || is_redo) return;
    }
}

// By the statistics of each element's channel, or else of its position.
INLINE void normalize_batch(struct Variant variant, const struct Launch *launch,
                            const struct Tensors *data, const struct Factors *by_channel,
                            const struct Batch *batch,
                            real normalized[loads_in_flight][max_lanes]) {
    const struct Parameters *p = &data->parameters;
    UNROLL for (int k = 0; k < loads_in_flight; ++k) {
        UNROLL for (int i = 0; i < variant.lanes; ++i) normalized[k][i] = 0;
        if (k >= batch->size) continue;
        real mean[max_lanes];
        real spread[max_lanes];
        if (KIND == kind_layer_parameters) {
            read_by_position(variant, p->mean, batch->at[k].vectors, 0, mean);
            read_by_position(variant, spread_in(p), batch->at[k].vectors, 0, spread);
        }
        UNROLL for (int i = 0; i < variant.lanes; ++i) {
            const struct Factors f = KIND == kind_layer_parameters
                                         ? unit_factors(launch, p, mean[i], spread[i])
                                         : by_channel[i % variant.channels];
            normalized[k][i] = normalize_value(batch->src[k][i], f);
        }
    }
}

// Normalizing each src first keeps the sum in range whenever its result is.
INLINE void sum_gradients(struct Variant variant, const struct Launch *launch,
                          const struct Tensors *data, const struct Item *item, struct Sums *sums,
                          struct Batch *batch) {
    struct Factors factors[max_lanes];
    real lost[2][max_lanes];
    real normalized[loads_in_flight][max_lanes];
    UNROLL for (int c = 0; c < variant.channels; ++c) {
        const long place = KIND == kind_layer_parameters
                               ? -1
                               : place_of(launch, data, item->unit * variant.channels + c);
        factors[c] = given_factors(launch, &data->parameters, place);
        lost[0][c] = lost[1][c] = 0;
    }
    for (struct Cursor cursor = start_cursor(variant, launch, data, item);
         cursor.step < item->end_step;) {
        locate_batch(variant, launch, data, item, &cursor, batch);
        load_batch(variant, launch, data, true, true, batch);
        normalize_batch(variant, launch, data, factors, batch, normalized);
        UNROLL for (int c = 0; c < variant.channels; ++c) {
            real first = 0;
            real second = 0;
            UNROLL for (int i = c; i < variant.lanes; i += variant.channels) {
                real products = 0;
                UNROLL for (int k = 0; k < loads_in_flight; ++k) {
                    products = fma(batch->other[k][i], normalized[k][i], products);
                }
                first += (batch->other[0][i] + batch->other[1][i]) +
                         (batch->other[2][i] + batch->other[3][i]);
                second += products;
            }
            sums[c].count += (real)batch->size;
            add_compensated(&sums[c].first, &lost[0][c], first);
            add_compensated(&sums[c].second, &lost[1][c], second);
        }
    }
}

INLINE void apply_forward(struct Variant variant, const struct Launch *launch,
                          const struct Tensors *data, const struct Factors *factors,
                          const struct Batch *batch, int k) {
    const struct Offsets at = batch->at[k];
    real scale[max_lanes];
    real shift[max_lanes];
    if (KIND == kind_layer) {
        read_by_position(variant, data->parameters.scale, at.vectors, 1, scale);
        read_by_position(variant, data->parameters.shift, at.vectors, 0, shift);
    }
    real result[max_lanes];
    uint passed = 0;
    UNROLL for (int i = 0; i < variant.lanes; ++i) {
        real y = normalize_value(batch->src[k][i], factors[i % variant.channels]);
        y = KIND == kind_layer ? fma(y, scale[i], shift[i]) : y + batch->other[k][i];
        passed |= (is_blocked(y, launch) ? 0U : 1U) << i;
        result[i] = activate(y, launch);
    }
    store_vector(TYPE_OF(result), variant.lanes, result, data->result, at.result);
    if (KIND == kind_batch && data->mask) store_bits(variant.lanes, passed, data->mask, at.mask);
}

INLINE void apply_backward(struct Variant variant, const struct Launch *launch,
                           const struct Tensors *data, const struct Factors *factors,
                           const struct Batch *batch, int k) {
    const struct Offsets at = batch->at[k];
    real result[max_lanes];
    UNROLL for (int i = 0; i < variant.lanes; ++i) {
        const struct Factors f = factors[i % variant.channels];
        result[i] = launch->frozen ? batch->other[k][i] * f.gain
                                   : src_gradient(batch->other[k][i], batch->src[k][i], f);
    }
    if (data->result) store_vector(TYPE_OF(result), variant.lanes, result, data->result, at.result);
    if (KIND == kind_batch && data->residual) {
        store_vector(TYPE_OF(diff_dst), variant.lanes, batch->other[k], data->residual,
                     at.diff_dst);
    }
}

// A row that the work-group's batches hold all at once is not read again. Channels seldom fit, so
// batch normalization keeps its registers.
INLINE void apply(struct Variant variant, const struct Launch *launch, const struct Tensors *data,
                  const struct Item *item, const struct Factors *factors, struct Batch *batch) {
    const bool is_loaded = KIND == kind_layer && launch->phase == phase_whole &&
                           launch->steps <= (long)item->rows * loads_in_flight;
    const bool with_other = BACKWARD || (KIND == kind_batch && data->residual);
    for (struct Cursor cursor = start_cursor(variant, launch, data, item);
         cursor.step < item->end_step;) {
        locate_batch(variant, launch, data, item, &cursor, batch);
        if (!is_loaded)
            load_batch(variant, launch, data, !(BACKWARD && launch->frozen), with_other, batch);
        UNROLL for (int k = 0; k < loads_in_flight; ++k) {
            if (k < batch->size && BACKWARD)
                apply_backward(variant, launch, data, factors, batch, k);
            if (k < batch->size && !BACKWARD)
                apply_forward(variant, launch, data, factors, batch, k);
        }
    }
}

INLINE __global struct Sums *partial_sums(const struct Launch *launch, __global uchar *scratch,
                                          long part) {
    return (__global struct Sums *)(scratch + launch->partial_sums) +
           part * launch->padded_channels;
}

INLINE __global struct Factors *stored_factors(const struct Launch *launch,
                                               __global uchar *scratch) {
    return (__global struct Factors *)(scratch + launch->factors);
}

// Barriers stand outside every condition, because some compilers mishandle even uniform ones.
INLINE void run(struct Variant variant, const struct Launch *launch, const struct Tensors *data,
                __global uchar *scratch, __local struct Sums *shared) {
    const struct Item item = place_item(launch);
    const bool exists = item.unit < launch->units;
    const bool reduces = launch->phase == phase_whole || launch->phase == phase_partial;
    struct Sums sums[max_lanes];
    struct Batch batch;
    UNROLL for (int c = 0; c < variant.channels; ++c) sums[c] = no_sums();
    if (reduces && BACKWARD) sum_gradients(variant, launch, data, &item, sums, &batch);
    if (reduces && !BACKWARD) sum_moments(variant, launch, data, &item, sums, &batch);

    // This loop is too long to unroll, so it indexes copies. The hot loops keep their registers.
    struct Sums own[max_lanes];
    struct Factors found[max_lanes];
    UNROLL for (int c = 0; c < variant.channels; ++c) own[c] = sums[c];
    // The first row's slot is the one that merge_column() never writes.
    __local struct Factors *of_column =
        (__local struct Factors *)(shared + get_local_id(0) - item.row * item.row_stride);
    const bool leads = exists && item.row == 0;
#pragma unroll 1
    for (int c = 0; c < variant.channels; ++c) {
        const long channel = item.unit * variant.channels + c;
        const struct Sums total =
            merge_column(own[c], item.row, reduces ? item.rows : 1, item.row_stride, shared);
        found[c] = no_factors();
        if (launch->phase == phase_partial) {
            if (leads) partial_sums(launch, scratch, item.part)[channel] = total;
        } else if (launch->phase == phase_apply) {
            if (exists) found[c] = stored_factors(launch, scratch)[channel];
        } else if (launch->phase == phase_given || leads) {
            found[c] = find_factors(launch, &data->parameters, place_of(launch, data, channel),
                                    total, leads && item.part == 0);
        }
        if (launch->phase == phase_whole && leads) *of_column = found[c];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (launch->phase == phase_whole && exists) found[c] = *of_column;
    }

    struct Factors factors[max_lanes];
    UNROLL for (int c = 0; c < variant.channels; ++c) factors[c] = found[c];
    if (KIND != kind_layer_parameters && launch->applies)
        apply(variant, launch, data, &item, factors, &batch);
}

#define ARGUMENTS                                                                                 \
    struct Launch launch, const __global uchar *src, const __global uchar *diff_dst,              \
        __global uchar *result, __global uchar *residual, __global uchar *mask,                   \
        __global uchar *mean, __global uchar *variance, __global uchar *inv_std,                  \
        __global uchar *scale, __global uchar *shift, __global uchar *diff_scale,                 \
        __global uchar *diff_shift, __global uchar *running_mean,                                 \
        __global uchar *running_variance, __global uchar *summary, const __global uchar *layouts, \
        __global uchar *scratch, __local real *shared

#define VECTOR(buffer) \
    { buffer ? buffer + launch.buffer.first_byte : 0, launch.buffer.type }
#define TENSORS                                                                            \
    {                                                                                      \
        src, diff_dst, result, residual, mask, (const __global struct Layouts *)layouts, { \
            VECTOR(mean), VECTOR(variance), VECTOR(inv_std), VECTOR(scale), VECTOR(shift), \
                VECTOR(diff_scale), VECTOR(diff_shift), VECTOR(running_mean),              \
                VECTOR(running_variance), VECTOR(summary)                                  \
        }                                                                                  \
    }

#define RUN(lanes, channels, strided)                          \
    const struct Variant variant = {lanes, channels, strided}; \
    const struct Tensors data = TENSORS;                       \
    run(variant, &launch, &data, scratch, (__local struct Sums *)shared)

#if STRIDED
__kernel void strided(ARGUMENTS) { RUN(1, 1, true); }
#else
__kernel void scalar(ARGUMENTS) { RUN(1, 1, false); }
__kernel void planar4(ARGUMENTS) { RUN(4, 1, false); }
__kernel void interleaved4(ARGUMENTS) { RUN(4, 4, false); }
#endif
#if TYPE != 0
__kernel void planar8(ARGUMENTS) { RUN(8, 1, false); }
__kernel void interleaved8(ARGUMENTS) { RUN(8, 8, false); }
#endif

// Between phase_partial and phase_apply. Here a unit is one channel, and a step is one part.
__kernel void merge_parts(ARGUMENTS) {
    const struct Tensors data = TENSORS;
    const struct Item item = place_item(&launch);
    struct Sums sums = no_sums();
    for (long part = item.first_step; part < item.end_step; part += item.rows) {
        const struct Sums next = partial_sums(&launch, scratch, part)[item.unit];
        sums = part == item.first_step ? next : merge(sums, next);
    }
    sums = merge_column(sums, item.row, item.rows, item.row_stride, (__local struct Sums *)shared);
    if (item.row == 0 && item.unit < launch.units) {
        stored_factors(&launch, scratch)[item.unit] = find_factors(
            &launch, &data.parameters, place_of(&launch, &data, item.unit), sums, true);
    }
}
