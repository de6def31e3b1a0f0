// Kernels for runs whose width divides a pack: nchw, nChw8c, nChw16c, the rows of layer
// normalization. A lane keeps its channel all along a run, so that channel's values stay in
// registers.
#pragma once

#include "cpu/kernels/apply_steps.hpp"
#include "cpu/kernels/positions.hpp"
#include "cpu/kernels/reduce_steps.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

struct Runs {
    template <class Summand>
    static void sum(const Job &job, const Tile &tile, const Sums &sums) {
        const bool one_band = tile.outer == 1 && tile.width == 1 && tile.positions < band * lanes;
        (one_band ? sum_rows<Summand> : sum_runs<Summand>)(job, tile, sums);
    }

    // For rows so short that the loops of sum_runs() would cost more than their data.
    template <class Summand>
    BNORM_KERNEL static void sum_rows(const Job &job, const Tile &whole, const Sums &all_sums) {
        using Real = typename Summand::Real;
        const Summand summand(job);
        const Tile tile = whole;
        const Sums sums = all_sums;
        const RunValues<Summand> values(job, tile);
        auto position = values.first();
        ShortTotals<Summand> totals;
        Offsets start = tile.start;
        for (dim_t group = 0; group < tile.groups; ++group, start = start + tile.group_stride) {
            const Pack<Real> center =
                Summand::has_center ? broadcast(as<Real>(sums.center)[group]) : zeros<Real>();
            LaneSums<Real> own = LaneSums<Real>::zero();
            for_each_pack<Summand::Tensor::is_uniform>(
                tile.positions, [&](dim_t first, auto count) {
                    position.index = first;
                    own.add(summand(start + contiguous(first), count, center, position));
                });
            totals.take(own, group, tile.groups, sums);
        }
    }

    template <class Summand>
    BNORM_KERNEL static void sum_runs(const Job &job, const Tile &whole, const Sums &all_sums) {
        using Real = typename Summand::Real;
        const Summand summand(job);
        const Tile tile = whole;
        const Sums sums = all_sums;
        const RunValues<Summand> values(job, tile);
        const int width = static_cast<int>(tile.width);
        const dim_t run = tile.positions * width;
        const bool is_short =
            width == 1 && tile.outer * divide_up(run, band * lanes) <= bands_per_flush;
        LongTotals<Summand> long_totals;
        ShortTotals<Summand> short_totals;

        for (dim_t group = 0; group < tile.groups; ++group) {
            const Pack<Real> center = Summand::has_center
                                          ? repeat_values<Summand::Tensor::order>(
                                                as<Real>(sums.center) + group * width, width)
                                          : zeros<Real>();
            LaneSums<Real> recent = LaneSums<Real>::zero();
            int bands = 0;
            for (dim_t outer = 0; outer < tile.outer; ++outer) {
                Offsets at = tile.start + tile.group_stride * group + tile.outer_stride * outer;
                auto position = values.first();
                const auto next_term = [&] {
                    summand.prefetch(at + contiguous(prefetch_distance));
                    Term<Real> term = summand(at, Whole(), center, position);
                    at = at + contiguous(lanes);
                    position.index += lanes;
                    return term;
                };
                for (dim_t left = run; left > 0; left -= band * lanes) {
                    if (bands++ == bands_per_flush) {
                        long_totals.take(recent);
                        bands = 1;
                    }
                    LaneSums<Real> latest =
                        sum_band<Real>(smaller(left / lanes, band), Whole(), next_term);
                    if (left < band * lanes && left % lanes != 0) {
                        latest.add(summand(at, static_cast<int>(left % lanes), center, position));
                    }
                    recent.add(latest);
                }
            }
            if (is_short) {
                short_totals.take(recent, group, tile.groups, sums);
            } else {
                long_totals.take(recent);
                long_totals.finish(width, sums.first + group * width, sums.second + group * width);
            }
        }
    }

