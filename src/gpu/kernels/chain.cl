// The steps that follow a first activation, or that start with an operand.
//
// A program without CHAIN has none. With UNROLLED_STEPS it knows their kinds and types, and their
// operands are regular. Otherwise it reads everything from the table, element by element.

INLINE long regular_offset(__constant struct OperandAxes *axes, long number) {
    return (int)number * axes->axes[0].stride + quotient(number, axes->inner_size) * axes->carry;
}

INLINE long any_offset(__constant struct OperandAxes *axes, long number) {
    long offset = 0;
    for (int i = 0; i < axes->rank; ++i) {
        offset += offset_along(axes->axes[i], number % axes->sizes[i]);
        number /= axes->sizes[i];
    }
    return offset;
}

#ifdef CHAIN

struct Chain {
    __constant struct ChainStep *steps;  // The last has no kind.
    const __global uchar *operands[max_step_operands];
};

#define EACH_OPERAND(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11)
#define OPERAND_ARGUMENT(i) , const __global uchar *operand##i
#define OPERAND(i) operand##i + operand_starts.bytes[i],
#define CHAIN_ARGUMENTS                   \
    , __constant struct ChainStep *steps, \
        struct OperandStarts operand_starts EACH_OPERAND(OPERAND_ARGUMENT)
#define TAKE_CHAIN const struct Chain chain = {steps, {EACH_OPERAND(OPERAND)}}

INLINE void take_operand(__constant struct ChainStep *step, int kind, real operand, real *y,
                         real *held) {
    const real result =
        combined(kind, *y, operand, *held, real_from_bits(step->alpha), real_from_bits(step->beta));
    if (kind == step_hold) {
        *held = result;
    } else {
        *y = result;
    }
}

INLINE real load_operand(int type, const __global uchar *tensor, long at) {
    return type == type_s32 ? (real)((const __global int *)tensor)[at]
                            : load_element(type, tensor, at);
}

#ifdef UNROLLED_STEPS

INLINE void take_step(const struct Chain *chain, int index, int kind, int type, int operand,
                      long channel, long position, real *y, real *held) {
    __constant struct ChainStep *step = chain->steps + index;
    const long at =
        regular_offset(&step->channels, channel) + regular_offset(&step->positions, position);
    const long stride =
        CHANNELS > 1 ? step->channels.axes[0].stride : step->positions.axes[0].stride;
    UNROLL for (int i = 0; i < LANES; ++i) {
        if (kind < first_with_operand) {
            y[i] = activate(kind, y[i], real_from_bits(step->alpha), real_from_bits(step->beta));
        } else {
            take_operand(step, kind, load_operand(type, chain->operands[operand], at + i * stride),
                         y + i, held + i);
        }
    }
}

// For a pack, whose first lane has this channel and position.
INLINE void run_unrolled(const struct Chain *chain, long channel, long position, real *y) {
    real held[LANES] = {0};
#define STEP(index, kind, type, operand) \
    take_step(chain, index, kind, type, operand, channel, position, y, held);
    UNROLLED_STEPS
}

#else

static __attribute__((noinline)) real run_chain(const struct Chain *chain, long channel,
                                                long position, real y) {
    real held = 0;
    for (__constant struct ChainStep *step = chain->steps; step->kind != step_none; ++step) {
        if (step->kind < first_with_operand) {
            y = activate(step->kind, y, real_from_bits(step->alpha), real_from_bits(step->beta));
        } else {
            const long at =
                any_offset(&step->channels, channel) + any_offset(&step->positions, position);
            take_operand(step, step->kind,
                         load_operand(step->type, chain->operands[step->operand], at), &y, &held);
        }
    }
    return y;
}

#endif

#else

struct Chain {
    int unused;
};
#define CHAIN_ARGUMENTS
#define TAKE_CHAIN const struct Chain chain = {0}

#endif
