// Batch normalization: reduce, find the coefficients, apply. One body serves every layout, and a
// launch's phase says how much of it runs.

// One pass over a work-item's src, with channel c scaled by 2^-sums[c].exponent.
INLINE void sum_scaled(struct Variant variant, const struct Launch *launch,
                       const struct Tensors *data, const struct Item *item, struct Sums *sums,
                       float *largest) {
    const int per_channel = variant.lanes / variant.channels;
    float factor[max_lanes];
    float lost[max_lanes];
    UNROLL for (int c = 0; c < variant.channels; ++c) {
        factor[c] = times_two_to(1.0F, -sums[c].exponent);
        sums[c].count = sums[c].center = sums[c].first = sums[c].second = lost[c] = 0;
    }
    long count = 0;
    for (struct Cursor cursor = start_cursor(variant, launch, item);
         cursor.step < item->end_step;) {
        struct Batch batch;
        load_batch(variant, launch, data, item, true, false, &cursor, &batch);
        const bool is_first = count == 0;
        count += batch.size * per_channel;
        UNROLL for (int c = 0; c < variant.channels; ++c) {
            if (is_first) {
                UNROLL for (int i = c; i < variant.lanes; i += variant.channels) {
                    UNROLL for (int k = 0; k < loads_in_flight; ++k) {
                        sums[c].center += batch.src[k][i] * factor[c];
                    }
                }
                sums[c].center /= (float)count;
            }
            float first = 0;
            float second = 0;
            UNROLL for (int i = c; i < variant.lanes; i += variant.channels) {
                float d[loads_in_flight];
                UNROLL for (int k = 0; k < loads_in_flight; ++k) {
                    largest[c] = fmax(largest[c], fabs(batch.src[k][i]));
                    d[k] = k < batch.size ? fma(batch.src[k][i], factor[c], -sums[c].center) : 0;
                    second = fma(d[k], d[k], second);
                }
                first += (d[0] + d[1]) + (d[2] + d[3]);
            }
            add_compensated(&sums[c].second, &lost[c],
                            absorb(&sums[c], (float)count, first, second));
        }
    }
}

// Only a work-item whose squares may have left the range of f32 reads its data again.
INLINE void sum_moments(struct Variant variant, const struct Launch *launch,
                        const struct Tensors *data, const struct Item *item, struct Sums *sums) {
    float largest[max_lanes];
    UNROLL for (int c = 0; c < variant.channels; ++c) largest[c] = 0;
    for (bool is_redo = false;; is_redo = true) {
        sum_scaled(variant, launch, data, item, sums, largest);
        bool in_range = true;
        UNROLL for (int c = 0; c < variant.channels; ++c) {
            in_range = in_range &&
                       (largest[c] == 0 || isinf(largest[c]) || abs(exponent_of(largest[c])) <= 30);
            sums[c] = with_exponent(sums[c], exponent_of(largest[c]));
        }
        if (in_range || is_redo) return;
    }
}

// Normalizing each src first keeps the sum in range whenever its result is.
INLINE void sum_gradients(struct Variant variant, const struct Launch *launch,
                          const struct Tensors *data, const struct Parameters *parameters,
                          const struct Item *item, struct Sums *sums) {
    struct Factors factors[max_lanes];
    float lost[2][max_lanes];
    UNROLL for (int c = 0; c < variant.channels; ++c) {
        factors[c] = normalizing_factors(launch, parameters, item->unit * variant.channels + c);
        lost[0][c] = lost[1][c] = 0;
    }
    for (struct Cursor cursor = start_cursor(variant, launch, item);
         cursor.step < item->end_step;) {
        struct Batch batch;
        load_batch(variant, launch, data, item, true, true, &cursor, &batch);
        UNROLL for (int c = 0; c < variant.channels; ++c) {
            float first = 0;
            float second = 0;
            UNROLL for (int i = c; i < variant.lanes; i += variant.channels) {
                float products = 0;
                UNROLL for (int k = 0; k < loads_in_flight; ++k) {
                    if (k < batch.size) {
                        products = fma(batch.other[k][i],
                                       normalize_value(batch.src[k][i], factors[c]), products);
                    }
                }
                first += (batch.other[0][i] + batch.other[1][i]) +
                         (batch.other[2][i] + batch.other[3][i]);
                second += products;
            }
            sums[c].count += (float)batch.size;
            add_compensated(&sums[c].first, &lost[0][c], first);
            add_compensated(&sums[c].second, &lost[1][c], second);
        }
    }
}