    template <class Step>
    BNORM_KERNEL static void apply(const Job &job, const Tile &whole, const Coefficients &all) {
        using Real = typename Step::Real;
        const Step step(job);
        const Tile tile = whole;
        const Coefficients c = all;
        const RunValues<Step> values(job, tile);
        const int width = Step::is_layer ? 1 : static_cast<int>(tile.width);
        const dim_t run = tile.positions * width;
        const dim_t lookahead = larger(tile.lookahead, prefetch_distance);
        auto position = values.first();

        for (dim_t outer = 0; outer < tile.outer; ++outer) {
            Offsets start = tile.start + tile.outer_stride * outer;
            for (dim_t group = 0; group < tile.groups; ++group, start = start + tile.group_stride) {
                const auto of_group = [&](Array array) {
                    return repeat_values<Step::Tensor::order>(as<Real>(array) + group * width,
                                                              width);
                };
                const Factors<Pack<Real>> factors{
                    of_group(c.origin), of_group(c.gain), of_group(c.offset),
                    Step::has_slope ? of_group(c.slope) : zeros<Real>()};
                const dim_t head = Step::may_stream ? smaller(unaligned_head(job, start), run) : 0;
                if (head > 0) step(start, static_cast<int>(head), factors, position);
                for_each_pack<Step::is_layer && !Step::may_stream>(
                    run - head, [&](dim_t first, auto count) {
                        step.prefetch(start + contiguous(head + first + lookahead));
                        position.index = first;
                        step(start + contiguous(head + first), count, factors, position);
                    });
            }
        }
    }

    // Streaming stores need every run to start on a vector, or to have lanes that are all alike, so
    // that its packs can start anywhere.
    static bool can_stream(const Job &job, const Tile &tile) {
        // In a shorter run, the cache lines that are only partly streamed cost more than is gained.
        const bool is_long = tile.positions * bytes_of(job.result.type) >= 12288;
        if (tile.width == 1 && is_long && !job.mask && !job.factor.data) return true;
        return starts_on_vectors(job.result, tile.start.result,
                                 tile.outer_stride.result | tile.group_stride.result);
    }

private:
    static dim_t unaligned_head(const Job &job, const Offsets &start) {
        if (!job.streaming) return 0;
        const auto address = reinterpret_cast<uintptr_t>((job.result + start.result).data);
        return static_cast<dim_t>(-address % vector_bytes) >>
               __builtin_ctzll(bytes_of(job.result.type));
    }

    // The f64 sums of each lane of one group.
    template <class Summand>
    class LongTotals {
    public:
        void take(LaneSums<typename Summand::Real> &recent) {
            recent.template flush<Summand::Tensor::order>(first_, second_);
        }

        void finish(int width, double *first, double *second) {
            add_by_channel(first_, width, first);
            add_by_channel(second_, width, second);
            Native<double>::store(zeros<double>(), first_, Whole());
            Native<double>::store(zeros<double>(), second_, Whole());
        }

    private:
        alignas(64) double first_[lanes] = {};
        alignas(64) double second_[lanes] = {};
    };

    // Adding up the lanes would cost a short run more than its data. So a pack's worth of groups
    // do it together, as one transposition.
    template <class Summand>
    class ShortTotals {
    public:
        using Real = typename Summand::Real;

        void take(const LaneSums<Real> &own, dim_t group, dim_t groups, const Sums &sums) {
            const int lane = static_cast<int>(group & (lanes - 1));
            first_[lane] = fold(own.first);
            second_[lane] = fold(own.second);
            if (lane + 1 < lanes && group + 1 < groups) return;

            for (int i = lane + 1; i < lanes; ++i) first_[i] = second_[i] = hn::Zero(TagOf<Real>());
            LaneSums<Real> totals{totals_in(first_), totals_in(second_)};
            totals.template flush<Order::linear>(sums.first + group - lane,
                                                 sums.second + group - lane);
        }

    private:
        static Pack<Real> totals_in(const StoredVector<Real> *rows) {
            return make_pack<Real>(
                [&](int k) { return totals_of<Real>(rows + k * vector_lanes<Real>); });
        }

        StoredVector<Real> first_[lanes];
        StoredVector<Real> second_[lanes];
    };

    // Folds the lanes in half until each channel has one.
    template <int count = lanes>
    static void add_by_channel(const double *totals, int width, double *sums) {
        if (width == count) {
            for (int i = 0; i < count; ++i) sums[i] += totals[i];
        } else if constexpr (count > 1) {
            double folded[count / 2];
            for (int i = 0; i < count / 2; ++i) folded[i] = totals[i] + totals[i + count / 2];
            add_by_channel<count / 2>(folded, width, sums);
        }
    }
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
