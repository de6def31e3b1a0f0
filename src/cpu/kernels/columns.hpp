// Kernels for short rows of many channels: nhwc, nc, and small planes of any layout. Each element
// of a row is a column, with a lane and values of its own. Several columns may share a channel.
#pragma once

#include "cpu/kernels/appliers.hpp"
#include "cpu/kernels/summands.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

template <Order order, class Real>
BNORM_KERNEL void spread(const Tile &tile, const void *by_channel, void *by_column) {
    const auto *from = static_cast<const Real *>(by_channel);
    auto *values = static_cast<Real *>(by_column);
    const dim_t run_length = tile.positions * tile.width;
    // Each copy is of whole packs, and the next one overwrites the excess.
    for (dim_t run = 0; tile.positions > 1 && run < tile.runs; ++run, from += tile.width) {
        Real *const end = values + (run + 1) * run_length;
        if (tile.width == 1) {
            for (Real *to = end - run_length; to < end; to += lanes)
                Native<Real>::store(broadcast(*from), to, Whole());
            continue;
        }
        for (Real *to = end - run_length; to < end; to += tile.width) {
            for (dim_t i = 0; i < tile.width; i += lanes)
                Native<Real>::store(Native<Real>::load(from + i, Whole()), to + i, Whole());
        }
    }
    if (order == Order::linear) return;
    const Real *linear = tile.positions > 1 ? values : from;
    for_each_pack(tile.runs * run_length, [&](dim_t column, auto count) BNORM_INLINE {
        Native<Real>::store(arrange<order>(Native<Real>::load(linear + column, count)),
                            values + column, Whole());
    });
}

// The offset to prefetch at, which is about `distance` elements ahead in the order of reading. In a
// long row it stays within the row, because the next row would be too far ahead. `rows` are read
// side by side.
inline Offsets ahead_by(dim_t distance, const Tile &tile, dim_t columns, dim_t rows = 1) {
    return columns >= 4 * distance ? contiguous(distance)
                                   : tile.outer_stride * rows * divide_up(distance, columns);
}

// The order in which the apply kernel visits a tile. Each turn of its outer loop takes a few rows.
// If those are far apart, the hardware prefetches each as a stream of its own.
struct Sweep {
    Sweep(const Tile &tile, Reach reach, dim_t columns, dim_t element_bytes)
        : rows(tile.in_streams && reach != Reach::near ? 4 : 8),
          turns(divide_up(tile.outer, rows)),
          spacing(tile.in_streams ? turns : 1),
          segment(tile.in_streams ? 1024 / element_bytes : columns),
          distance(tile.in_streams ? prefetch_distance / 2 : prefetch_distance),
          by_column(tile.in_streams ? reach == Reach::near : columns * element_bytes <= 256) {}

    Range rows_in(dim_t turn, const Tile &tile) const {
        const dim_t first = tile.in_streams ? turn : turn * rows;
        return {first, smaller(first + rows * spacing, tile.outer)};
    }

    dim_t rows;
    dim_t turns;
    dim_t spacing;   // From one row of a turn to the next.
    dim_t segment;   // The columns of one row that go before the next row.
    dim_t distance;  // Of prefetches.
    // Whether a pack's coefficients serve all rows of a turn. That saves instructions, but cache
    // lines come faster several at a time.
    bool by_column;
};

struct Columns {
    // The rows of a band are far apart on every CPU, because their order decides the bits. Only a
    // long summand takes adjacent ones, since it may also write, and so many streams would evict
    // each other.
    template <class Summand>
    BNORM_KERNEL static void sum(const Tile &given, const Sums &given_sums) {
        using Format = typename Summand::Format;
        using Real = typename Summand::Real;
        const Tile tile = given;
        const Sums sums = given_sums;
        const Summand summand(tile);
        const dim_t columns = tile.runs * tile.positions * tile.width;
        const dim_t packs = divide_up(columns, lanes);
        auto *const recent = static_cast<LaneSums<Real> *>(tile.lane_sums);
        for (dim_t pack = 0; pack < packs; ++pack) recent[pack] = LaneSums<Real>::zero();

        const dim_t whole_bands = tile.outer / band;
        const dim_t bands = divide_up(tile.outer, band);
        const Offsets ahead =
            ahead_by(prefetch_distance / 4, tile, columns, Summand::is_short ? 1 : band);
        const bool prefetches = tile.reach != Reach::near;
        for (dim_t index = 0; index < bands; ++index) {
            // The rows that are left over come last, and are adjacent.
            const bool is_whole = index < whole_bands;
            const bool is_apart = is_whole && Summand::is_short;
            const dim_t row = is_apart ? index : index * band;
            const dim_t spacing = is_apart ? whole_bands : 1;
            const Offsets stride = tile.outer_stride * spacing;
            for_each_pack(columns, [&](dim_t column, auto count) BNORM_INLINE {
                const auto center = summand.values(sums.center, [&](Array array) BNORM_INLINE {
                    return of_columns<Format>(array, column, count);
                });
                Offsets at = tile.outer_stride * row + contiguous(column);
                Position<Format, false> position(tile, row);
                recent[whole_packs_in(column)].add(sum_band<Summand>(
                    is_whole ? band : tile.outer - row, count, [&]() BNORM_INLINE {
                        if (prefetches) summand.prefetch(at + ahead);
                        Term<Real> term = summand(at, count, center, position);
                        at = at + stride;
                        position.index += spacing;
                        return term;
                    }));
            });
            if ((index + 1) % bands_per_flush == 0 || index + 1 == bands)
                flush<Format::order>(recent, packs, sums);
        }
    }

