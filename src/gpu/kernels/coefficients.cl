// The finish phase: a channel's coefficients, and its other outputs.

// With d = src * shrink + origin, the forward result is d * gain + offset, and the backward one
// (d * slope + g * weight + offset) * shrink * gain. `shrink` is a power of two. It keeps d finite,
// and the gain clear of the denormals, which a device may flush. A backward pass finds the input of
// its activation as d * gain * weight + shift.
struct Coefficients {
    real shrink;
    real origin;
    real gain;
    real offset;
    real slope;
    real weight;
    real shift;
};

INLINE struct Coefficients no_coefficients(void) {
    const struct Coefficients coefficients = {0, 0, 0, 0, 0, 0, 0};
    return coefficients;
}

// A batch without any spread has nothing to scale, even if epsilon is 0.
INLINE real inverse_sd(real variance, real epsilon, bool given) {
    return variance + epsilon == 0 && !given ? 0 : inverse_root(variance + epsilon);
}

// Takes the exponent out of the statistics. Their inverse deviation is the result times
// 2^-`exponent`.
INLINE real unscale(struct Statistics *s, real epsilon, int *exponent) {
    *exponent = 0;
    if (s->exponent == 0 && !(s->variance + epsilon < 0x1p-100F))
        return inverse_root(s->variance + epsilon);
    // Add variance and epsilon at the scale of the larger.
    *exponent =
        max(s->variance == 0 ? -126 : s->exponent, epsilon > 0 ? exponent_of(epsilon) / 2 : -126);
    const real r = inverse_sd(times_two_to(s->variance, 2 * (s->exponent - *exponent)),
                              times_two_to(epsilon, -2 * *exponent), false);
    s->center *= two_to(s->exponent);
    s->excess *= two_to(s->exponent);
    s->variance = times_two_to(s->variance, 2 * s->exponent);
    return r;
}

// Those that turn src into its normalized value, for an inverse deviation of r * 2^-exponent.
INLINE struct Coefficients unit_coefficients(real mean, real r, int exponent) {
    const int size = exponent_of(r) - exponent;
    const int power = size > 60 && fabs(mean) < 1 ? 60 : clamp(size, -126, -1);
    const real shrink = two_to(power);
    const struct Coefficients coefficients = {
        shrink, -mean * shrink, r * two_to(-power) * two_to(-exponent), 0, 0, 1, 0};
    return coefficients;
}

// The input that tells the spread of the data.
INLINE struct Vector spread_in(const struct Launch *launch, const struct Data *data) {
    return OPTION(inv_std) != type_none ? data->inv_std : data->variance;
}

INLINE struct Coefficients from_spread(const struct Launch *launch, real mean, real spread) {
    if (OPTION(inv_std) != type_none) return unit_coefficients(mean, spread, 0);
    return unit_coefficients(mean, inverse_sd(spread, SCALAR(epsilon), OPTION(frozen)), 0);
}

// `place` is that of the statistics.
BULKY struct Coefficients given_unit(const struct Launch *launch, const struct Data *data,
                                     long place) {
    if (place < 0) return no_coefficients();
    return from_spread(launch, read_value(data->mean, place, 0),
                       read_value(spread_in(launch, data), place, 0));
}

// Puts a scale into the gain. A power of two moves on to `shrink` if the gain would overflow. Where
// the mean leaves too little room for that, every result but its own overflows, so the gain may
// stop at the largest number.
INLINE struct Coefficients with_scale(struct Coefficients f, real scale) {
    if (WIDE || !isinf(f.gain * scale) || isinf(f.gain) || isinf(scale)) {
        f.gain *= scale;
        return f;
    }
    const int wanted = exponent_of(f.gain) + exponent_of(scale) - 124;
    const int room = 124 - max(max(exponent_of(f.shrink), exponent_of(f.origin)), 0);
    const int moved = max(min(wanted, room), 0);
    f.shrink *= two_to(moved);
    f.origin *= two_to(moved);
    f.slope *= two_to(-moved);
    f.gain = f.gain * two_to(-moved) * scale;
    if (isinf(f.gain)) f.gain = f.gain < 0 ? -FLT_MAX : FLT_MAX;
    return f;
}

