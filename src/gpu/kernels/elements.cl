// The arithmetic on each element. Every kernel builds on these functions.

INLINE real deviation(real src, struct Coefficients f) { return fma(src, f.shrink, f.origin); }

// Whether moments are summed about a center near the mean, and not about zero.
INLINE bool moves_center(const struct Launch *launch) {
    return !OPTION(about_zero) && !OPTION(one_step);
}

// Adds a pack's sums of a and of a * b, over the lanes of one channel. The first pack starts them.
INLINE void add_terms(int k, const real *a, const real *b, real *first, real *second) {
    const real sum = tree_sum(a, lanes_per_channel);
    *first = k == 0 ? sum : *first + sum;
    // Chains of one product would cost an addition each, and long ones would lose precision.
    if (lanes_per_channel == 1 && k > 0) {
        *second = fma(a[0], b[0], *second);
    } else {
        const real products = sum_of_products(a, b, lanes_per_channel);
        *second = k == 0 ? products : *second + products;
    }
}

// The sums of d and d * d over the lanes of channel `c`, with d = src * factor - center.
BULKY void sum_deviations(const struct Pack *packs, int loads, int c, real factor, real center,
                          real *first, real *second) {
    *first = *second = 0;
    UNROLL for (int k = 0; k < loads; ++k) {
        real d[lanes_per_channel];
        UNROLL for (int i = 0; i < lanes_per_channel; ++i) {
            d[i] = fma(packs[k].src[c + i], factor, -center);
        }
        if (c < packs[k].lanes) add_terms(k, d, d, first, second);
    }
#if WIDE
    // Only here does a mean square know whether it has an infinity, or is about to overflow.
    if (*second > 1e302 && isfinite(*first)) *second = NAN;
#endif
}

INLINE real largest_src(const struct Pack *packs, int loads, int c) {
    real largest = 0;
    UNROLL for (int i = 0; i < loads * lanes_per_channel; ++i) {
        largest = fmax(largest, fabs(packs[i / lanes_per_channel].src[c + i % lanes_per_channel]));
    }
    return largest;
}

// Whether sums can be merged without overflow, and lost nothing to underflow that epsilon does not
// hide. If not, their data is summed again with an exponent.
INLINE bool is_in_range(const struct Launch *launch, struct Sums sums) {
    if (WIDE) return true;
    if (BACKWARD) return fabs(sums.first) + fabs(sums.second) < 0x1p90F;
    return fabs(sums.center) < 0x1p40F && sums.second < 0x1p80F &&
           (sums.second > 0x1p-60F || SCALAR(epsilon) > 0x1p-80F);
}

// Finds a pack of dst, but for a scale of the channel's own. Returns a bit for each lane that the
// activation let pass.
BULKY uint compute_forward(const struct Launch *launch, const struct Data *data,
                           const struct Coefficients *coefficients, const struct Pack *pack,
                           real *result) {
    real scale[LANES];
    real shift[LANES];
    if (FORM == form_by_position) {
        read_scale(launch, data, pack->at.position, scale);
        read_by_position(launch, data->shift, pack->at.position, -0.0F, shift);
    }
    UNROLL for (int i = 0; i < LANES; ++i) {
        const struct Coefficients f = coefficients[i % CHANNELS];
        result[i] = fma(deviation(pack->src[i], f), f.gain, f.offset);
    }
    uint passed = 0;
    UNROLL for (int i = 0; i < LANES; ++i) {
        real y = result[i];
        if (FORM == form_by_position && OPTION(normalized_rounding) != type_none)
            y = rounded_to(OPTION(normalized_rounding), y);
        if (FORM == form_by_position) y = fma(y, scale[i], shift[i]);
        if (OPTION(has_extra)) y += pack->other[i];
        const int kind = OPTION(activation);
        if (!is_blocked(kind, y, SCALAR(alpha), SCALAR(limit))) passed |= 1U << i;
        result[i] = kind == step_none ? y : activate(kind, y, SCALAR(alpha), SCALAR(beta));
    }
    run_steps(launch, data, list_after, pack, result);
    return passed;
}

// Whether a program may have to find a scale for each channel of the result.
INLINE bool may_quantize(const struct Launch *launch) {
    return FORM == form_by_position && !BACKWARD && !KNOWN(!OPTION(quantizes));
}

INLINE real larger_of(real a, real b) {
    return combined(step_max, a, b, (real)0, (real)0, (real)0);
}

