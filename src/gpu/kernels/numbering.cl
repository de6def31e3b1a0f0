// Finds channels and positions in any layout, by their numbers.

struct FarOffsets {
    long src;
    long diff_dst;
    long result;
    long workspace;
    long vectors;
};

// Adds the offsets of a channel or a position.
SLOW void move_to(struct FarOffsets *at, __constant struct NumberedAxes *axes, long number) {
    at->vectors = 0;
    for (int i = 0; i < axes->rank; ++i) {
        __constant struct NumberedAxis *axis = axes->axes + i;
        const long index = number % axis->size;
        number /= axis->size;
        at->src += offset_along(axis->src, index);
        at->diff_dst += offset_along(axis->diff_dst, index);
        at->result += offset_along(axis->result, index);
        at->workspace += offset_along(axis->workspace, index);
        at->vectors += offset_along(axis->vectors, index);
    }
}

// Its first element in each tensor.
INLINE struct Offsets find_channel(const struct Launch *launch, const struct Data *data,
                                   long channel) {
    struct FarOffsets at = {launch->src.start, launch->diff_dst.start, launch->result.start,
                            launch->workspace.start, 0};
    move_to(&at, &data->layouts->channels, channel);
    const struct Offsets found = {
        (OFFSET)at.src, (OFFSET)at.diff_dst, (OFFSET)at.result, (OFFSET)at.workspace, 0, 0};
    return found;
}

// Where the vectors keep a channel's statistics. It is -1 for padding.
INLINE long place_of(const struct Launch *launch, const struct Data *data, long channel) {
    if (channel >= launch->channels) return -1;
    if (OPTION(has_groups)) return channel / launch->group_size;
    if (!OPTION(channels_are_scattered)) return channel;
    struct FarOffsets at = {0, 0, 0, 0, 0};
    move_to(&at, &data->layouts->channels, channel);
    return at.vectors;
}

// Where they keep its scale and shift, if its statistics are at `place`.
INLINE long parameters_of(const struct Launch *launch, long channel, long place) {
    return OPTION(has_groups) ? channel % launch->sample_channels : place;
}
