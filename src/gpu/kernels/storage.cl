// Loads and stores of each data type, through `real`. Only f64 needs an extension.

// The functions take sizes and types as arguments. Inlined, those are constants.
//
// Intel's compiler forgets a loop's pragma if the loop calls a function that it has yet to read.
// The arrays of that loop then leave the registers. It reads static functions after their callers,
// and others in the order of the source.
#ifdef __SPIR__
#define INLINE __attribute__((always_inline))
#else
#define INLINE static inline __attribute__((always_inline))
#endif
#pragma OPENCL FP_CONTRACT OFF

// Without constant options, each copy of a load has every type. So a general program that takes
// many elements at a time keeps its loops and calls, which makes it compile four times as fast.
#if !defined(OPTIONS) && (LANES > 1 || defined(ROWS))
#define UNROLL _Pragma("unroll 1")
#define BULKY static __attribute__((noinline))
#else
#define UNROLL _Pragma("unroll")
#define BULKY INLINE
#endif

// A general program calls what few of its problems need. Calls take a stack, which the small one
// that most backward passes start with must do without.
#if defined(OPTIONS) || defined(LOST_VARIANCES)
#define RARE INLINE
#else
#define RARE static __attribute__((noinline))
#endif

// For long divisions. They dwarf a call, and inlined they take PoCL 3.1 ten times as long to
// compile.
#ifdef LOST_VARIANCES
#define SLOW INLINE
#else
#define SLOW static __attribute__((noinline))
#endif

#if WIDE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#else
typedef float real;
#endif

enum { type_real = WIDE ? type_f64 : type_f32 };

INLINE float widen_bf16(ushort bits) { return as_float((uint)bits << 16); }

INLINE ushort round_to_bf16(float value) {
    const uint bits = as_uint(value);
    return (isnan(value) ? 0x7fc00000 : bits + ((bits & 0x10000) != 0 ? 0x8000 : 0x7fff)) >> 16;
}

// Integers saturate, and take NaN as 0.
INLINE int narrow_integer(real value, int lowest, int highest) {
    if (isnan(value)) return 0;
    return value >= (real)highest ? highest : convert_int_rte(fmax(value, (real)lowest));
}

INLINE real real_from_bits(long bits) {
#if WIDE
    return as_double(bits);
#else
    return as_float((int)bits);
#endif
}

// On the way to a narrower type it rounds to odd, so that the second rounding gives the nearest
// value.
INLINE float to_float(int type, real value) {
#if WIDE
    const float below = convert_float_rtz(value);
    if (type != type_f32) return as_float(as_uint(below) | (below != value));
#endif
    return (float)value;
}

INLINE bool is_float8(int type) { return type == type_e5m2 || type == type_e4m3; }
INLINE int fraction_bits(int type) { return type == type_e5m2 ? 2 : 3; }
INLINE int lowest_exponent(int type) { return type == type_e5m2 ? -14 : -6; }
INLINE int highest_bits(int type) { return type == type_e5m2 ? 0x7b : 0x7e; }

RARE float widen_float8(int type, uchar bits) {
    const int magnitude = bits & 0x7f;
    const int above_lowest = max((magnitude >> fraction_bits(type)) - 1, 0);
    const int power = above_lowest + lowest_exponent(type) - fraction_bits(type);
    float size =
        (magnitude - (above_lowest << fraction_bits(type))) * as_float((127 + power) << 23);
    if (magnitude > highest_bits(type)) size = magnitude == 0x7c ? INFINITY : NAN;
    return bits == magnitude ? size : -size;
}

// Rounds to nearest even, and saturates.
RARE uchar round_to_float8(int type, float value) {
    const float size = fmin(fabs(value), 65536.0F);
    const int exponent = max((int)(as_uint(size) >> 23) - 127, lowest_exponent(type));
    const int digits =
        convert_int_rte(size * as_float((127 + fraction_bits(type) - exponent) << 23));
    const int bits = ((exponent - lowest_exponent(type)) << fraction_bits(type)) + digits;
    return (isnan(value) ? 0x7f : min(bits, highest_bits(type))) | (as_uint(value) >> 24 & 0x80);
}

// The 8-bit types share their code, to keep the general programs short.
INLINE bool is_byte(int type) { return type == type_s8 || type == type_u8 || is_float8(type); }
INLINE float widen_byte(int type, uchar bits) {
    if (is_float8(type)) return widen_float8(type, bits);
    return type == type_s8 ? (bits ^ 128) - 128 : bits;
}
INLINE char round_to_byte(int type, real value) {
    if (is_float8(type)) return (char)round_to_float8(type, to_float(type, value));
    const int lowest = type == type_s8 ? CHAR_MIN : 0;
    return (char)narrow_integer(value, lowest, lowest + 255);
}

// The nearest value of a float type.
RARE real rounded_to(int type, real value) {
    const float narrow = to_float(type, value);
    if (type == type_bf16) return widen_bf16(round_to_bf16(narrow));
    if (type != type_f16) return narrow;
    ushort bits;
    vstore_half_rte(narrow, 0, (half *)&bits);
    return vload_half(0, (const half *)&bits);
}