// Raises the largest magnitude of each of a pack's channels.
INLINE void measure_forward(const struct Launch *launch, const struct Data *data,
                            const struct Coefficients *coefficients, const struct Pack *pack,
                            real *largest) {
    real result[LANES];
    compute_forward(launch, data, coefficients, pack, result);
    UNROLL for (int i = 0; i < LANES; ++i) {
        largest[i % CHANNELS] = larger_of(largest[i % CHANNELS], fabs(result[i]));
    }
}

// Gives a channel the inverse of its result's scale as its weight. Of the work-items that share it,
// one `writes` the scale.
INLINE void set_scale(const struct Launch *launch, const struct Data *data, long place,
                      real largest, bool writes, struct Coefficients *f) {
    const real scale = (float)scale_for(largest, launch->quantization);
    if (writes) write_value(data->quantized_by, place, scale);
    f->weight = exact_quotient(1, scale);
}

// Writes a pack of dst and of any store, and returns the bits of compute_forward().
BULKY uint apply_forward(const struct Launch *launch, const struct Data *data,
                         const struct Coefficients *coefficients, struct Pack *pack) {
    real result[LANES];
    const uint passed = compute_forward(launch, data, coefficients, pack, result);
    if (may_quantize(launch) && OPTION(quantizes)) {
        UNROLL for (int i = 0; i < LANES; ++i) result[i] *= coefficients[i % CHANNELS].weight;
    }
    zero_masked(launch, pack, result);
    run_steps(launch, data, list_store, pack, pack->src);
    store_lanes(OPTION(result), LANES, pack->lanes, result, data->result, pack->at.result);
    return passed;
}

// Turns diff_dst into the gradient of the activation's input, if that has to be computed again.
BULKY void pass_through_activation(const struct Launch *launch, const struct Data *data,
                                   const struct Coefficients *coefficients, struct Pack *pack) {
    if (!recomputes(launch)) return;
    real scale[LANES];
    real shift[LANES];
    real mean[LANES];
    real spread[LANES];
    if (FORM == form_by_position) {
        read_scale(launch, data, pack->at.position, scale);
        read_by_position(launch, data->shift, pack->at.position, 0, shift);
    } else if (FORM == form_parameter_sums) {
        read_by_position(launch, data->mean, pack->at.position, 0, mean);
        read_by_position(launch, spread_in(launch, data), pack->at.position, 0, spread);
    }
    UNROLL for (int i = 0; i < LANES; ++i) {
        const struct Coefficients f = coefficients[i % CHANNELS];
        const struct Coefficients unit =
            FORM == form_parameter_sums ? from_spread(launch, mean[i], spread[i]) : f;
        const real normalized = deviation(pack->src[i], unit) * unit.gain;
        const real y = FORM == form_by_position ? fma(normalized, scale[i], shift[i])
                                                : fma(normalized, f.weight, f.shift);
        pack->other[i] = pass_back(OPTION(activation), pack->other[i], y, SCALAR(alpha),
                                   SCALAR(beta), SCALAR(limit));
    }
}

// The gradient of the normalized value, but for a scale that the whole channel shares.
INLINE void scale_gradient(const struct Launch *launch, const struct Data *data,
                           struct Pack *pack) {
    if (FORM != form_by_position) return;
    real scale[LANES];
    read_scale(launch, data, pack->at.position, scale);
    UNROLL for (int i = 0; i < LANES; ++i) pack->other[i] *= scale[i];
}

// Writes a pack of diff_src and of diff_src_1, after scale_gradient().
BULKY void apply_backward(const struct Launch *launch, const struct Data *data,
                          const struct Coefficients *coefficients, const struct Pack *pack) {
    if (OPTION(has_extra) && data->extra) {
        store_lanes(OPTION(diff_dst), LANES, pack->lanes, pack->other, data->extra,
                    pack->at.diff_dst);
    }
    if (!data->result) return;
    real result[LANES];
    UNROLL for (int i = 0; i < LANES; ++i) {
        const struct Coefficients f = coefficients[i % CHANNELS];
        real g = pack->other[i];
        if (!OPTION(frozen))
            g = fma(deviation(pack->src[i], f), f.slope,
                    weighs_gradient(launch) ? fma(g, f.weight, f.offset) : g + f.offset);
        // If their product is out of range, the two factors pull the same way, and g may take them
        // in turn.
        const bool is_one_factor = FORM == form_by_channel && isnormal(f.shrink * f.gain);
        result[i] =
            g * (is_one_factor ? f.shrink * f.gain : f.shrink) * (is_one_factor ? 1 : f.gain);
    }
    run_steps(launch, data, list_after, pack, result);
    zero_masked(launch, pack, result);
    store_lanes(OPTION(result), LANES, pack->lanes, result, data->result, pack->at.result);
}
