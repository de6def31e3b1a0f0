// Copies between layouts and types, one work-item for each element of the destination.

// Rounds to odd, so that a second rounding to a narrower type gives the nearest value.
INLINE float to_odd(int value) {
    const float below = convert_float_rtz(value);
    return as_float(as_uint(below) | (convert_int(below) != value));
}

INLINE void convert_element(const struct Copy *copy, const __global uchar *from, long from_at,
                            __global uchar *to, long to_at) {
    const int to_type = copy->to.type;
    float value;
    if (copy->from.type == type_s32) {
        const int integer = ((const __global int *)from)[from_at];
        value = to_type == type_f32 ? convert_float_rte(integer) : to_odd(integer);
    } else if (copy->from.type == type_s8) {
        value = ((const __global char *)from)[from_at];
    } else if (copy->from.type == type_u8) {
        value = from[from_at];
    } else {
        value = load_element(copy->from.type, from, from_at);
    }

    if (to_type == type_s32) {
        ((__global int *)to)[to_at] = isnan(value)       ? 0
                                      : value >= 0x1p31F ? INT_MAX
                                                         : convert_int_rte(fmax(value, -0x1p31F));
    } else if (to_type == type_s8 || to_type == type_u8) {
        const float lowest = to_type == type_s8 ? -128 : 0;
        to[to_at] = isnan(value) ? 0 : (uchar)convert_int_rte(clamp(value, lowest, lowest + 255));
    } else {
        store_element(to_type, value, to, to_at);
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
__kernel void reorder(struct Copy copy, const __global uchar *from, __global uchar *to) {
    for (long element = get_global_id(0); element < copy.elements; element += get_global_size(0)) {
        long from_at = copy.from_start;
        long to_at = copy.to_start;
        bool is_padding = false;
        long rest = element;
        for (int axis = 0; axis < copy.padded.count; ++axis) {
            const long index = rest % copy.padded.sizes[axis];
            rest /= copy.padded.sizes[axis];
            from_at += offset_along(&copy.from, axis, index);
            to_at += offset_along(&copy.to, axis, index);
            is_padding = is_padding || index >= copy.sizes[axis];
        }
        if (!is_padding && !from) continue;
        if (is_padding || copy.from.type == copy.to.type) {
            move_element(copy.element_bytes, is_padding ? 0 : from, from_at, to, to_at);
        } else {
            convert_element(&copy, from, from_at, to, to_at);
        }
    }
}
