// The channel kernels. A program has those that its defines ask for.

INLINE __global struct Coefficients *stored_coefficients(const struct Launch *launch,
                                                         const struct Data *data) {
    return (__global struct Coefficients *)(data->scratch + launch->coefficients);
}

// From the given statistics, or from where `merge_sums` left them.
BULKY struct Coefficients coefficients_of(const struct Launch *launch, const struct Data *data,
                                          long channel) {
    if (BACKWARD && !data->result) return no_coefficients();
    if (OPTION(frozen)) return frozen_coefficients(launch, data, channel);
    if (!OPTION(has_groups)) return stored_coefficients(launch, data)[channel];
    const long group = place_of(launch, data, channel);
    if (group < 0) return no_coefficients();
    return with_parameters(launch, data, parameters_of(launch, channel, group),
                           stored_coefficients(launch, data)[group]);
}

// A program that writes a workspace has packs of eight, so each work-item owns whole bytes of it.
INLINE void apply_pack(const struct Launch *launch, const struct Data *data,
                       const struct Coefficients *coefficients, struct Pack *pack) {
    if (BACKWARD) {
        pass_through_activation(launch, data, coefficients, pack);
        scale_gradient(launch, data, pack);
        apply_backward(launch, data, coefficients, pack);
        return;
    }
    const uint passed = apply_forward(launch, data, coefficients, pack);
    if (LANES == 8 && OPTION(has_workspace) && data->workspace)
        data->workspace[pack->at.workspace >> 3] = (uchar)passed;
}

BULKY void apply_item(const struct Launch *launch, const struct Data *data, const struct Walk *walk,
                      const struct Coefficients *coefficients) {
    struct Pack packs[LOADS];
#pragma unroll 1
    for (int stop = walk->item.row; stop < walk->item.stops; stop += LOADS * launch->tiling.rows) {
        load_batch(launch, data, walk, stop, LOADS, true, packs);
        UNROLL for (int k = 0; k < LOADS; ++k) {
            if (packs[k].lanes > 0) apply_pack(launch, data, coefficients, packs + k);
        }
    }
    if (walk->ragged_lanes > 0) {
        load_ragged(launch, data, walk, true, packs);
        apply_pack(launch, data, coefficients, packs);
    }
}

// Gives the first row the sums of the work-group's part.
INLINE void sum_group(const struct Launch *launch, const struct Data *data, const struct Walk *walk,
                      int loads, struct Sums *sums, __local union Cell *cells) {
    sum_item(launch, data, walk, loads, sums, cells + get_local_id(0));
    merge_column(sums, CHANNELS, walk->item.row, launch->tiling.rows, walk->item.row_stride, cells);
}

INLINE bool leads_column(const struct Launch *launch, const struct Item *item) {
    return item->row == 0 && item->unit < launch->tiling.units;
}

#if SUMS
__kernel void sum_parts(ARGUMENTS) {
    TAKE_ARGUMENTS;
    __local union Cell cells[CHANNELS * GROUP];
    const struct Walk walk = start_walk(launch, &data, get_group_id(0));
    struct Sums sums[CHANNELS];
    sum_group(launch, &data, &walk, LOADS, sums, cells);
    if (leads_column(launch, &walk.item))
        store_partial_sums(launch, &data, walk.item.part, walk.item.unit * CHANNELS, sums,
                           CHANNELS);
}

__kernel void merge_sums(ARGUMENTS) {
    TAKE_ARGUMENTS;
    __local union Cell cells[GROUP];
    const struct Item item = place_item(&launch->tiling, get_group_id(0));
    const struct Sums sums = merge_parts(launch, &data, merge_of_channel, &item, cells);
    if (!leads_column(launch, &item)) return;
    if (FORM == form_parameter_sums) {
        finish_parameter(launch, &data, item.unit, sums);
    } else {
        stored_coefficients(launch, &data)[item.unit] =
            finish_channel(launch, &data, item.unit, sums);
    }
}
#endif

#if MERGES_GROUPS
__kernel void merge_groups(ARGUMENTS) {
    TAKE_ARGUMENTS;
    __local union Cell cells[GROUP];
    const struct Item item = place_item(&launch->tiling, get_group_id(0));
    const struct Sums sums = merge_parts(launch, &data, merge_of_group, &item, cells);
    if (leads_column(launch, &item))
        stored_coefficients(launch, &data)[item.unit] = finish_sums(launch, &data, item.unit, sums);
}

// The sums over the samples: the parameters' gradients, or the running statistics.
__kernel void merge_samples(ARGUMENTS) {
    TAKE_ARGUMENTS;
    const struct Item item = place_item(&launch->tiling, get_group_id(0));
#if BACKWARD
    __local union Cell cells[GROUP];
    const struct Sums sums = merge_parts(launch, &data, merge_of_parameter, &item, cells);
    if (leads_column(launch, &item)) write_parameter_gradients(&data, item.unit, sums);
#else
    if (!leads_column(launch, &item)) return;
    const long samples = launch->channels / launch->sample_channels;
    const __global real *statistics = group_statistics(launch, &data) + 2 * item.unit;
    const long stride = 2 * launch->tiling.units;
    long counted = 0;
    for (long sample = 0; sample < samples; ++sample)
        counted += statistics[sample * stride + 1] < 0 ? 0 : 1;
    real averages[2] = {0, 0};
    real lost[2] = {0, 0};
    for (long sample = 0; sample < samples; ++sample) {
        if (statistics[sample * stride + 1] < 0) continue;
        UNROLL for (int i = 0; i < 2; ++i) {
            add_compensated(averages + i, lost + i,
                            statistics[sample * stride + i] / (real)counted);
        }
    }
    if (counted > 0) update_running_statistics(launch, &data, item.unit, averages[0], averages[1]);
#endif
}
#endif

