// The reduce phase of one work-item of the channel kernels.

struct Tally {
    struct Sums sums[CHANNELS];
    struct Lost lost[CHANNELS];
    struct Coefficients unit[CHANNELS];  // Backward.
    int count;
};

// The mean of a first batch, with its repeats. If the values are all alike it is exact.
INLINE real first_center(const struct Pack *packs, int loads, int c, real factor) {
    const int count = loads * lanes_per_channel;
    real values[LOADS * lanes_per_channel];
    UNROLL for (int i = 0; i < count; ++i) {
        values[i] = packs[i / lanes_per_channel].src[c + i % lanes_per_channel] * factor;
    }
    return tree_sum(values, count) * (1.0F / count);
}

INLINE void add_moments(const struct Launch *launch, const struct Pack *packs, int loads,
                        struct Tally *tally) {
    if (tally->count == 0 && moves_center(launch)) {
        UNROLL for (int c = 0; c < CHANNELS; ++c) {
            tally->sums[c].center = first_center(packs, loads, c, two_to(-tally->sums[c].exponent));
        }
    }
    UNROLL for (int k = 0; k < loads; ++k) tally->count +=
        packs[k].lanes > 0 ? lanes_per_channel : 0;
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        if (c >= packs[0].lanes) continue;
        struct Sums *sums = tally->sums + c;
        real first;
        real second;
        sum_deviations(packs, loads, c, two_to(-sums->exponent), sums->center, &first, &second);
        if (moves_center(launch)) {
            absorb(sums, tally->lost + c, (real)tally->count, first, second);
        } else {
            sums->count = (real)tally->count;
            if (!OPTION(about_zero)) sums->first += first;
            add_compensated(&sums->second, &tally->lost[c].second, second);
        }
    }
}

// Whether a lane of channel `c` counts. Lanes are numbered through all the packs.
INLINE bool is_valid(const struct Pack *packs, int c, int lane) {
    const struct Pack *pack = packs + lane / lanes_per_channel;
    return pack->lanes > 0 && (pack->valid >> (c + lane % lanes_per_channel) & 1) != 0;
}

INLINE real count_valid(const struct Pack *packs, int loads, int c) {
    int count = 0;
    UNROLL for (int i = 0; i < loads * lanes_per_channel; ++i) count +=
        is_valid(packs, c, i) ? 1 : 0;
    return (real)count;
}

// A batch may hold more valid elements than all before it, so it is summed about its own mean. That
// is found from one of its values, which makes it exact if they are all alike.
INLINE void add_valid_moments(const struct Pack *packs, int loads, struct Tally *tally) {
    const int lanes = loads * lanes_per_channel;
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        struct Sums own = {0, 0, 0, count_valid(packs, loads, c), tally->sums[c].exponent};
        if (own.count == 0) continue;
        real x[LOADS * lanes_per_channel];
        real d[LOADS * lanes_per_channel];
        UNROLL for (int i = 0; i < lanes; ++i) {
            x[i] =
                packs[i / lanes_per_channel].src[c + i % lanes_per_channel] * two_to(-own.exponent);
            if (is_valid(packs, c, i)) own.center = x[i];
        }
        UNROLL for (int pass = 0; pass < 2; ++pass) {
            own.center += own.first / own.count;
            UNROLL for (int i = 0; i < lanes; ++i) d[i] =
                is_valid(packs, c, i) ? x[i] - own.center : 0;
            own.first = tree_sum(d, lanes);
        }
        own.second = sum_of_products(d, d, lanes);
        merge(tally->sums + c, tally->lost + c, own);
    }
}

// By the statistics of each element's channel, or else of its position.
INLINE void normalize_pack(const struct Launch *launch, const struct Data *data,
                           const struct Coefficients *unit, struct Pack *pack) {
    real mean[LANES];
    real spread[LANES];
    if (FORM == form_parameter_sums) {
        read_by_position(launch, data->mean, pack->at.position, 0, mean);
        read_by_position(launch, spread_in(launch, data), pack->at.position, 0, spread);
    }
    UNROLL for (int i = 0; i < LANES; ++i) {
        const struct Coefficients f = FORM == form_parameter_sums
                                          ? from_spread(launch, mean[i], spread[i])
                                          : unit[i % CHANNELS];
        pack->src[i] = deviation(pack->src[i], f) * f.gain;
    }
}