// Adds a channel's scale and shift, which are at `place`. In a group's backward pass the scale is
// a factor of g alone, because the averages have the scales of all its channels.
INLINE struct Coefficients with_parameters(const struct Launch *launch, const struct Data *data,
                                           long place, struct Coefficients f) {
    if (FORM != form_by_channel) return f;
    const real scale = read_value(data->scale, place, 1);
    const real shift = read_value(data->shift, place, 0);
    f.shift = shift;
    if (BACKWARD && OPTION(has_groups) && !OPTION(frozen)) {
        f.weight *= scale;
        return f;
    }
    if (!BACKWARD) f.offset = f.offset == 0 ? shift : fma(f.offset, scale, shift);
    return with_scale(f, scale);
}

// Those of constant statistics. Padding gets coefficients that turn its zeros into zeros.
INLINE struct Coefficients frozen_coefficients(const struct Launch *launch, const struct Data *data,
                                               long channel) {
    const long place = place_of(launch, data, channel);
    if (place < 0) return no_coefficients();
    return with_parameters(launch, data, parameters_of(launch, channel, place),
                           given_unit(launch, data, place));
}

INLINE struct Summary summary_of(const struct Launch *launch, const struct Data *data, long place) {
    const struct Summary summary = {
        (__global long *)(data->summary.buffer + data->summary.start) + place, launch->channels};
    return summary;
}

// The elements that some sums are over, and one over that.
INLINE long count_in(const struct Launch *launch, struct Sums sums) {
    return has_mask(launch) ? (long)sums.count : launch->count * launch->group_size;
}

INLINE real share_in(const struct Launch *launch, struct Sums sums) {
    return has_mask(launch) ? 1 / fmax(sums.count, (real)1) : SCALAR(share);
}

// A batch's variance as the running statistics take it.
INLINE real corrected(const struct Launch *launch, real variance, long count) {
    return launch->unbiased && count > 1 ? variance + variance / (real)(count - 1) : variance;
}

// With no weight, even a NaN must not count.
INLINE real blend(real old, real batch, real weight) {
    return fma(weight, batch, weight == 1 ? 0 : (1 - weight) * old);
}

INLINE void update_running_statistics(const struct Launch *launch, const struct Data *data,
                                      long place, real batch_mean, real batch_variance) {
    const real weight = SCALAR(batch_weight);
    const real limit = SCALAR(running_limit);
    if (OPTION(running) == type_none || weight == 0) return;
    const real mean = blend(read_value(data->running_mean, place, 0), batch_mean, weight);
    const real variance =
        blend(read_value(data->running_variance, place, 0), batch_variance, weight);
    if (limit != 0 && !(fabs(mean) <= limit && variance <= limit)) return;
    write_value(data->running_mean, place, mean);
    write_value(data->running_variance, place, variance);
}

// The mean and the variance of each group, on their way to the running statistics. The variance is
// negative if the group has no valid element.
INLINE __global real *group_statistics(const struct Launch *launch, const struct Data *data) {
    return (__global real *)(data->scratch + launch->group_statistics);
}

