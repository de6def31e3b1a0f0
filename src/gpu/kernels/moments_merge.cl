// Merges the moments of several shards, in their order, with one work-item for each channel.

__kernel void merge_shards(long shards, long channels, __global long *parts, long first_part,
                           __global long *whole, long first_whole) {
    const long channel = get_global_id(0);
    if (channel >= channels) return;
    long count = 0;
    struct Sums total = no_sums();
    struct Lost lost = {0, 0};
    for (long shard = 0; shard < shards; ++shard) {
        const struct Summary part = {parts + first_part + 3 * shard * channels + channel, channels};
        const long size = read_count(part);
        const struct Statistics s = read_statistics(part);
        const struct Sums sums = {s.excess * size, fma(s.excess, s.excess, s.variance) * size,
                                  s.center, (real)size, s.exponent};
        merge(&total, &lost, sums);
        count += size;
    }
    const struct Summary merged = {whole + first_whole + channel, channels};
    write_statistics(merged, count, average(total, 1 / (real)max(count, 1L)));
}
