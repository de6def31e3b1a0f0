// The sums over some of a channel's elements, and how they merge.

// Forward, with d = src * 2^-exponent - center, `first` is the sum of d and `second` that of d * d.
// Center and first together are the mean to twice the precision of f32, and the exponent gives
// them the range of f64. Backward, they are the sums of g and of g * normalized src, both times
// 2^-exponent. The exponent is 0 unless the data is near an end of the range.
struct Sums {
    real first;
    real second;
    real center;
    real count;  // It rounds above 2^24. Backward, it is kept only if there is a mask.
    int exponent;
};

// What rounding has dropped from sums that take a long chain of additions.
struct Lost {
    real first;
    real second;
};

INLINE struct Sums no_sums(void) {
    const struct Sums sums = {0, 0, 0, 0, 0};
    return sums;
}

INLINE struct Sums with_exponent(struct Sums sums, int exponent) {
    const int change = sums.exponent - exponent;
    sums.center = times_two_to(sums.center, change);
    sums.first = times_two_to(sums.first, change);
    sums.second = times_two_to(sums.second, BACKWARD ? change : 2 * change);
    sums.exponent = exponent;
    return sums;
}

// Sums of gradients times a weight. A large one goes into the exponent, to keep them in range.
INLINE struct Sums weighted(struct Sums sums, real weight) {
    const int raised = clamp(exponent_of(weight) - 16, 0, 126 - sums.exponent);
    sums.first *= weight * two_to(-raised);
    sums.second *= weight * two_to(-raised);
    sums.exponent += raised;
    return sums;
}

// Takes in the sums of further elements, which bring the count to `count`. Forward they are about
// the center, which then moves to the new mean. So long as the new elements are no more than the
// old, that loses at most one bit to cancellation.
INLINE void absorb(struct Sums *sums, struct Lost *lost, real count, real first, real second) {
    sums->count = count;
    if (BACKWARD) {
        add_compensated(&sums->first, &lost->first, first);
    } else {
        const real total = sums->first + first;
        const real center = fma(total, 1 / count, sums->center);
        const real distance = center - sums->center;
        sums->center = center;
        sums->first = fma(-count, distance, total);
        second = fma(-distance, total + sums->first, second);
    }
    add_compensated(&sums->second, &lost->second, second);
}

BULKY void merge(struct Sums *sums, struct Lost *lost, struct Sums other) {
    const struct Lost nothing = {0, 0};
    if (!BACKWARD && other.count > sums->count) {
        const struct Sums smaller = *sums;
        *sums = other;
        *lost = nothing;
        other = smaller;
    }
    if (!BACKWARD && other.count == 0) return;
    if (!WIDE && other.exponent != sums->exponent) {
        const int exponent = max(sums->exponent, other.exponent);
        *sums = with_exponent(*sums, exponent);
        *lost = nothing;
        other = with_exponent(other, exponent);
    }
    if (!BACKWARD) {
        const real distance = other.center - sums->center;
        const real first = fma(other.count, distance, other.first);
        other.second = fma(distance, other.first + first, other.second);
        other.first = first;
    }
    absorb(sums, lost, sums->count + other.count, other.first, other.second);
}

// What the sums of some elements come to, still scaled. The mean is `center + excess`.
struct Statistics {
    real center;
    real excess;
    real variance;
    int exponent;
};

// `share` is one over their count.
INLINE struct Statistics average(struct Sums sums, real share) {
    const real excess = sums.first * share;
    const real spread = sums.second * share - excess * excess;
    const struct Statistics statistics = {sums.center, excess, spread < 0 ? 0 : spread,
                                          sums.exponent};
    return statistics;
}
