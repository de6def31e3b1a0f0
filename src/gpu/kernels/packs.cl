// How a kernel reads a pack of the data, with whatever is added to it or masks it.

// A pack's place in each tensor, from where the work-group's data starts.
struct Offsets {
    OFFSET src;
    OFFSET diff_dst;
    OFFSET result;
    OFFSET workspace;
    long position;  // In the vectors that follow the positions.
    long number;    // That of the position.
};

struct Pack {
    struct Offsets at;
    long channel;  // That of the first lane.
    int lanes;     // Those that hold elements.
    uint valid;    // If there is a mask: a bit for each lane that it leaves in.
    real src[LANES];
    real other[LANES];  // src_1, or the gradient that the activation lets through.
};

// Whether a backward pass computes its activation's input from src.
INLINE bool recomputes(const struct Launch *launch) {
    return BACKWARD && OPTION(activation) != step_none && !OPTION(has_workspace);
}

INLINE bool has_side(const struct Launch *launch, int side) {
    return OPTION(sides[side]) != type_none;
}

INLINE int access_to(const struct Launch *launch, int side) {
    return OPTION(side_access) >> 2 * side & 3;
}

RARE long find_in_side(__constant struct Side *side, int access, long channel, long position) {
    if (access == access_any)
        return side->start + any_offset(&side->channels, channel) +
               any_offset(&side->positions, position);
    return side->start + regular_offset(&side->channels, channel) +
           regular_offset(&side->positions, position);
}

// Loads the lanes of a pack from a side, or stores them there. Those that are no elements load 0.
RARE void move_side(__constant struct Side *side, int access, int type, __global uchar *tensor,
                    long channel, long channels, long position, int lanes, bool stores,
                    real *values) {
#ifdef OPTIONS
    if (access == access_packed) {
        const long at = find_in_side(side, access, channel, position);
        if (stores) store_lanes(type, LANES, lanes, values, tensor, at);
        if (!stores) load_lanes(type, LANES, lanes, tensor, at, values);
        return;
    }
#endif
    UNROLL for (int i = 0; i < LANES; ++i) {
        if (!stores) values[i] = 0;
        if (i >= lanes || channel + i % CHANNELS >= channels) continue;
        const long at =
            find_in_side(side, access, channel + i % CHANNELS, position + i % lanes_per_channel);
        if (stores) store_element(type, values[i], tensor, at);
        if (!stores) values[i] = load_element(type, tensor, at);
    }
}

INLINE void reach_side(const struct Launch *launch, const struct Data *data, int side,
                       const struct Pack *pack, bool stores, real *values) {
    move_side(data->layouts->sides + side, access_to(launch, side), OPTION(sides[side]),
              data->sides[side], pack->channel, launch->channels, pack->at.number, pack->lanes,
              stores, values);
}

INLINE void add_side(const struct Launch *launch, const struct Data *data, int side,
                     const struct Pack *pack, real *values) {
    if (!has_side(launch, side)) return;
    real terms[LANES];
    reach_side(launch, data, side, pack, false, terms);
    UNROLL for (int i = 0; i < LANES; ++i) values[i] += terms[i];
}

INLINE void round_lanes(int type, real *values) {
    if (type == type_none) return;
    UNROLL for (int i = 0; i < LANES; ++i) values[i] = rounded_to(type, values[i]);
}

// Only a program whose parameters follow the channels can have a mask.
INLINE bool has_mask(const struct Launch *launch) {
    return FORM == form_by_channel && has_side(launch, side_mask);
}

INLINE void zero_masked(const struct Launch *launch, const struct Pack *pack, real *values) {
    if (!has_mask(launch)) return;
    UNROLL for (int i = 0; i < LANES; ++i) values[i] = (pack->valid >> i & 1) != 0 ? values[i] : 0;
}

INLINE void find_valid_lanes(const struct Launch *launch, const struct Data *data,
                             struct Pack *pack) {
    pack->valid = 0;
    if (!has_mask(launch)) return;
    real values[LANES];
    reach_side(launch, data, side_mask, pack, false, values);
    UNROLL for (int i = 0; i < LANES; ++i) pack->valid |= (values[i] != 0 ? 1U : 0U) << i;
}

BULKY void load_pack(const struct Launch *launch, const struct Data *data, struct Offsets at,
                     long channel, int lanes, bool applies, struct Pack *pack) {
    pack->at = at;
    pack->channel = channel;
    pack->lanes = lanes;
    const bool needs_src = !(BACKWARD && applies && OPTION(frozen)) || recomputes(launch);
    load_lanes(OPTION(src), LANES, needs_src ? lanes : 0, data->src, at.src, pack->src);
    find_valid_lanes(launch, data, pack);
    zero_masked(launch, pack, pack->src);
    if (!BACKWARD) {
        add_side(launch, data, side_addend, pack, pack->src);
        add_side(launch, data, side_bias, pack, pack->src);
        round_lanes(OPTION(sum_rounding), pack->src);
        load_lanes(OPTION(result), LANES, applies && OPTION(has_extra) ? lanes : 0, data->extra,
                   at.result, pack->other);
        return;
    }
    load_lanes(OPTION(diff_dst), LANES, lanes, data->diff_dst, at.diff_dst, pack->other);
    zero_masked(launch, pack, pack->other);
    if (!OPTION(has_workspace) || lanes == 0) return;
    const uint passed = data->workspace[at.workspace >> 3] >> (at.workspace & 7);
    UNROLL for (int i = 0; i < LANES; ++i) {
        if ((passed >> i & 1) == 0)
            pack->other[i] = blocked_gradient(OPTION(activation), pack->other[i], SCALAR(alpha));
    }
}
