// A channel's coefficients and other outputs, and the arithmetic on each element.

struct Parameters {
    struct Vector mean;
    struct Vector variance;
    struct Vector inv_std;
    struct Vector scale;
    struct Vector shift;
    struct Vector diff_scale;
    struct Vector diff_shift;
    struct Vector running_mean;
    struct Vector running_variance;
    struct Vector summary;
};

#define SCALAR(name) real_from_bits(launch->name)

// A batch without any spread has nothing to scale, even if epsilon is 0.
INLINE real inverse_sd(real variance, real epsilon, bool given) {
    return variance + epsilon == 0 && !given ? 0 : rsqrt(variance + epsilon);
}

INLINE struct Factors no_factors(void) {
    const struct Factors factors = {0, 0, 0, 0};
    return factors;
}

// The input that tells the spread of the data.
INLINE struct Vector spread_in(const struct Parameters *p) {
    return p->inv_std.data ? p->inv_std : p->variance;
}

// The factors that turn src into its normalized value.
INLINE struct Factors unit_factors(const struct Launch *launch, const struct Parameters *p,
                                   real mean, real spread) {
    const real r = p->inv_std.data ? spread : inverse_sd(spread, SCALAR(epsilon), launch->frozen);
    const struct Factors factors = {-0.5F * mean, 2 * r, 0, 0};
    return factors;
}

// `place` is the channel's in the vectors, or -1 for padding.
INLINE struct Factors given_factors(const struct Launch *launch, const struct Parameters *p,
                                    long place) {
    if (place < 0) return no_factors();
    return unit_factors(launch, p, read_value(p->mean, place, 0),
                        read_value(spread_in(p), place, 0));
}

INLINE real channel_scale(const struct Parameters *p, long place) {
    return KIND == kind_batch ? read_value(p->scale, place, 1) : 1;
}

// The mean is `excess` above the origin's, and the gain of `unit` is still to be times 2^-exponent.
INLINE struct Factors forward_factors(const struct Parameters *p, long place, struct Factors unit,
                                      real excess, int exponent) {
    const real gain = times_two_to(channel_scale(p, place) * unit.gain, -exponent);
    const real shift = KIND == kind_batch ? read_value(p->shift, place, 0) : 0;
    const struct Factors factors = {unit.origin, gain,
                                    excess == 0 ? shift : fma(-0.5F * excess, gain, shift), 0};
    return factors;
}

INLINE struct Summary summary_of(const struct Launch *launch, const struct Parameters *p,
                                 long place) {
    const struct Summary summary = {(__global long *)p->summary.data + place, launch->channels};
    return summary;
}

// With no weight, even a NaN must not count.
INLINE real blend(real old, real batch, real weight) {
    return fma(weight, batch, weight == 1 ? 0 : (1 - weight) * old);
}

INLINE void update_running_statistics(const struct Launch *launch, const struct Parameters *p,
                                      long place, long count, real batch_mean,
                                      real batch_variance) {
    const real weight = SCALAR(batch_weight);
    const real limit = SCALAR(running_limit);
    if (weight == 0 || count == 0) return;
    if (launch->unbiased && count > 1) batch_variance += batch_variance / (real)(count - 1);
    const real mean = blend(read_value(p->running_mean, place, 0), batch_mean, weight);
    const real variance = blend(read_value(p->running_variance, place, 0), batch_variance, weight);
    if (limit != 0 && !(fabs(mean) <= limit && variance <= limit)) return;
    write_value(p->running_mean, place, mean);
    write_value(p->running_variance, place, variance);
}

