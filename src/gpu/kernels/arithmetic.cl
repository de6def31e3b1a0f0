// Powers of two, sums that lose little, and division.

// A device without the instruction emulates it, very slowly. No bound relies on its one rounding.
#if !HAS_FMA && !WIDE
#undef fma
#define fma(a, b, c) ((a) * (b) + (c))
#endif

// The power of two that brings a size near 1, and whose inverse is a normal f32. In f64 nothing is
// scaled.
INLINE int exponent_of(real size) {
    return WIDE ? 0 : clamp((int)(as_uint((float)size) >> 23 & 0xff) - 127, -126, 126);
}

INLINE real two_to(int power) { return WIDE ? 1 : as_float((uint)(127 + power) << 23); }

// A cheap ldexp(). Two factors reach as far as any value here can be moved and stay in range.
INLINE real times_two_to(real value, int power) {
    power = clamp(power, -252, 252);
    return value * two_to(power / 2) * two_to(power - power / 2);
}

// Kahan's summation: the total is `*sum`, and `*lost` is what rounding has dropped from it.
INLINE void add_compensated(real *sum, real *lost, real value) {
    const real corrected = value + *lost;
    const real total = *sum + corrected;
    *lost = isfinite(total) ? corrected - (total - *sum) : 0;
    *sum = total;
}

enum { max_terms = 32 };

// Adds in pairs, so that the error grows with the logarithm of the count.
INLINE real tree_sum(const real *terms, int count) {
    real nodes[2 * max_terms];
    UNROLL for (int i = 0; i < count; ++i) nodes[i] = terms[i];
    UNROLL for (int i = 0; i < count - 1; ++i) nodes[count + i] = nodes[2 * i] + nodes[2 * i + 1];
    return nodes[2 * count - 2];
}

INLINE real sum_of_products(const real *a, const real *b, int count) {
    real chains[max_terms];
    UNROLL for (int i = 0; i < count; ++i) {
        chains[i / 8] = i % 8 == 0 ? a[i] * b[i] : fma(a[i], b[i], chains[i / 8]);
    }
    return tree_sum(chains, (count + 7) / 8);
}

// The first 12 of its digits. The product of two such numbers is exact.
INLINE float leading_half(float value) { return as_float(as_uint(value) & 0xfffff000); }

// OpenCL lets a division be 2.5 ulp off, which would move a quantized value off a tie. Adding the
// quotient of the remainder brings it back.
INLINE real exact_quotient(real a, real b) {
    const real q = a / b;
    if (DIVIDES_EXACTLY || WIDE) return q;
    const real q_high = leading_half(q);
    const real q_low = q - q_high;
    const real b_high = leading_half(b);
    const real b_low = b - b_high;
    const real error = (a - q_high * b_high - q_high * b_low - q_low * b_high - q_low * b_low) / b;
    return isnormal(error) ? q + error : q;
}

// rsqrt() may be 2 ulp off, even for a power of four. One step of Newton's method mends that.
INLINE real inverse_root(real value) {
    const real r = rsqrt(value);
    return isnormal(r) ? fma(fma(-value * r, r, (real)1), r * 0.5F, r) : r;
}

INLINE int quotient(int number, struct Divisor divisor) {
    return (mul_hi((uint)number, divisor.multiplier) + number) >> divisor.shift;
}

INLINE int remainder_of(int number, struct Divisor divisor) {
    return number - quotient(number, divisor) * (int)divisor.value;
}
