// Kernels for short rows of many channels: nhwc, nc, and small planes of any layout. Each element
// of a row is a column, with a lane and values of its own. Several columns may share a channel.
#pragma once

#include "cpu/kernels/apply_steps.hpp"
#include "cpu/kernels/positions.hpp"
#include "cpu/kernels/reduce_steps.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

struct Columns {
    // Goes across a band of rows at a time. Walking down one column instead would touch a new page
    // with each load.
    template <class Summand>
    BNORM_KERNEL static void sum(const Job &job, const Tile &whole, const Sums &sums) {
        using Real = typename Summand::Real;
        const Summand summand(job);
        const Tile tile = whole;
        const dim_t columns = tile.groups * tile.positions * tile.width;
        const dim_t packs = divide_up(columns, lanes);

        Pack<Real> centers[max_packs<Real>];
        if (Summand::has_center) spread<Summand::Tensor::order>(tile, sums.center, centers);
        LaneSums<Real> recent[max_packs<Real>];
        for (dim_t pack = 0; pack < packs; ++pack) recent[pack] = LaneSums<Real>::zero();
        Totals totals(tile, sums);

        const dim_t rows_ahead = larger(band, 4 * prefetch_distance / columns);
        for (dim_t row = 0; row < tile.outer; row += band) {
            const dim_t rows = smaller(tile.outer - row, band);
            const Offsets start = tile.start + tile.outer_stride * row;
            const OnePosition<Real> first = position_of<Real>(job, tile, row);
            Lookahead lookahead{start + tile.outer_stride * rows_ahead, tile.outer_stride, packs};
            for_each_pack(columns, [&](dim_t column, auto count) {
                lookahead.prefetch_band(summand);
                const Pack<Real> center =
                    Summand::has_center ? centers[column / lanes] : zeros<Real>();
                Offsets at = start + contiguous(column);
                OnePosition<Real> position = first;
                recent[column / lanes].add(sum_band<Real>(rows, count, [&] {
                    Term<Real> term = summand(at, count, center, position);
                    at = at + tile.outer_stride;
                    ++position.index;
                    return term;
                }));
            });
            if ((row + band) % (band * bands_per_flush) != 0 && row + band < tile.outer) continue;
            for (dim_t pack = 0; pack < packs; ++pack) {
                recent[pack].template flush<Summand::Tensor::order>(totals.first + pack * lanes,
                                                                    totals.second + pack * lanes);
            }
        }
        if (tile.positions == 1) return;
        add_by_channel(tile, totals.first, sums.first);
        add_by_channel(tile, totals.second, sums.second);
    }

    template <class Step>
    BNORM_KERNEL static void apply(const Job &job, const Tile &whole, const Coefficients &c) {
        using Real = typename Step::Real;
        const Step step(job);
        const Tile tile = whole;
        const dim_t columns = tile.groups * tile.positions * tile.width;

        Pack<Real> origin[max_packs<Real>];
        Pack<Real> gain[max_packs<Real>];
        Pack<Real> offset[max_packs<Real>];
        Pack<Real> slope[max_packs<Real>];
        spread<Step::Tensor::order>(tile, c.origin, origin);
        spread<Step::Tensor::order>(tile, c.gain, gain);
        spread<Step::Tensor::order>(tile, c.offset, offset);
        if (Step::has_slope) spread<Step::Tensor::order>(tile, c.slope, slope);

        const Offsets ahead = tile.outer_stride * divide_up(prefetch_distance, columns);
        for (dim_t row = 0; row < tile.outer; ++row) {
            const Offsets start = tile.start + tile.outer_stride * row;
            const OnePosition<Real> position = position_of<Real>(job, tile, row);
            for_each_pack(columns, [&](dim_t column, auto count) {
                const dim_t k = column / lanes;
                step.prefetch(start + ahead + contiguous(column));
                step(start + contiguous(column), count,
                     {origin[k], gain[k], offset[k], Step::has_slope ? slope[k] : zeros<Real>()},
                     position);
            });
        }
    }

