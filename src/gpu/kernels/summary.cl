// MOMENTS and GRADIENT_SUMS are in f64 on every device. Without that type, a value is taken apart
// into two floats and a power of two.

#if WIDE

INLINE long to_f64(real high, real low, int exponent) { return as_long(high + low); }

INLINE real from_f64(long bits, int exponent, real *low) {
    *low = 0;
    return as_double(bits);
}

#else

// The bits of (high + low) * 2^exponent.
INLINE long to_f64(float high, float low, int exponent) {
    const float sum = high + low;
    if (sum == 0) return 0;
    const long sign = sum < 0 ? LONG_MIN : 0;
    if (!isfinite(sum)) return sign | (isnan(sum) ? 0xfffL << 51 : 0x7ffL << 52);
    const int power = exponent_of(sum);
    long digits = abs((long)times_two_to(sum, 52 - power) +
                      (long)times_two_to(low - (sum - high), 52 - power));
    const int missing = (int)clz(digits) - 11;
    digits = missing >= 0 ? digits << missing : digits >> -missing;
    // The leading digit adds the last 1 of the exponent's bias.
    return sign | (((long)(power - missing + exponent + 1022) << 52) + digits);
}

// The value times 2^-exponent is the result plus `*low`.
INLINE float from_f64(long bits, int exponent, float *low) {
    const int biased = (int)(bits >> 52 & 0x7ff);
    const long fraction = bits & ((1L << 52) - 1);
    const float sign = bits < 0 ? -1 : 1;
    *low = 0;
    if (biased == 0) return 0;
    if (biased == 0x7ff) return fraction == 0 ? sign * INFINITY : NAN;
    const long digits = fraction | 1L << 52;
    const float high = (float)digits;
    *low = times_two_to(sign * (float)(digits - (long)high), biased - 1075 - exponent);
    return times_two_to(sign * high, biased - 1075 - exponent);
}

#endif

// One channel of a summary. Its three values are `channels` apart.
struct Summary {
    __global long *values;
    long channels;
};

INLINE real summary_value(struct Summary summary, int row) {
    real low;
    return from_f64(summary.values[row * summary.channels], 0, &low);
}

INLINE long read_count(struct Summary summary) {
    real low;
    const real high = from_f64(summary.values[0], 0, &low);
    return (long)high + (long)low;
}

INLINE void write_summary(struct Summary summary, long count, long first, long second) {
    summary.values[0] = to_f64((real)count, (real)(count - (long)(real)count), 0);
    summary.values[summary.channels] = first;
    summary.values[2 * summary.channels] = second;
}

INLINE struct Statistics read_statistics(struct Summary summary) {
    const long mean = summary.values[summary.channels];
    const long variance = summary.values[2 * summary.channels];
    const int size =
        max((int)(mean >> 52 & 0x7ff) - 1023, ((int)(variance >> 52 & 0x7ff) - 1023) / 2);
    struct Statistics s;
    real low;
    s.exponent = WIDE ? 0 : clamp(size, -126, 126);
    s.center = from_f64(mean, s.exponent, &s.excess);
    s.variance = from_f64(variance, 2 * s.exponent, &low);
    return s;
}

INLINE void write_statistics(struct Summary summary, long count, struct Statistics s) {
    write_summary(summary, count, to_f64(s.center, s.excess, s.exponent),
                  to_f64(s.variance, 0, 2 * s.exponent));
}
