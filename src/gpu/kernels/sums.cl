// The arithmetic on a channel's sums and coefficients, all in f32. BACKWARD is 0 or 1.

// Kahan's summation: the total is `*sum`, and `*lost` is what rounding has dropped from it.
INLINE void add_compensated(float *sum, float *lost, float value) {
    const float corrected = value + *lost;
    const float total = *sum + corrected;
    *lost = isfinite(total) ? corrected - (total - *sum) : 0;
    *sum = total;
}

INLINE struct Sums no_sums(void) {
    const struct Sums sums = {0, 0, 0, 0, 0};
    return sums;
}

// Takes in further deviations from the center, which bring the count to `count`, and moves the
// center to the new mean. Returns what the second sum grows by. So long as the new elements are
// no more than the old, that loses at most one bit to cancellation.
INLINE float absorb(struct Sums *sums, float count, float first, float second) {
    const float total = sums->first + first;
    const float center = sums->center + total * (1 / count);
    const float step = center - sums->center;
    sums->count = count;
    sums->center = center;
    sums->first = fma(-count, step, total);
    return second - step * (total + sums->first);
}

// The power of two that brings a size near 1, and whose inverse is a normal f32.
INLINE int exponent_of(float size) {
    return clamp((int)(as_uint(size) >> 23 & 0xff) - 127, -126, 126);
}

// A cheap ldexp(). Two factors reach as far as any value here can be moved and stay in range.
INLINE float times_two_to(float value, int power) {
    power = clamp(power, -252, 252);
    return value * as_float((127 + power / 2) << 23) * as_float((127 + power - power / 2) << 23);
}

INLINE struct Sums with_exponent(struct Sums sums, int exponent) {
    const int change = sums.exponent - exponent;
    sums.center = times_two_to(sums.center, change);
    sums.first = times_two_to(sums.first, change);
    sums.second = times_two_to(sums.second, 2 * change);
    sums.exponent = exponent;
    return sums;
}

// `a` must count at least as many elements as `b`.
INLINE struct Sums merge(struct Sums a, struct Sums b) {
    if (b.count == 0) return a;
    if (BACKWARD) {
        a.count += b.count;
        a.first += b.first;
        a.second += b.second;
        return a;
    }
    const int exponent = max(a.exponent, b.exponent);
    a = with_exponent(a, exponent);
    b = with_exponent(b, exponent);
    const float step = b.center - a.center;
    const float first = fma(b.count, step, b.first);
    const float growth = absorb(&a, a.count + b.count, first, fma(step, b.first + first, b.second));
    a.second += growth;
    return a;
}

// Merges the sums of a column of work-items, in a fixed order, and gives them to the first row.
// `rows` is a power of two. Every work-item of the group must call this.
INLINE struct Sums merge_column(struct Sums own, int row, int rows, int row_stride,
                                __local struct Sums *shared) {
    const int self = get_local_id(0);
    for (int distance = rows / 2; distance > 0; distance /= 2) {
        if (row >= distance && row < 2 * distance) shared[self] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (row < distance) own = merge(own, shared[self + distance * row_stride]);
    }
    // So that the next use of `shared` cannot overtake the last read.
    barrier(CLK_LOCAL_MEM_FENCE);
    return own;
}

// The per-channel tensors, each at its first element. One that plays no part is null.
struct Parameters {
    __global float *mean;
    __global float *variance;
    const __global float *scale;
    const __global float *shift;
    __global float *diff_scale;
    __global float *diff_shift;
};

// A batch without any spread has nothing to scale, even if epsilon is 0.
INLINE float inverse_sd(float variance, float epsilon, bool given) {
    return variance + epsilon == 0 && !given ? 0 : rsqrt(variance + epsilon);
}

INLINE struct Factors no_factors(void) {
    const struct Factors factors = {0, 0, 0, 0};
    return factors;
}

// The mean is `center + excess`, and the inverse standard deviation `r * 2^-exponent`.
INLINE struct Factors forward_factors(const struct Parameters *p, long channel, float center,
                                      float excess, float r, int exponent) {
    const float gain = times_two_to(2 * (p->scale ? p->scale[channel] : 1) * r, -exponent);
    const float shift = p->shift ? p->shift[channel] : 0;
    const struct Factors factors = {-0.5F * center, gain,
                                    excess == 0 ? shift : fma(-0.5F * excess, gain, shift), 0};
    return factors;
}

INLINE struct Factors from_moments(const struct Launch *launch, const struct Parameters *p,
                                   long channel, struct Sums sums) {
    const float excess = sums.first / launch->count;
    const float spread = sums.second / launch->count - excess * excess;
    const float variance = spread < 0 ? 0 : spread;
    if (p->mean) {
        p->mean[channel] = times_two_to(sums.center + excess, sums.exponent);
        p->variance[channel] = times_two_to(variance, 2 * sums.exponent);
    }
    // Add variance and epsilon at the scale of the larger.
    const int exponent =
        max(sums.exponent, launch->epsilon > 0 ? exponent_of(launch->epsilon) / 2 : -126);
    const float r = inverse_sd(times_two_to(variance, 2 * (sums.exponent - exponent)),
                               times_two_to(launch->epsilon, -2 * exponent), false);
    return forward_factors(p, channel, times_two_to(sums.center, sums.exponent),
                           times_two_to(excess, sums.exponent), r, exponent);
}

// The factors that turn src into its normalized value.
INLINE struct Factors normalizing_factors(const struct Launch *launch, const struct Parameters *p,
                                          long channel) {
    if (channel >= launch->channels) return no_factors();
    const struct Factors factors = {
        -0.5F * p->mean[channel],
        2 * inverse_sd(p->variance[channel], launch->epsilon, launch->frozen), 0, 0};
    return factors;
}

INLINE struct Factors from_gradients(const struct Launch *launch, const struct Parameters *p,
                                     long channel, struct Sums sums) {
    if (p->diff_scale) p->diff_scale[channel] = sums.second;
    if (p->diff_shift) p->diff_shift[channel] = sums.first;
    const struct Factors unit = normalizing_factors(launch, p, channel);
    const struct Factors factors = {
        unit.origin, 0.5F * unit.gain * (p->scale ? p->scale[channel] : 1),
        -sums.first / launch->count, -unit.gain * (sums.second / launch->count)};
    return factors;
}

// Also writes the channel's outputs. Padding gets factors that turn its zeros into zeros.
INLINE struct Factors find_factors(const struct Launch *launch, const struct Parameters *p,
                                   long channel, struct Sums sums) {
    if (channel >= launch->channels) return no_factors();
    if (BACKWARD) return from_gradients(launch, p, channel, sums);
    if (!launch->frozen) return from_moments(launch, p, channel, sums);
    return forward_factors(p, channel, p->mean[channel], 0,
                           inverse_sd(p->variance[channel], launch->epsilon, true), 0);
}

INLINE float half_deviation(float src, struct Factors f) { return fma(src, 0.5F, f.origin); }

INLINE float normalize_value(float src, struct Factors f) {
    return fma(half_deviation(src, f), f.gain, f.offset);
}

INLINE float activate(float y, int activation, float slope) {
    if (activation == activation_none || !(y <= 0)) return y;
    return activation == activation_relu ? 0 : y * slope;
}

INLINE float src_gradient(float g, float src, struct Factors f) {
    return fma(half_deviation(src, f), f.slope, g + f.offset) * f.gain;
}