    static bool can_stream(const Job &job, const Tile &tile) {
        return starts_on_vectors(job.result, tile.start.result, tile.outer_stride.result);
    }

private:
    // The extra pack keeps arrays of this length out of each other's cache sets.
    template <class Real>
    static constexpr dim_t max_packs = max_block<Real> / lanes + 1;

    // Where positions have values of their own, a row is one position.
    template <class Real>
    static OnePosition<Real> position_of(const Job &job, const Tile &tile, dim_t row) {
        return {as<Real>(job.factor), as<Real>(job.term), tile.first_position + row};
    }

    // The f64 sums of each column. Where every column is a channel, they are the channels' own.
    struct Totals {
        Totals(const Tile &tile, const Sums &sums) : first(sums.first), second(sums.second) {
            if (tile.positions == 1) return;
            first = storage[0];
            second = storage[1];
            const dim_t columns = round_up(tile.groups * tile.positions * tile.width, lanes);
            for (dim_t i = 0; i < columns; ++i) first[i] = second[i] = 0;
        }

        double *first;
        double *second;
        alignas(64) double storage[2][max_shared_columns];
    };

    // A band is read across its rows, which hardware prefetchers cannot follow. This fetches a
    // later band meanwhile, in the order of memory.
    struct Lookahead {
        Offsets row;
        Offsets row_stride;
        dim_t packs_in_row;
        dim_t pack = 0;

        template <class Summand>
        void prefetch_band(const Summand &summand) {
            unrolled<band>([&](int k) { summand.prefetch(row + contiguous((pack + k) * lanes)); });
            for (pack += band; pack >= packs_in_row; pack -= packs_in_row) row = row + row_stride;
        }
    };

    // Gives each column the value of its channel, and zero to the lanes past the last.
    template <Order order, class Real>
    [[gnu::noinline]] static void spread(const Tile &tile, Array array, Pack<Real> *by_column) {
        const Real *by_channel = as<Real>(array);
        const dim_t run = tile.positions * tile.width;
        Real values[max_shared_columns + lanes];
        if (tile.positions > 1) {
            // Each copy is of whole packs, and the next one overwrites the excess.
            for (dim_t group = 0; group < tile.groups; ++group) {
                const Real *from = by_channel + group * tile.width;
                if (tile.width == 1) {
                    for (dim_t i = 0; i < run; i += lanes) {
                        Native<Real>::store(broadcast(*from), values + group * run + i, Whole());
                    }
                    continue;
                }
                for (Real *to = values + group * run; to < values + (group + 1) * run;
                     to += tile.width) {
                    for (dim_t i = 0; i < tile.width; i += lanes) {
                        Native<Real>::store(Native<Real>::load(from + i, Whole()), to + i, Whole());
                    }
                }
            }
        }
        const Real *source = tile.positions > 1 ? values : by_channel;
        for_each_pack(tile.groups * run, [&](dim_t column, auto count) {
            by_column[column / lanes] = arrange<order>(Native<Real>::load(source + column, count));
        });
    }

    // NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): it cannot count the zeroed columns.
    [[gnu::noinline]] static void add_by_channel(const Tile &tile,
                                                 const double *__restrict by_column,
                                                 double *__restrict by_channel) {
        for (dim_t group = 0; group < tile.groups; ++group, by_channel += tile.width) {
            if (tile.width == 1) {
                *by_channel += total_of(by_column + group * tile.positions, tile.positions);
                continue;
            }
            for (dim_t position = 0; position < tile.positions;
                 ++position, by_column += tile.width) {
                for (dim_t c = 0; c < tile.width; ++c) by_channel[c] += by_column[c];
            }
        }
    }

    static double total_of(const double *values, dim_t count) {
        double partial[4] = {};
        dim_t i = 0;
        for (; i + 4 <= count; i += 4) unrolled<4>([&](int k) { partial[k] += values[i + k]; });
        double total = (partial[0] + partial[2]) + (partial[1] + partial[3]);
        for (; i < count; ++i) total += values[i];
        return total;
    }
    // NOLINTEND(clang-analyzer-core.uninitialized.Assign)
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
