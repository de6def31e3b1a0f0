// What every normalization kernel is given, and how it reads its vectors.
//
// A pack has LANES elements of CHANNELS channels: one, or one for each lane. A work-item loads a
// batch of LOADS packs before it uses any. A work-group has at most GROUP work-items.

// KNOWN() is for conditions that skip a barrier, which must not depend on an argument.
#ifdef OPTIONS
INLINE struct Options constant_options(void) {
    const struct Options options = {OPTIONS};
    return options;
}
#define OPTION(name) constant_options().name
#define KNOWN(condition) (condition)
#else
#define OPTION(name) launch->options.name
#define KNOWN(condition) false
#endif

#define SCALAR(name) real_from_bits(launch->name)

enum { lanes_per_channel = LANES / CHANNELS };

// An optional vector, which need only be aligned to its elements.
struct Vector {
    __global uchar *buffer;
    long start;
    int type;
};

struct Data {
    const __global uchar *src;
    const __global uchar *diff_dst;
    __global uchar *result;  // dst, or diff_src.
    __global uchar *extra;   // src_1, laid out like dst; or diff_src_1, laid out like diff_dst.
    __global uchar *workspace;
    __global uchar *scratch;
    __constant struct Layouts *layouts;
    const struct Chain *chain;
    struct Vector mean;
    struct Vector variance;
    struct Vector inv_std;
    struct Vector scale;
    struct Vector shift;
    struct Vector diff_scale;
    struct Vector diff_shift;
    struct Vector running_mean;
    struct Vector running_variance;
    struct Vector summary;
    struct Vector quantized_by;
};

#define ARGUMENTS                                                                                \
    struct Launch given, const __global uchar *src, const __global uchar *diff_dst,              \
        __global uchar *result, __global uchar *extra, __global uchar *workspace,                \
        __global uchar *scratch, __constant struct Layouts *layouts, __global uchar *mean,       \
        __global uchar *variance, __global uchar *inv_std, __global uchar *scale,                \
        __global uchar *shift, __global uchar *diff_scale, __global uchar *diff_shift,           \
        __global uchar *running_mean, __global uchar *running_variance, __global uchar *summary, \
        __global uchar *quantized_by CHAIN_ARGUMENTS

#define VECTOR(name, type) \
    { name, given.starts.name, type }

// Declares `launch` and `data`.
#define TAKE_ARGUMENTS                                             \
    const struct Launch *launch = &given;                          \
    TAKE_CHAIN;                                                    \
    struct Data data = {src,                                       \
                        diff_dst,                                  \
                        result,                                    \
                        extra,                                     \
                        workspace,                                 \
                        scratch,                                   \
                        layouts,                                   \
                        &chain,                                    \
                        VECTOR(mean, OPTION(mean)),                \
                        VECTOR(variance, OPTION(variance)),        \
                        VECTOR(inv_std, OPTION(inv_std)),          \
                        VECTOR(scale, OPTION(scale)),              \
                        VECTOR(shift, OPTION(shift)),              \
                        VECTOR(diff_scale, OPTION(gradients)),     \
                        VECTOR(diff_shift, OPTION(gradients)),     \
                        VECTOR(running_mean, OPTION(running)),     \
                        VECTOR(running_variance, OPTION(running)), \
                        VECTOR(summary, type_f64),                 \
                        VECTOR(quantized_by, type_f32)}

INLINE real read_value(struct Vector vector, long at, real otherwise) {
    // Only an empty tensor lets an input be left out, and that never gets a specialized program.
    if (vector.type == type_none || (!KNOWN(true) && !vector.buffer)) return otherwise;
    return load_element(vector.type, vector.buffer + vector.start, at);
}

INLINE void write_value(struct Vector vector, long at, real value) {
    if (vector.type != type_none && vector.buffer)
        store_element(vector.type, value, vector.buffer + vector.start, at);
}

// Gives each lane of a pack the value of its position.
INLINE void read_by_position(const struct Launch *launch, struct Vector vector, long position,
                             real otherwise, real *values) {
    if (lanes_per_channel > 1 && vector.type != type_none && launch->vectors_are_aligned) {
        load_lanes(vector.type, LANES, LANES, vector.buffer + vector.start, position, values);
        return;
    }
    UNROLL for (int i = 0; i < LANES; ++i) {
        values[i] = read_value(vector, position + i % lanes_per_channel, otherwise);
    }
}

INLINE real with_one(const struct Launch *launch, real scale) {
    return OPTION(adds_one) ? 1 + scale : scale;
}

INLINE void read_scale(const struct Launch *launch, const struct Data *data, long position,
                       real *scale) {
    read_by_position(launch, data->scale, position, 1, scale);
    UNROLL for (int i = 0; i < LANES; ++i) scale[i] = with_one(launch, scale[i]);
}