BULKY real load_element(int type, const __global void *tensor, long at) {
    if (type == type_f16) return vload_half(at, (const __global half *)tensor);
    if (type == type_bf16) return widen_bf16(((const __global ushort *)tensor)[at]);
    if (is_byte(type)) return widen_byte(type, ((const __global uchar *)tensor)[at]);
    if (WIDE && type == type_f64) return ((const __global real *)tensor)[at];
    return type == type_f32 ? ((const __global float *)tensor)[at] : NAN;
}

BULKY void store_element(int type, real value, __global void *tensor, long at) {
    if (type == type_f16) {
        vstore_half_rte(to_float(type, value), at, (__global half *)tensor);
    } else if (type == type_bf16) {
        ((__global ushort *)tensor)[at] = round_to_bf16(to_float(type, value));
    } else if (is_byte(type)) {
        ((__global char *)tensor)[at] = round_to_byte(type, value);
    } else if (WIDE && type == type_f64) {
        ((__global real *)tensor)[at] = value;
    } else {
        ((__global float *)tensor)[at] = (float)value;
    }
}

INLINE int bytes_of(int type) {
    return type == type_f64 ? 8 : type == type_f32 ? 4 : is_byte(type) ? 1 : 2;
}

// Moves four elements in one aligned access. `vload4` would promise only element alignment.
BULKY void load_four(int type, const __global void *tensor, long at, real *values) {
    float floats[4];
    if (is_byte(type)) {
        const uint bytes = *(const __global uint *)((const __global char *)tensor + at);
        UNROLL for (int i = 0; i < 4; ++i) floats[i] = widen_byte(type, (uchar)(bytes >> 8 * i));
    } else if (type == type_f16) {
        vstore4(vloada_half4(0, (const __global half *)tensor + at), 0, floats);
    } else if (type == type_bf16) {
        uint pairs[2];
        vstore2(*(const __global uint2 *)((const __global ushort *)tensor + at), 0, pairs);
        UNROLL for (int i = 0; i < 4; ++i) {
            floats[i] = as_float(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xffff0000);
        }
#if WIDE
    } else if (type == type_f64) {
        const __global double2 *from =
            (const __global double2 *)((const __global real *)tensor + at);
        vstore2(from[0], 0, values);
        vstore2(from[1], 1, values);
        return;
#endif
    } else {
        vstore4(*(const __global float4 *)((const __global float *)tensor + at), 0, floats);
    }
    UNROLL for (int i = 0; i < 4; ++i) values[i] = floats[i];
}

BULKY void store_four(int type, const real *values, __global void *tensor, long at) {
    float floats[4];
    UNROLL for (int i = 0; i < 4; ++i) floats[i] = to_float(type, values[i]);
    if (is_byte(type)) {
        char bytes[4];
        UNROLL for (int i = 0; i < 4; ++i) bytes[i] = round_to_byte(type, values[i]);
        *(__global char4 *)((__global char *)tensor + at) = vload4(0, bytes);
    } else if (type == type_f16) {
        vstorea_half4_rte(vload4(0, floats), 0, (__global half *)tensor + at);
    } else if (type == type_bf16) {
        ushort halves[4];
        UNROLL for (int i = 0; i < 4; ++i) halves[i] = round_to_bf16(floats[i]);
        *(__global ushort4 *)((__global ushort *)tensor + at) = vload4(0, halves);
#if WIDE
    } else if (type == type_f64) {
        __global double2 *to = (__global double2 *)((__global real *)tensor + at);
        to[0] = vload2(0, values);
        to[1] = vload2(1, values);
#endif
    } else {
        *(__global float4 *)((__global float *)tensor + at) = vload4(0, floats);
    }
}

// Takes the first `count` of `lanes` values, and gives zeros for the rest. `at` is a multiple of
// `lanes`, which is 1, 4 or 8.
INLINE void load_lanes(int type, int lanes, int count, const __global void *tensor, long at,
                       real *values) {
    if (lanes > 1 && count == lanes) {
        UNROLL for (int i = 0; i < lanes; i += 4) load_four(type, tensor, at + i, values + i);
    } else {
        UNROLL for (int i = 0; i < lanes; ++i) {
            values[i] = i < count ? load_element(type, tensor, at + i) : 0;
        }
    }
}

INLINE void store_lanes(int type, int lanes, int count, const real *values, __global void *tensor,
                        long at) {
    if (lanes > 1 && count == lanes) {
        UNROLL for (int i = 0; i < lanes; i += 4) store_four(type, values + i, tensor, at + i);
    } else {
        UNROLL for (int i = 0; i < lanes; ++i) {
            if (i < count) store_element(type, values[i], tensor, at + i);
        }
    }
}

INLINE long offset_along(struct Axis axis, long index) {
    if (axis.block == 1) return index * axis.stride;
    return index / axis.block * axis.stride + index % axis.block * axis.inner_stride;
}