INLINE void apply(struct Variant variant, const struct Launch *launch, const struct Tensors *data,
                  const struct Item *item, const struct Factors *factors) {
    const bool with_src = !(BACKWARD && launch->frozen);
    for (struct Cursor cursor = start_cursor(variant, launch, item);
         cursor.step < item->end_step;) {
        struct Batch batch;
        load_batch(variant, launch, data, item, with_src, BACKWARD || data->residual, &cursor,
                   &batch);
        UNROLL for (int k = 0; k < loads_in_flight; ++k) {
            if (k >= batch.size) continue;
            const struct Offsets at = batch.at[k];
            float result[max_lanes];
            uint passed = 0;
            UNROLL for (int i = 0; i < variant.lanes; ++i) {
                const struct Factors f = factors[i % variant.channels];
                if (BACKWARD) {
                    result[i] = with_src ? src_gradient(batch.other[k][i], batch.src[k][i], f)
                                         : batch.other[k][i] * f.gain;
                } else {
                    const float y = normalize_value(batch.src[k][i], f) + batch.other[k][i];
                    passed |= (y <= 0 ? 0U : 1U) << i;
                    result[i] = activate(y, launch->activation, launch->slope);
                }
            }
            store_vector(TYPE_OF(variant, result), variant.lanes, result, data->result, at.result);
            if (!BACKWARD && data->mask) store_bits(variant.lanes, passed, data->mask, at.mask);
            if (BACKWARD && data->residual) {
                store_vector(TYPE_OF(variant, diff_dst), variant.lanes, batch.other[k],
                             data->residual, at.diff_dst);
            }
        }
    }
}

INLINE __global struct Sums *partial_sums(const struct Launch *launch, __global float *scratch,
                                          long part) {
    return (__global struct Sums *)(scratch + launch->partial_sums) +
           part * launch->padded_channels;
}

INLINE __global struct Factors *stored_factors(const struct Launch *launch,
                                               __global float *scratch) {
    return (__global struct Factors *)(scratch + launch->factors);
}

// Barriers stand outside every condition, because some compilers mishandle even uniform ones.
INLINE void run(struct Variant variant, const struct Launch *launch, const struct Tensors *data,
                const struct Parameters *parameters, __global float *scratch,
                __local struct Sums *shared) {
    const struct Item item = place_item(launch);
    const bool exists = item.unit < launch->units;
    const bool reduces = launch->phase == phase_whole || launch->phase == phase_partial;
    struct Sums sums[max_lanes];
    UNROLL for (int c = 0; c < variant.channels; ++c) sums[c] = no_sums();
    if (reduces && BACKWARD) sum_gradients(variant, launch, data, parameters, &item, sums);
    if (reduces && !BACKWARD) sum_moments(variant, launch, data, &item, sums);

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
            found[c] = find_factors(launch, parameters, channel, total);
        }
        if (launch->phase == phase_whole && leads) *of_column = found[c];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (launch->phase == phase_whole && exists) found[c] = *of_column;
    }

    struct Factors factors[max_lanes];
    UNROLL for (int c = 0; c < variant.channels; ++c) factors[c] = found[c];
    if (launch->phase != phase_partial) apply(variant, launch, data, &item, factors);
}

#define ARGUMENTS                                                                            \
    struct Launch launch, const __global uchar *src, const __global uchar *diff_dst,         \
        __global uchar *result, __global uchar *residual, __global uchar *mask,              \
        __global float *mean, __global float *variance, const __global float *scale,         \
        const __global float *shift, __global float *diff_scale, __global float *diff_shift, \
        __global float *scratch, __local float *shared

#define FIRST_OF(buffer) (buffer ? buffer + launch.buffer : 0)
#define PARAMETERS                                                            \
    {                                                                         \
        FIRST_OF(mean), FIRST_OF(variance), FIRST_OF(scale), FIRST_OF(shift), \
            FIRST_OF(diff_scale), FIRST_OF(diff_shift)                        \
    }

#define RUN(lanes, channels, layouts)                                    \
    const struct Variant variant = {lanes, channels, layouts};           \
    const struct Tensors data = {src, diff_dst, result, residual, mask}; \
    const struct Parameters parameters = PARAMETERS;                     \
    run(variant, &launch, &data, &parameters, scratch, (__local struct Sums *)shared)

#if TYPE == 0
__kernel void strided(ARGUMENTS, struct Layouts layouts) { RUN(1, 1, &layouts); }
#else
__kernel void scalar(ARGUMENTS) { RUN(1, 1, 0); }
__kernel void planar4(ARGUMENTS) { RUN(4, 1, 0); }
__kernel void planar8(ARGUMENTS) { RUN(8, 1, 0); }
__kernel void interleaved4(ARGUMENTS) { RUN(4, 4, 0); }
__kernel void interleaved8(ARGUMENTS) { RUN(8, 8, 0); }
#endif

// Between phase_partial and phase_apply. Here a unit is one channel, and a step is one part.
__kernel void merge_parts(ARGUMENTS) {
    const struct Parameters parameters = PARAMETERS;
    const struct Item item = place_item(&launch);
    struct Sums sums = no_sums();
    for (long part = item.first_step; part < item.end_step; part += item.rows) {
        const struct Sums next = partial_sums(&launch, scratch, part)[item.unit];
        sums = part == item.first_step ? next : merge(sums, next);
    }
    sums = merge_column(sums, item.row, item.rows, item.row_stride, (__local struct Sums *)shared);
    if (item.row == 0 && item.unit < launch.units) {
        stored_factors(&launch, scratch)[item.unit] =
            find_factors(&launch, &parameters, item.unit, sums);
    }
}
