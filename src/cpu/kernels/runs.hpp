// Kernels for runs whose width divides a pack, as in nchw, nChw8c and nChw16c. A lane keeps its
// channel all along a run, so that channel's values stay in registers.
#pragma once

#include "cpu/kernels/writing_summands.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

struct Runs {
    // With a known width of 1, a channel's value takes one register and not a pack of them.
    template <class Summand, int known_width = 0>
    BNORM_KERNEL static void sum(const Tile &given, const Sums &given_sums) {
        using Format = typename Summand::Format;
        using Real = typename Summand::Real;
        const Tile tile = given;
        const Sums sums = given_sums;
        const Summand summand(tile);
        const int width = known_width ? known_width : static_cast<int>(tile.width);
        const dim_t run_length = tile.positions * width;
        const bool is_short =
            width == 1 && tile.outer * divide_up(run_length, band * lanes) <= bands_per_flush;
        LongTotals<Format::order, Real> long_totals;
        ShortTotals<Real> short_totals;

        // The loops below would cost so short a run more than its data.
        if (tile.outer == 1 && width == 1 && run_length < band * lanes)
            return sum_short_runs(summand, tile, sums, short_totals);

        for (dim_t run = 0; run < tile.runs; ++run) {
            const auto center = summand.values(sums.center, [&](Array array) BNORM_INLINE {
                return repeat_values<Format::order>(as<Real>(array) + run * width, width);
            });
            LaneSums<Real> recent = LaneSums<Real>::zero();
            int bands = 0;
            for (dim_t outer = 0; outer < tile.outer; ++outer) {
                Offsets at = tile.run_stride * run + tile.outer_stride * outer;
                Position<Format, true> position(tile, 0);
                const auto next_term = [&]() BNORM_INLINE {
                    summand.prefetch(at + contiguous(prefetch_distance));
                    Term<Real> term = summand(at, Whole(), center, position);
                    at = at + contiguous(lanes);
                    position.index += lanes;
                    return term;
                };
                for (dim_t left = run_length; left > 0; left -= band * lanes) {
                    if (bands++ == bands_per_flush) {
                        long_totals.take(recent);
                        bands = 1;
                    }
                    LaneSums<Real> latest =
                        sum_band<Summand>(smaller(left / lanes, band), Whole(), next_term);
                    if (left < band * lanes && left % lanes != 0) {
                        latest.add(summand(at, static_cast<int>(left % lanes), center, position));
                    }
                    recent.add(latest);
                }
            }
            if (is_short) {
                short_totals.take(recent, run, tile.runs, sums);
            } else {
                long_totals.take(recent);
                long_totals.finish(width, sums.first + run * width, sums.second + run * width);
            }
        }
    }

    template <class Applier>
    BNORM_KERNEL static void apply(const Tile &given, const CoefficientArrays &given_arrays) {
        using Format = typename Applier::Format;
        using Element = typename Applier::Element;
        using Real = typename Applier::Real;
        const Tile tile = given;
        const CoefficientArrays c = given_arrays;
        const Applier applier(tile);
        const int width = static_cast<int>(tile.width);

        with_constants(
            applier, reach_of(tile, can_stream<Element>(tile)), [&](Reach reach) BNORM_INLINE {
                for (dim_t outer = 0; outer < tile.outer; ++outer) {
                    Offsets start = tile.outer_stride * outer;
                    for (dim_t run = 0; run < tile.runs; ++run, start = start + tile.run_stride) {
                        const auto of_run = [&](Array array) {
                            return repeat_values<Format::order>(as<Real>(array) + run * width,
                                                                width);
                        };
                        apply_to_run(applier, tile, start, applier.values(c, of_run), reach);
                    }
                }
            });
    }

    template <class Element>
    static bool runs_start_on_vectors(const Tile &tile) {
        return starts_on_vectors<Element>(tile, tile.outer_stride.result | tile.run_stride.result);
    }

    template <class Format>
    static void apply_and_sum(const Tile &tile, const Sums &sums) {
        if (tile.reach != Reach::memory || !can_stream<float>(tile))
            return sum<ApplyAndSum<Format, false>, 1>(tile, sums);
        if (runs_start_on_vectors<float>(tile))
            return sum<ApplyAndSum<Format, true>, 1>(tile, sums);
        // Streaming gains more than overlapping, and needs other packs here than the sums do.
        apply<Forward<Format, false>>(with_extra_as_src(tile), *tile.forward);
        sum<Summand<Format, Terms::deviations>>(tile, sums);
    }

    template <class Format>
    static constexpr SumKernel overlapping_kernel = apply_and_sum<Format>;