// Without scale and shift. Of the work-items that share a channel, one `writes` its outputs.
BULKY struct Coefficients from_moments(const struct Launch *launch, const struct Data *data,
                                       long place, struct Sums sums, bool writes) {
    long count = count_in(launch, sums);
    struct Statistics s = average(sums, share_in(launch, sums));
    if (FORM == form_by_channel && OPTION(summary_use) == summary_read) {
        count = read_count(summary_of(launch, data, place));
        s = read_statistics(summary_of(launch, data, place));
        if (count == 0) return no_coefficients();
    } else if (FORM == form_by_channel && OPTION(summary_use) == summary_written) {
        write_statistics(summary_of(launch, data, place), count, s);
        return no_coefficients();
    } else if (has_mask(launch) && count == 0 && !OPTION(has_groups)) {
        return no_coefficients();
    }

    // f64 has no exponent to fall back on. Squares that overflowed would otherwise give zeros.
    if (WIDE && !OPTION(about_zero) && isinf(s.variance)) s.variance = NAN;
    int exponent;
    real r = unscale(&s, SCALAR(epsilon), &exponent);
    // A sample with nothing valid has the zeros of an empty tensor.
    if (has_mask(launch) && count == 0 && OPTION(has_groups)) r = 0;
    if (writes) {
        write_value(data->mean, place, s.center + s.excess);
        write_value(data->variance, place, s.variance);
        write_value(data->inv_std, place, r * two_to(-exponent));
    }
    if (FORM == form_by_channel && !OPTION(has_groups)) {
        if (count > 0)
            update_running_statistics(launch, data, place, s.center + s.excess,
                                      corrected(launch, s.variance, count));
    } else if (FORM == form_by_channel && OPTION(running) != type_none) {
        group_statistics(launch, data)[2 * place] = s.center + s.excess;
        group_statistics(launch, data)[2 * place + 1] =
            count > 0 ? corrected(launch, s.variance, count) : -1;
    }
    struct Coefficients f = unit_coefficients(s.center, r, exponent);
    if (s.excess != 0) f.offset = -s.excess * f.shrink * f.gain;
    return f;
}

// Whether a weight can be other than 1.
INLINE bool weighs_gradient(const struct Launch *launch) {
    return FORM == form_by_channel && !OPTION(frozen);
}

// From the means of g and of g * normalized src.
INLINE struct Coefficients with_gradients(const struct Launch *launch, struct Coefficients unit,
                                          real first, real second) {
    // A scale that comes later may bring a slope that overflows back into range.
    if (!WIDE && weighs_gradient(launch) && isinf(unit.gain * second) && isfinite(second)) {
        const int excess = exponent_of(unit.gain) + exponent_of(second) - 120;
        unit.weight = two_to(-excess);
        unit.offset = -first * unit.weight;
        unit.slope = -unit.gain * (second * unit.weight);
        unit.gain *= two_to(excess);
        return unit;
    }
    unit.offset = OPTION(about_zero) ? 0 : -first;
    unit.slope = -unit.gain * second;
    return unit;
}

INLINE void write_parameter_gradients(const struct Data *data, long place, struct Sums sums) {
    write_value(data->diff_scale, place, sums.second * two_to(sums.exponent));
    write_value(data->diff_shift, place, sums.first * two_to(sums.exponent));
}

BULKY struct Coefficients from_gradients(const struct Launch *launch, const struct Data *data,
                                         long place, struct Sums sums) {
    real share = share_in(launch, sums);
    if (FORM == form_by_channel && OPTION(summary_use) == summary_read) {
        share = 1 / summary_value(summary_of(launch, data, place), 0);
        sums.first = summary_value(summary_of(launch, data, place), 1);
        sums.second = summary_value(summary_of(launch, data, place), 2);
    } else if (FORM == form_by_channel && OPTION(summary_use) == summary_written) {
        write_summary(summary_of(launch, data, place), count_in(launch, sums),
                      to_f64(sums.first, 0, sums.exponent), to_f64(sums.second, 0, sums.exponent));
    }
    if (FORM == form_by_channel && !OPTION(has_groups))
        write_parameter_gradients(data, place, sums);
    const real factor = two_to(sums.exponent);
    return with_gradients(launch, given_unit(launch, data, place), sums.first * share * factor,
                          sums.second * share * factor);
}

// Without scale and shift.
INLINE struct Coefficients finish_sums(const struct Launch *launch, const struct Data *data,
                                       long place, struct Sums sums) {
    return BACKWARD ? from_gradients(launch, data, place, sums)
                    : from_moments(launch, data, place, sums, true);
}

BULKY struct Coefficients finish_channel(const struct Launch *launch, const struct Data *data,
                                         long channel, struct Sums sums) {
    const long place = place_of(launch, data, channel);
    if (place < 0) return no_coefficients();
    return with_parameters(launch, data, place, finish_sums(launch, data, place, sums));
}

// The sums across the channels give gradients, and no coefficients.
INLINE void finish_parameter(const struct Launch *launch, const struct Data *data, long position,
                             struct Sums sums) {
    const long place = place_of(launch, data, position);
    if (place >= 0) write_parameter_gradients(data, place, sums);
}