INLINE struct Factors from_moments(const struct Launch *launch, const struct Parameters *p,
                                   long place, struct Sums sums, bool writes) {
    const bool reads = KIND == kind_batch && launch->summary_use == summary_read;
    const long count = reads ? read_count(summary_of(launch, p, place)) : launch->count;
    struct Statistics s =
        reads ? read_statistics(summary_of(launch, p, place)) : average(sums, (real)count);
    if (KIND == kind_batch && launch->summary_use == summary_written) {
        write_statistics(summary_of(launch, p, place), count, s);
        return no_factors();
    }
    if (KIND == kind_layer && launch->about_zero) {
        s.variance = fma(s.center + s.excess, s.center + s.excess, s.variance);
        s.center = s.excess = 0;
    }

    // Add variance and epsilon at the scale of the larger.
    const real epsilon = SCALAR(epsilon);
    const int exponent =
        max(s.variance == 0 ? -126 : s.exponent, epsilon > 0 ? exponent_of(epsilon) / 2 : -126);
    const real r = inverse_sd(times_two_to(s.variance, 2 * (s.exponent - exponent)),
                              times_two_to(epsilon, -2 * exponent), false);
    if (writes) {
        const real mean = times_two_to(s.center + s.excess, s.exponent);
        const real variance = times_two_to(s.variance, 2 * s.exponent);
        write_value(p->mean, place, mean);
        write_value(p->variance, place, variance);
        write_value(p->inv_std, place, times_two_to(r, -exponent));
        if (KIND == kind_batch) update_running_statistics(launch, p, place, count, mean, variance);
    }
    const struct Factors unit = {-0.5F * times_two_to(s.center, s.exponent), 2 * r, 0, 0};
    return forward_factors(p, place, unit, times_two_to(s.excess, s.exponent), exponent);
}

INLINE struct Factors from_gradients(const struct Launch *launch, const struct Parameters *p,
                                     long place, struct Sums sums, bool writes) {
    sums.count = (real)launch->count;
    if (KIND == kind_batch && launch->summary_use == summary_read) {
        sums.count = summary_value(summary_of(launch, p, place), 0);
        sums.first = summary_value(summary_of(launch, p, place), 1);
        sums.second = summary_value(summary_of(launch, p, place), 2);
    } else if (KIND == kind_batch && launch->summary_use == summary_written) {
        write_summary(summary_of(launch, p, place), launch->count, to_f64(sums.first, 0, 0),
                      to_f64(sums.second, 0, 0));
    }
    if (KIND != kind_layer && writes) {
        write_value(p->diff_scale, place, sums.second);
        write_value(p->diff_shift, place, sums.first);
    }
    if (KIND == kind_layer_parameters) return no_factors();
    const struct Factors unit = given_factors(launch, p, place);
    const struct Factors factors = {unit.origin, 0.5F * unit.gain * channel_scale(p, place),
                                    launch->about_zero ? 0 : -sums.first / sums.count,
                                    -unit.gain * (sums.second / sums.count)};
    return factors;
}

// Of the work-items that share a channel, one `writes` its outputs. Padding gets factors that turn
// its zeros into zeros.
INLINE struct Factors find_factors(const struct Launch *launch, const struct Parameters *p,
                                   long place, struct Sums sums, bool writes) {
    if (place < 0) return no_factors();
    if (BACKWARD) return from_gradients(launch, p, place, sums, writes);
    if (!launch->frozen) return from_moments(launch, p, place, sums, writes);
    return forward_factors(p, place, given_factors(launch, p, place), 0, 0);
}

INLINE real half_deviation(real src, struct Factors f) { return fma(src, (real)0.5F, f.origin); }

INLINE real normalize_value(real src, struct Factors f) {
    return fma(half_deviation(src, f), f.gain, f.offset);
}

INLINE bool is_blocked(real y, const struct Launch *launch) {
    return y <= SCALAR(low) || y > SCALAR(limit);
}

INLINE real activate(real y, const struct Launch *launch) {
    if (launch->activation == activation_none) return y;
    if (y <= SCALAR(low))
        return launch->activation == activation_leaky_relu ? y * SCALAR(slope) : SCALAR(low);
    return y > SCALAR(high) ? SCALAR(high) : y;
}

INLINE real blocked_gradient(real g, const struct Launch *launch) {
    return launch->activation == activation_leaky_relu ? g * SCALAR(slope) : 0;
}

INLINE real src_gradient(real g, real src, struct Factors f) {
    return fma(half_deviation(src, f), f.slope, g + f.offset) * f.gain;
}
