// Loads and stores of each data type, through f32. Nothing here needs an extension.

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

INLINE float load_element(int type, const __global void *tensor, long at) {
    if (type == type_f16) return vload_half(at, (const __global half *)tensor);
    if (type == type_bf16) return widen_bf16(((const __global ushort *)tensor)[at]);
    return ((const __global float *)tensor)[at];
}

INLINE void store_element(int type, float value, __global void *tensor, long at) {
    if (type == type_f16) {
        vstore_half_rte(value, at, (__global half *)tensor);
    } else if (type == type_bf16) {
        ((__global ushort *)tensor)[at] = narrow_bf16(value);
    } else {
        ((__global float *)tensor)[at] = value;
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

// `lanes` is 1, 4 or 8, and `at` a multiple of it.
INLINE void load_vector(int type, int lanes, const __global void *tensor, long at, float *values) {
    if (lanes == 1) {
        values[0] = load_element(type, tensor, at);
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

INLINE void store_vector(int type, int lanes, const float *values, __global void *tensor, long at) {
    if (lanes == 1) {
        store_element(type, values[0], tensor, at);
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

INLINE long offset_along(const struct Layout *layout, int axis, long index) {
    for (int i = 0; i < max_blocks; ++i) {
        if (layout->block_axes[i] != axis) continue;
        const int size = layout->block_sizes[i];
        return index / size * layout->strides[axis] + index % size * layout->block_strides[i];
    }
    return index * layout->strides[axis];
}
