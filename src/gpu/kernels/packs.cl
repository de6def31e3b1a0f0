// How a kernel reads a pack of the data, and takes it through the steps `before`.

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

INLINE bool has_list(const struct Launch *launch, int list) {
    return (OPTION(lists) >> list & 1) != 0;
}

// The lanes of a flat row do not know their channels, and only meet operands of a single value.
INLINE void run_steps(const struct Launch *launch, const struct Data *data, int list,
                      const struct Pack *pack, real *values) {
    if (!has_list(launch, list)) return;
    const struct Elements at = {VIEW == view_flat ? 0 : pack->channel, pack->at.number,
                                VIEW == view_flat ? LANES : launch->channels, pack->lanes};
    // A call must not take the pack's address, or that would leave the registers.
    real own[LANES];
    UNROLL for (int i = 0; i < LANES; ++i) own[i] = values[i];
    run_list(data->chain, list, at, own);
    UNROLL for (int i = 0; i < LANES; ++i) values[i] = own[i];
}

// Only a program whose parameters follow the channels can have a mask.
INLINE bool has_mask(const struct Launch *launch) {
    return FORM == form_by_channel && has_list(launch, list_mask);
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
    UNROLL for (int i = 0; i < LANES; ++i) values[i] = 1;
    run_steps(launch, data, list_mask, pack, values);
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
        run_steps(launch, data, list_before, pack, pack->src);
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
