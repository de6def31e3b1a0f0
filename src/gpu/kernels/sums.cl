// The arithmetic on a channel's sums. BACKWARD is 0 or 1.

// Kahan's summation: the total is `*sum`, and `*lost` is what rounding has dropped from it.
INLINE void add_compensated(real *sum, real *lost, real value) {
    const real corrected = value + *lost;
    const real total = *sum + corrected;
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
INLINE real absorb(struct Sums *sums, real count, real first, real second) {
    const real total = sums->first + first;
    const real center = sums->center + total * (1 / count);
    const real step = center - sums->center;
    sums->count = count;
    sums->center = center;
    sums->first = fma(-count, step, total);
    return second - step * (total + sums->first);
}

// The power of two that brings a size near 1, and whose inverse is a normal f32. In f64
// nothing is scaled.
INLINE int exponent_of(real size) {
    return WIDE ? 0 : clamp((int)(as_uint((float)size) >> 23 & 0xff) - 127, -126, 126);
}

// A cheap ldexp(). Two factors reach as far as any value here can be moved and stay in range.
INLINE real times_two_to(real value, int power) {
    if (WIDE) return value;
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
    const real step = b.center - a.center;
    const real first = fma(b.count, step, b.first);
    const real growth = absorb(&a, a.count + b.count, first, fma(step, b.first + first, b.second));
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

// What the sums of `count` elements come to, still scaled. The mean is `center + excess`.
struct Statistics {
    real center;
    real excess;
    real variance;
    int exponent;
};

INLINE struct Statistics average(struct Sums sums, real count) {
    const real excess = sums.first / count;
    const real spread = sums.second / count - excess * excess;
    const struct Statistics statistics = {sums.center, excess, spread < 0 ? 0 : spread,
                                          sums.exponent};
    return statistics;
}