// Normalizing each src first keeps the sum in range whenever its result is.
INLINE void add_gradients(const struct Launch *launch, const struct Data *data, struct Pack *packs,
                          int loads, struct Tally *tally) {
    UNROLL for (int k = 0; k < loads; ++k) {
        pass_through_activation(launch, data, tally->unit, packs + k);
        scale_gradient(launch, data, packs + k);
        normalize_pack(launch, data, tally->unit, packs + k);
        zero_masked(launch, packs + k, packs[k].src);
        if (recomputes(launch)) zero_masked(launch, packs + k, packs[k].other);
    }
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        real first = 0;
        real second = 0;
        UNROLL for (int k = 0; k < loads; ++k) {
            real g[lanes_per_channel];
            UNROLL for (int i = 0; i < lanes_per_channel; ++i) {
                g[i] = packs[k].other[c + i] * two_to(-tally->sums[c].exponent);
            }
            if (c < packs[k].lanes) add_terms(k, g, packs[k].src + c, &first, &second);
        }
        const real count =
            has_mask(launch) ? tally->sums[c].count + count_valid(packs, loads, c) : 0;
        absorb(tally->sums + c, tally->lost + c, count, first, second);
    }
}

BULKY void add_batch(const struct Launch *launch, const struct Data *data, struct Pack *packs,
                     int loads, struct Tally *tally) {
    if (BACKWARD) {
        add_gradients(launch, data, packs, loads, tally);
    } else if (has_mask(launch)) {
        add_valid_moments(packs, loads, tally);
    } else {
        add_moments(launch, packs, loads, tally);
    }
}

// One pass over the work-item's data, with channel c scaled by 2^-exponents[c].
BULKY void sum_scaled(const struct Launch *launch, const struct Data *data, const struct Walk *walk,
                      int loads, const int *exponents, struct Tally *tally) {
    tally->count = 0;
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        tally->sums[c] = no_sums();
        tally->sums[c].exponent = exponents[c];
        tally->lost[c].first = tally->lost[c].second = 0;
    }
    struct Pack packs[LOADS];
#pragma unroll 1
    for (int stop = walk->item.row; stop < walk->item.stops; stop += loads * launch->tiling.rows) {
        load_batch(launch, data, walk, stop, loads, false, packs);
        add_batch(launch, data, packs, loads, tally);
    }
    if (walk->ragged_lanes > 0) {
        load_ragged(launch, data, walk, false, packs);
        add_batch(launch, data, packs, 1, tally);
    }
}

// Those that bring each channel's sums into range.
INLINE void find_exponents(const struct Launch *launch, const struct Data *data,
                           const struct Walk *walk, int *exponents) {
    real largest[CHANNELS] = {0};
    struct Pack pack;
    if (!BACKWARD && walk->ragged_lanes > 0) {
        load_ragged(launch, data, walk, false, &pack);
        UNROLL for (int c = 0; c < CHANNELS; ++c) largest[c] = largest_src(&pack, 1, c);
    }
#pragma unroll 1
    for (int stop = walk->item.row; !BACKWARD && stop < walk->item.stops;
         stop += launch->tiling.rows) {
        load_batch(launch, data, walk, stop, 1, false, &pack);
        UNROLL for (int c = 0; c < CHANNELS; ++c) {
            largest[c] = fmax(largest[c], largest_src(&pack, 1, c));
        }
    }
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        exponents[c] = BACKWARD ? 64 : exponent_of(largest[c]);
    }
}

// `spare` is the work-item's first cell.
INLINE void sum_item(const struct Launch *launch, const struct Data *data, const struct Walk *walk,
                     int loads, struct Sums *sums, __local union Cell *spare) {
    struct Tally tally;
    int exponents[CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        exponents[c] = 0;
        if (!BACKWARD) continue;
        const long channel = channel_of(launch, &walk->item, c);
        const long place = place_of(launch, data, channel);
        tally.unit[c] =
            FORM == form_parameter_sums ? no_coefficients() : given_unit(launch, data, place);
        if (FORM == form_by_position || !recomputes(launch) || place < 0) continue;
        tally.unit[c].weight =
            with_one(launch, read_value(data->scale, parameters_of(launch, channel, place), 1));
        tally.unit[c].shift = read_value(data->shift, parameters_of(launch, channel, place), 0);
    }
    sum_scaled(launch, data, walk, loads, exponents, &tally);
    bool all_in_range = true;
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        sums[c] = tally.sums[c];
        all_in_range = all_in_range && is_in_range(launch, sums[c]);
    }
    if (all_in_range) return;

    // This is rare, so it goes pack by pack, and the sums wait where they take no registers.
    UNROLL for (int c = 0; c < CHANNELS; ++c) spare[c * GROUP].sums = sums[c];
    mem_fence(CLK_LOCAL_MEM_FENCE);
    find_exponents(launch, data, walk, exponents);
    sum_scaled(launch, data, walk, 1, exponents, &tally);
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        sums[c] = spare[c * GROUP].sums;
        // No exponent mends a NaN, and small gradients would underflow for nothing.
        const bool is_futile =
            BACKWARD && isnan(tally.sums[c].second) && fabs(sums[c].first) < 0x1p90F;
        if (!is_in_range(launch, sums[c]) && !is_futile) sums[c] = tally.sums[c];
    }
}
