// Loads and stores of each data type, through `real`. Only f64 needs an extension.

// The functions take sizes and types as arguments. Inlined, those are constants.
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#pragma OPENCL FP_CONTRACT OFF

enum { max_lanes = 8 };

INLINE float widen_bf16(ushort bits) { return as_float((uint)bits << 16); }

INLINE ushort narrow_bf16(float value) {
    const uint bits = as_uint(value);
    return isnan(value) ? 0x7fc0 : (ushort)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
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

INLINE real load_element(int type, const __global void *tensor, long at) {
    if (type == type_f16) return vload_half(at, (const __global half *)tensor);
    if (type == type_bf16) return widen_bf16(((const __global ushort *)tensor)[at]);
    if (type == type_s8) return ((const __global char *)tensor)[at];
    if (WIDE && type == type_f64) return ((const __global real *)tensor)[at];
    return ((const __global float *)tensor)[at];
}

INLINE void store_element(int type, real value, __global void *tensor, long at) {
    if (type == type_f16) {
        vstore_half_rte(to_float(type, value), at, (__global half *)tensor);
    } else if (type == type_bf16) {
        ((__global ushort *)tensor)[at] = narrow_bf16(to_float(type, value));
    } else if (type == type_s8) {
        ((__global char *)tensor)[at] = narrow_integer(value, CHAR_MIN, CHAR_MAX);
    } else if (WIDE && type == type_f64) {
        ((__global real *)tensor)[at] = value;
    } else {
        ((__global float *)tensor)[at] = (float)value;
    }
}

// Moves 16-bit lanes in one aligned access. `vloadn` would promise only element alignment.
INLINE void load_halves(int lanes, const __global ushort *from, ushort *values) {
    if (lanes == 8) {
        vstore8(*(const __global ushort8 *)from, 0, values);
    } else {
        vstore4(*(const __global ushort4 *)from, 0, values);
    }
}

INLINE void store_halves(int lanes, const ushort *values, __global ushort *to) {
    if (lanes == 8) {
        *(__global ushort8 *)to = vload8(0, values);
    } else {
        *(__global ushort4 *)to = vload4(0, values);
    }
}

INLINE void load_floats(int type, int lanes, const __global void *tensor, long at, float *values) {
    if (type == type_s8) {
        const __global char4 *from = (const __global char4 *)((const __global char *)tensor + at);
        UNROLL for (int i = 0; i < lanes / 4; ++i) vstore4(convert_float4(from[i]), i, values);
    } else if (type == type_f32) {
        const __global float4 *from =
            (const __global float4 *)((const __global float *)tensor + at);
        UNROLL for (int i = 0; i < lanes / 4; ++i) vstore4(from[i], i, values);
    } else if (type == type_f16 && lanes == 8) {
        vstore8(vloada_half8(0, (const __global half *)tensor + at), 0, values);
    } else if (type == type_f16) {
        vstore4(vloada_half4(0, (const __global half *)tensor + at), 0, values);
    } else {
        ushort bits[max_lanes];
        load_halves(lanes, (const __global ushort *)tensor + at, bits);
        UNROLL for (int i = 0; i < lanes; ++i) values[i] = widen_bf16(bits[i]);
    }
}

INLINE void store_floats(int type, int lanes, const float *values, __global void *tensor, long at) {
    if (type == type_s8) {
        char bytes[max_lanes];
        UNROLL for (int i = 0; i < lanes; ++i) bytes[i] =
            narrow_integer(values[i], CHAR_MIN, CHAR_MAX);
        __global char4 *to = (__global char4 *)((__global char *)tensor + at);
        UNROLL for (int i = 0; i < lanes / 4; ++i) to[i] = vload4(i, bytes);
    } else if (type == type_f32) {
        __global float4 *to = (__global float4 *)((__global float *)tensor + at);
        UNROLL for (int i = 0; i < lanes / 4; ++i) to[i] = vload4(i, values);
    } else if (type == type_f16 && lanes == 8) {
        vstorea_half8_rte(vload8(0, values), 0, (__global half *)tensor + at);
    } else if (type == type_f16) {
        vstorea_half4_rte(vload4(0, values), 0, (__global half *)tensor + at);
    } else {
        ushort bits[max_lanes];
        UNROLL for (int i = 0; i < lanes; ++i) bits[i] = narrow_bf16(values[i]);
        store_halves(lanes, bits, (__global ushort *)tensor + at);
    }
}

// `lanes` is 1, 4 or 8, and `at` a multiple of it.
INLINE void load_vector(int type, int lanes, const __global void *tensor, long at, real *values) {
    if (lanes == 1) {
        values[0] = load_element(type, tensor, at);
#if WIDE
    } else if (type == type_f64) {
        const __global double2 *from =
            (const __global double2 *)((const __global double *)tensor + at);
        UNROLL for (int i = 0; i < lanes / 2; ++i) vstore2(from[i], i, values);
#endif
    } else {
        float floats[max_lanes];
        load_floats(type, lanes, tensor, at, floats);
        UNROLL for (int i = 0; i < lanes; ++i) values[i] = floats[i];
    }
}

INLINE void store_vector(int type, int lanes, const real *values, __global void *tensor, long at) {
    if (lanes == 1) {
        store_element(type, values[0], tensor, at);
#if WIDE
    } else if (type == type_f64) {
        __global double2 *to = (__global double2 *)((__global double *)tensor + at);
        UNROLL for (int i = 0; i < lanes / 2; ++i) to[i] = vload2(i, values);
#endif
    } else {
        float floats[max_lanes];
        UNROLL for (int i = 0; i < lanes; ++i) floats[i] = to_float(type, values[i]);
        store_floats(type, lanes, floats, tensor, at);
    }
}

// An optional vector of parameters, which need only be aligned to its elements.
struct Vector {
    __global uchar *data;
    int type;
};

INLINE void read_values(struct Vector vector, long at, int count, real otherwise, real *values) {
#define READ_IF(wanted)          \
    if (vector.type == (wanted)) \
    UNROLL for (int i = 0; i < count; ++i) values[i] = load_element(wanted, vector.data, at + i)
    UNROLL for (int i = 0; i < count; ++i) values[i] = otherwise;
    if (!vector.data) return;
    READ_IF(type_f32);
    READ_IF(type_bf16);
    READ_IF(type_f16);
    if (WIDE) READ_IF(type_f64);
}

INLINE real read_value(struct Vector vector, long at, real otherwise) {
    real value;
    read_values(vector, at, 1, otherwise, &value);
    return value;
}

INLINE void write_value(struct Vector vector, long at, real value) {
    if (vector.data) store_element(vector.type, value, vector.data, at);
}

// The mask bits of a vector, the first lane's lowest.
INLINE uint load_bits(const __global uchar *mask, long at) { return mask[at >> 3] >> (at & 7); }

// Fewer than eight lanes share their byte with other work-items. The two atomics are core OpenCL,
// and their order cannot change the result.
INLINE void store_bits(int lanes, uint bits, __global uchar *mask, long at) {
    if (lanes == 8) {
        mask[at >> 3] = (uchar)bits;
        return;
    }
    volatile __global uint *word = (volatile __global uint *)mask + (at >> 5);
    const uint cleared = ~bits & ((1U << lanes) - 1);
    if (bits != 0) atomic_or(word, bits << (at & 31));
    if (cleared != 0) atomic_and(word, ~(cleared << (at & 31)));
}

INLINE long offset_along(struct Axis axis, long index) {
    if (axis.block == 1) return index * axis.stride;
    return index / axis.block * axis.stride + index % axis.block * axis.inner_stride;
}