    template <class Format>
    static constexpr SpreadKernel spread_kernel = nullptr;

private:
    template <class Summand, class Totals>
    [[gnu::always_inline]] static void sum_short_runs(const Summand &summand, const Tile &tile,
                                                      const Sums &sums, Totals &totals) {
        using Real = typename Summand::Real;
        for (dim_t run = 0; run < tile.runs; ++run) {
            const auto center = summand.values(sums.center, [&](Array array) BNORM_INLINE {
                return broadcast(as<Real>(array)[run]);
            });
            LaneSums<Real> own = LaneSums<Real>::zero();
            for_each_pack(tile.positions, [&](dim_t first, auto count) BNORM_INLINE {
                const Offsets at = tile.run_stride * run + contiguous(first);
                summand.prefetch(at + contiguous(prefetch_distance));
                own.add(summand(at, count, center,
                                Position<typename Summand::Format, true>(tile, first)));
            });
            totals.take(own, run, tile.runs, sums);
        }
    }

    template <class Applier, class Values>
    [[gnu::always_inline]] static void apply_to_run(const Applier &applier, const Tile &tile,
                                                    const Offsets &start,
                                                    const Values &coefficients, Reach reach) {
        const dim_t run_length = tile.positions * tile.width;
        const dim_t lookahead = larger(tile.lookahead, prefetch_distance);
        const auto take = [&](dim_t first, auto count) BNORM_INLINE {
            const Offsets at = start + contiguous(first);
            prefetch_for(applier, reach, at + contiguous(lookahead),
                         at + contiguous(prefetch_distance));
            applier(at, count, coefficients, Position<typename Applier::Format, true>(tile, first),
                    reach == Reach::memory);
        };
        // The elements before the first whole vector, if there are any, go first.
        const dim_t head =
            reach == Reach::memory ? unaligned_head<typename Applier::Element>(tile, start) : 0;
        if (head > 0) take(0, static_cast<int>(head));
        for_each_pack(run_length - head,
                      [&](dim_t first, auto count) BNORM_INLINE { take(head + first, count); });
    }

    // Streaming stores need every run to start on a vector, or to have lanes that are all alike, so
    // that its packs can start anywhere.
    template <class Element>
    static bool can_stream(const Tile &tile) {
        // In a shorter run, the cache lines that are only partly streamed cost more than is gained.
        const bool is_long = tile.positions * sizeof(Element) >= 12288;
        if (tile.width == 1 && is_long && !tile.data.workspace && !tile.factors) return true;
        return runs_start_on_vectors<Element>(tile);
    }

    template <class Element>
    static dim_t unaligned_head(const Tile &tile, const Offsets &start) {
        const uintptr_t address =
            reinterpret_cast<uintptr_t>(tile.data.result) + start.result * sizeof(Element);
        return static_cast<dim_t>(-address % vector_bytes / sizeof(Element));
    }

    // The f64 sums of each lane of one run.
    template <Order order, class Real>
    class LongTotals {
    public:
        void take(LaneSums<Real> &recent) { recent.template flush<order>(first_, second_); }

        BNORM_KERNEL void finish(int width, double *first, double *second) {
            add_by_channel(first_, width, first);
            add_by_channel(second_, width, second);
            Native<double>::store(zeros<double>(), first_, Whole());
            Native<double>::store(zeros<double>(), second_, Whole());
        }

    private:
        alignas(64) double first_[lanes] = {};
        alignas(64) double second_[lanes] = {};
    };

    // Adding up the lanes would cost a short run more than its data. So a pack's worth of runs
    // do it together, as one transposition.
    template <class Real>
    class ShortTotals {
    public:
        void take(const LaneSums<Real> &own, dim_t run, dim_t runs, const Sums &sums) {
            const int lane = static_cast<int>(run & (lanes - 1));
            first_[lane] = sum_of_vectors(own.first);
            second_[lane] = sum_of_vectors(own.second);
            if (lane + 1 == lanes || run + 1 == runs) flush(lane, sums + (run - lane));
        }

    private:
        BNORM_KERNEL void flush(int lane, const Sums &sums) {
            for (int i = lane + 1; i < lanes; ++i) first_[i] = second_[i] = hn::Zero(TagOf<Real>());
            LaneSums<Real> totals{totals_in(first_), totals_in(second_)};
            totals.template flush<Order::linear>(sums.first, sums.second);
        }

        static Pack<Real> totals_in(const StoredVector<Real> *rows) {
            return make_pack<Real>(
                [&](int k) { return totals_of<Real>(rows + k * vector_lanes<Real>); });
        }

        StoredVector<Real> first_[lanes];
        StoredVector<Real> second_[lanes];
    };

    // Adds one half of the lanes to the other until each channel has one.
    template <int count = lanes>
    static void add_by_channel(const double *totals, int width, double *sums) {
        if (width == count) {
#pragma omp simd
            for (int i = 0; i < count; ++i) sums[i] += totals[i];
        } else if constexpr (count > 1) {
            double halved[count / 2];
#pragma omp simd
            for (int i = 0; i < count / 2; ++i) halved[i] = totals[i] + totals[i + count / 2];
            add_by_channel<count / 2>(halved, width, sums);
        }
    }
};

}  // namespace

}  // namespace bnorm::impl::cpu::BNORM_TARGET