    template <class Applier>
    BNORM_KERNEL static void apply(const Tile &given, const CoefficientArrays &given_arrays) {
        using Format = typename Applier::Format;
        using Element = typename Applier::Element;
        const Tile tile = given;
        const CoefficientArrays c = given_arrays;
        const Applier applier(tile);
        const dim_t columns = tile.runs * tile.positions * tile.width;
        const Reach reach =
            reach_of(tile, starts_on_vectors<Element>(tile, tile.outer_stride.result));
        const dim_t whole = whole_packs_in(columns) * lanes;
        const Sweep sweep(tile, reach, whole, sizeof(Element));
        const Offsets ahead = ahead_by(sweep.distance, tile, columns);

        const auto coefficients_at = [&](dim_t column, auto count) BNORM_INLINE {
            const auto of = [&](Array array)
                                BNORM_INLINE { return of_columns<Format>(array, column, count); };
            return applier.values(c, of);
        };
        const auto take = [&](dim_t row, dim_t column, auto count, const auto &coefficients,
                              Reach own) BNORM_INLINE {
            const Offsets at = tile.outer_stride * row + contiguous(column);
            prefetch_for(applier, own, at + ahead, at + ahead);
            applier(at, count, coefficients, Position<Format, false>(tile, row),
                    own == Reach::memory);
        };
        const auto take_column = [&](Range rows, dim_t column, auto count, Reach own) BNORM_INLINE {
            const auto coefficients = coefficients_at(column, count);
            for (dim_t row = rows.begin; row < rows.end; row += sweep.spacing)
                take(row, column, count, coefficients, own);
        };
        const auto take_whole_packs = [&](Range rows, Reach own) BNORM_INLINE {
            if (!Applier::fused && sweep.by_column) {
                for (dim_t column = 0; column < whole; column += lanes)
                    take_column(rows, column, Whole(), own);
                return;
            }
            for (dim_t begin = 0; begin < whole; begin += sweep.segment) {
                const dim_t end = smaller(begin + sweep.segment, whole);
                for (dim_t row = rows.begin; row < rows.end; row += sweep.spacing) {
                    for (dim_t column = begin; column < end; column += lanes)
                        take(row, column, Whole(), coefficients_at(column, Whole()), own);
                }
            }
        };

        for (dim_t turn = 0; turn < sweep.turns; ++turn) {
            const Range rows = sweep.rows_in(turn, tile);
            with_constants(applier, reach,
                           [&](Reach own) BNORM_INLINE { take_whole_packs(rows, own); });
            if (whole < columns) take_column(rows, whole, static_cast<int>(columns - whole), reach);
        }
    }

    template <class Format>
    static constexpr SpreadKernel spread_kernel = spread<Format::order, typename Format::Real>;
    // Their blocks are too large to stay in cache.
    template <class Format>
    static constexpr SumKernel overlapping_kernel = nullptr;

private:
    // Values that were spread into another order come in whole packs.
    template <class Format, class Count, class Real = typename Format::Real>
    static Pack<Real> of_columns(Array values, dim_t column, Count count) {
        if constexpr (Format::order == Order::linear) {
            return Native<Real>::load(as<Real>(values) + column, count);
        } else {
            return Native<Real>::load(as<Real>(values) + column, Whole());
        }
    }

    template <Order order, class Real>
    BNORM_KERNEL static void flush(LaneSums<Real> *recent, dim_t packs, Sums sums) {
        for (dim_t pack = 0; pack < packs; ++pack)
            recent[pack].template flush<order>(sums.first + pack * lanes,
                                               sums.second + pack * lanes);
    }
};

}  // namespace

}  // namespace bnorm::impl::cpu::BNORM_TARGET
