// Gives a backward pass its inverse deviations. Those whose variance left the range of its type
// come from src. That is rare, so it goes element by element.

INLINE void add_element(const struct Launch *launch, const struct Data *data, long channel,
                        long position, struct Sums *sums, struct Lost *lost) {
    struct Pack pack;
    pack.channel = channel;
    pack.at.number = position;
    pack.lanes = 1;
    find_valid_lanes(launch, data, &pack);
    if (has_mask(launch) && pack.valid == 0) return;
    struct FarOffsets at = {find_channel(launch, data, channel).src, 0, 0, 0, 0};
    move_to(&at, &data->layouts->positions, position);
    const real value = load_element(OPTION(src), data->src, at.src);
    const int exponent = max(exponent_of(value), sums->count > 0 ? sums->exponent : -126);
    const real x = value * two_to(-exponent);
    const bool about_zero = OPTION(about_zero);
    const struct Sums own = {0, about_zero ? x * x : 0, about_zero ? 0 : x, 1, exponent};
    merge(sums, lost, own);
}

__kernel void find_inverse_sd(ARGUMENTS) {
    TAKE_ARGUMENTS;
    __local union Cell cells[GROUP];
    const struct Item item = place_item(&launch->tiling, get_group_id(0));
    const long first_channel = item.unit * launch->group_size;
    const long place = item.stops > 0 ? place_of(launch, &data, first_channel) : -1;
    const real stored = place < 0 ? 1 : read_value(data.variance, place, 0);
    const bool is_lost =
        stored == INFINITY || (stored >= 0 && stored + SCALAR(epsilon) < SCALAR(smallest_variance));

    struct Sums sums = no_sums();
    struct Lost lost = {0, 0};
    const long elements = is_lost ? launch->group_size * launch->count : 0;
    for (long i = item.row; i < elements; i += launch->tiling.rows) {
        add_element(launch, &data, first_channel + i / launch->count, i % launch->count, &sums,
                    &lost);
    }
    merge_column(&sums, 1, item.row, launch->tiling.rows, item.row_stride, cells);
    if (item.row > 0 || place < 0) return;

    real r = inverse_sd(stored, SCALAR(epsilon), false);
    if (is_lost && OPTION(summary_use) != summary_unused) {
        // A shard has too little of the data, and zeros would pass for a gradient.
        const bool has_spread =
            sums.second > 0 || (sums.count > 0 && sums.center * two_to(sums.exponent) !=
                                                      read_value(data.mean, place, 0));
        if (stored == INFINITY || (stored + SCALAR(epsilon) < 0x1p-126F && has_spread)) r = NAN;
    } else if (is_lost) {
        struct Statistics s = average(sums, 1 / fmax(sums.count, (real)1));
        int exponent;
        r = unscale(&s, SCALAR(epsilon), &exponent);
        r *= two_to(-exponent);
    }
    write_value(data.inv_std, place, r);
}