#if APPLIES
// The first work-groups take the data that was summed last.
__kernel void apply(ARGUMENTS) {
    TAKE_ARGUMENTS;
    const struct Walk walk = start_walk(launch, &data, get_num_groups(0) - 1 - get_group_id(0));
    if (walk.item.unit >= launch->tiling.units) return;
    struct Coefficients coefficients[CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        coefficients[c] = coefficients_of(launch, &data, channel_of(launch, &walk.item, c));
    }
    apply_item(launch, &data, &walk, coefficients);
}
#endif

#if OWNS
// One more walk over the channels, which finds the scales of their results. Every work-item of the
// group must call this. `column` is the cell of its first row.
INLINE void find_scales(const struct Launch *launch, const struct Data *data,
                        const struct Walk *walk, __local union Cell *column,
                        struct Coefficients *coefficients) {
    const struct Item *item = &walk->item;
    const int stops = OPTION(quantizes) ? item->stops : 0;
    real largest[CHANNELS] = {0};
#pragma unroll 1
    for (int stop = item->row; stop < stops; stop += launch->tiling.rows) {
        struct Pack pack;
        load_batch(launch, data, walk, stop, 1, true, &pack);
        measure_forward(launch, data, coefficients, &pack, largest);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        column[c * GROUP + item->row * item->row_stride].sums.first = largest[c];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (stops == 0) return;
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        for (int row = 0; row < launch->tiling.rows; ++row)
            largest[c] =
                larger_of(largest[c], column[c * GROUP + row * item->row_stride].sums.first);
        const long place = place_of(launch, data, channel_of(launch, item, c));
        set_scale(launch, data, place, largest[c], item->row == 0 && place >= 0, coefficients + c);
    }
}

// Each work-group takes its channels through all three phases.
__kernel void own_channels(ARGUMENTS) {
    TAKE_ARGUMENTS;
    __local union Cell cells[CHANNELS * GROUP];
    const struct Walk walk = start_walk(launch, &data, get_group_id(0));
    const struct Item *item = &walk.item;
    struct Sums sums[CHANNELS];
    // What applying will need takes the registers of some loads.
    sum_group(launch, &data, &walk, LOADS * CHANNELS > 16 ? LOADS / 2 : LOADS, sums, cells);

    // Through local memory the rows share the finishing, and its code is there only once.
    __local union Cell *column = cells + get_local_id(0) - item->row * item->row_stride;
    if (item->row == 0) {
        UNROLL for (int c = 0; c < CHANNELS; ++c) column[c * GROUP].sums = sums[c];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
    for (int c = item->row; c < CHANNELS && item->stops > 0; c += launch->tiling.rows) {
        __local union Cell *cell = column + c * GROUP;
        const long channel = channel_of(launch, item, c);
        if (FORM == form_parameter_sums) {
            finish_parameter(launch, &data, channel, cell->sums);
        } else {
            cell->coefficients = finish_channel(launch, &data, channel, cell->sums);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const bool applies = APPLIES && OPTION(result) != type_none && item->stops > 0;
    if (!applies && !may_quantize(launch)) return;
    struct Coefficients coefficients[CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
        coefficients[c] = applies ? column[c * GROUP].coefficients : no_coefficients();
    }
    if (may_quantize(launch)) find_scales(launch, &data, &walk, column, coefficients);
    if (applies) apply_item(launch, &data, &walk, coefficients);
}
#endif

#if BY_BYTES
// The number of the channel or position that has this bit of the workspace, unless it is padding.
INLINE long number_at(__constant struct NumberedAxes *axes, long bit) {
    long number = 0;
    for (int i = axes->rank - 1; i >= 0; --i) {
        const struct Axis axis = axes->axes[i].workspace;
        const long size = axes->axes[i].size;
        long index = size > axis.block ? bit / axis.stride % ((size - 1) / axis.block + 1) : 0;
        if (axis.block > 1) index = index * axis.block + bit / axis.inner_stride % axis.block;
        number = number * size + min(index, size - 1);
    }
    return number;
}

// The forward pass with a workspace, where no pack has eight lanes: each work-item takes one byte
// of it.
__kernel void apply_by_bytes(ARGUMENTS) {
    TAKE_ARGUMENTS;
    const long first = 8 * (long)get_global_id(0);
    if (first >= launch->workspace_bits) return;
    uint passed = 0;
#pragma unroll 1
    for (int i = 0; i < 8; ++i) {
        const long channel = number_at(&data.layouts->channels, first + i);
        struct FarOffsets found = {launch->src.start, 0, launch->result.start, 0, 0};
        move_to(&found, &data.layouts->channels, channel);
        const long position = number_at(&data.layouts->positions, first + i);
        move_to(&found, &data.layouts->positions, position);
        if (found.workspace != first + i) continue;
        const struct Offsets at = {found.src, 0, found.result, 0, found.vectors, position};
        const struct Coefficients coefficients = coefficients_of(launch, &data, channel);
        struct Pack pack;
        load_pack(launch, &data, at, channel, 1, true, &pack);
        passed |= apply_forward(launch, &data, &coefficients, &pack) << i;
    }
    if (data.workspace) data.workspace[(launch->workspace.start + first) >> 3] = (uchar)passed;
}
#endif
