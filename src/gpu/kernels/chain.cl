// The steps that kernels do not absorb, and how they reach their operands.
//
// A program without CHAIN has none. With UNROLLED_STEPS it knows their kinds, their types and how
// their operands lie. Otherwise it reads everything from the table.

// The elements of a pack. Lanes from `count` on are none, and nor are those past the channels.
struct Elements {
    long channel;  // These two are the numbers of the first lane.
    long position;
    long channels;
    int count;
};

#ifdef CHAIN

struct Chain {
    __constant struct ChainStep *steps;  // The last has no kind.
    __global uchar *operands[max_step_operands];
};

#define EACH_OPERAND(f) \
    f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14)
#define OPERAND_ARGUMENT(i) , __global uchar *operand##i
#define OPERAND(i) operand##i + operand_starts.bytes[i],
#define CHAIN_ARGUMENTS                   \
    , __constant struct ChainStep *steps, \
        struct OperandStarts operand_starts EACH_OPERAND(OPERAND_ARGUMENT)
#define TAKE_CHAIN const struct Chain chain = {steps, {EACH_OPERAND(OPERAND)}}

INLINE long regular_offset(__constant struct OperandAxes *axes, long number) {
    return (int)number * axes->axes[0].stride + quotient(number, axes->inner_size) * axes->carry;
}

SLOW long any_offset(__constant struct OperandAxes *axes, long number) {
    long offset = 0;
    for (int i = 0; i < axes->rank; ++i) {
        offset += offset_along(axes->axes[i], number % axes->sizes[i]);
        number /= axes->sizes[i];
    }
    return offset;
}

INLINE real load_operand(int type, const __global uchar *tensor, long at) {
    return type == type_s32 ? (real)((const __global int *)tensor)[at]
                            : load_element(type, tensor, at);
}

// Loads the lanes of a pack from an operand, or stores them there. Those that are no elements load
// 0.
INLINE void move_lanes(__constant struct ChainStep *step, int type, int access,
                       __global uchar *tensor, struct Elements at, bool stores, real *values) {
    const long first = access == access_any ? 0
                                            : regular_offset(&step->channels, at.channel) +
                                                  regular_offset(&step->positions, at.position);
    if (access == access_by_channel) {
        const real value = load_operand(type, tensor, regular_offset(&step->channels, at.channel));
        UNROLL for (int i = 0; i < LANES; ++i) values[i] = value;
        return;
    }
    if (access == access_packed) {
        if (stores) store_lanes(type, LANES, at.count, values, tensor, first);
        if (!stores) load_lanes(type, LANES, at.count, tensor, first, values);
        return;
    }
    const long stride =
        CHANNELS > 1 ? step->channels.axes[0].stride : step->positions.axes[0].stride;
    UNROLL for (int i = 0; i < LANES; ++i) {
        const long channel = at.channel + i % CHANNELS;
        if (!stores) values[i] = 0;
        if (i >= at.count || (access == access_any && channel >= at.channels)) continue;
        const long offset =
            access == access_strided
                ? first + i * stride
                : any_offset(&step->channels, channel) +
                      any_offset(&step->positions, at.position + i % (LANES / CHANNELS));
        if (stores) store_element(type, values[i], tensor, offset);
        if (!stores) values[i] = load_operand(type, tensor, offset);
    }
}

INLINE void take_step(__constant struct ChainStep *step, int kind, int type, int access,
                      __global uchar *tensor, struct Elements at, real *y, real *held) {
    const real alpha = real_from_bits(step->alpha);
    const real beta = real_from_bits(step->beta);
    if (!BACKWARD && (kind < first_with_operand || kind == step_narrow)) {
        UNROLL for (int i = 0; i < LANES; ++i) {
            y[i] = kind == step_narrow ? rounded_to(type, y[i]) : activate(kind, y[i], alpha, beta);
        }
        return;
    }
    // Only a backward pass has an operand that an execution may leave out.
    if (BACKWARD && !tensor) return;
    const bool stores = !BACKWARD && kind == step_store;
    real operands[LANES];
    UNROLL for (int i = 0; i < LANES; ++i) operands[i] = y[i];
    move_lanes(step, type, access, tensor, at, stores, operands);
    if (stores) return;
    UNROLL for (int i = 0; i < LANES; ++i) {
        const real result = combined(kind, y[i], operands[i], held[i], alpha, beta);
        if (kind == step_hold) held[i] = result;
        if (kind != step_hold) y[i] = result;
    }
}

#ifdef UNROLLED_STEPS

INLINE void run_list(const struct Chain *chain, int wanted, struct Elements at, real *y) {
    real held[LANES] = {0};
#define STEP(index, list, kind, type, access, operand) \
    if (list == wanted)                                \
        take_step(chain->steps + index, kind, type, access, chain->operands[operand], at, y, held);
    UNROLLED_STEPS
}

#else

SLOW void run_list(const struct Chain *chain, int wanted, struct Elements at, real *y) {
    real held[LANES] = {0};
    for (__constant struct ChainStep *step = chain->steps; step->kind != step_none; ++step) {
        if (step->list != wanted) continue;
        take_step(step, step->kind, step->type, access_any, chain->operands[step->operand], at, y,
                  held);
    }
}

#endif

#else

struct Chain {
    int unused;
};
#define CHAIN_ARGUMENTS
#define TAKE_CHAIN const struct Chain chain = {0}

INLINE void run_list(const struct Chain *chain, int wanted, struct Elements at, real *y) {}

#endif
