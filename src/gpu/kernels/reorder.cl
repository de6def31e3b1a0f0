// Copies between layouts and types, one work-item for each element of the destination.

// Rounds to odd, so that a second rounding to a narrower type gives the nearest value.
INLINE float to_odd(int value) {
    const float below = convert_float_rtz(value);
    return as_float(as_uint(below) | (convert_int(below) != value));
}

INLINE real load_any(const struct Copy *copy, const __global uchar *from, long at) {
    if (copy->from_type != type_s32) return load_element(copy->from_type, from, at);
    const int integer = ((const __global int *)from)[at];
    return WIDE || copy->to_type == type_f32 ? (real)integer : to_odd(integer);
}

INLINE void store_any(const struct Copy *copy, real value, __global uchar *to, long to_at) {
    if (copy->to_type == type_s32) {
        ((__global int *)to)[to_at] = narrow_integer(value, INT_MIN, INT_MAX);
    } else {
        store_element(copy->to_type, value, to, to_at);
    }
}

// Copies every bit of an element, or writes zero if `from` is null.
INLINE void move_element(long bytes, const __global uchar *from, long from_at, __global uchar *to,
                         long to_at) {
#define MOVE(type)             \
    if (bytes == sizeof(type)) \
    ((__global type *)to)[to_at] = from ? ((const __global type *)from)[from_at] : 0
    MOVE(uchar);
    MOVE(ushort);
    MOVE(uint);
    MOVE(ulong);
}

// With a null `from` it only zeroes the padding.
__kernel void reorder(struct Copy copy, const __global uchar *from,
                      __global uchar *to CHAIN_ARGUMENTS) {
    TAKE_CHAIN;
    for (long element = get_global_id(0); element < copy.elements; element += get_global_size(0)) {
        long from_at = copy.from_start;
        long to_at = copy.to_start;
        bool is_padding = false;
        long rest = element;
        long number = 0;  // Without the padding.
        long stride = 1;
        for (int i = 0; i < copy.rank; ++i) {
            const struct CopiedAxis axis = copy.axes[i];
            const long index = rest % axis.padded_size;
            rest /= axis.padded_size;
            from_at += offset_along(axis.from, index);
            to_at += offset_along(axis.to, index);
            number += index * stride;
            stride *= axis.size;
            is_padding = is_padding || index >= axis.size;
        }
        if (!is_padding && !from) continue;
#ifdef CHAIN
        if (!is_padding) {
            const struct Elements at = {0, number, 1, 1};
            real value = load_any(&copy, from, from_at);
            run_list(&chain, list_after, at, &value);
            store_any(&copy, value, to, to_at);
            continue;
        }
#endif
        if (is_padding || copy.from_type == copy.to_type) {
            move_element(copy.element_bytes, is_padding ? 0 : from, from_at, to, to_at);
        } else {
            store_any(&copy, load_any(&copy, from, from_at), to, to_at);
        }
    }
}
