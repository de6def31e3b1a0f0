// Kernels for long runs whose width divides a pack: nchw, nChw8c, nChw16c. A lane keeps its channel
// all along a run, so that channel's values stay in registers.
#pragma once

#include "cpu/kernels/apply_steps.hpp"
#include "cpu/kernels/reduce_steps.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

struct Runs {
    template <class Summand>
    BNORM_KERNEL static void sum(const Job &job, const Tile &whole, Sums &sums) {
        const Summand summand(job);
        const Tile tile = whole;
        const int width = static_cast<int>(tile.width);
        const dim_t run = tile.positions * width;

        for (dim_t group = 0; group < tile.groups; ++group) {
            const Pack center =
                repeat_values<Summand::Format::order>(sums.center + group * width, width);
            alignas(64) double first[lanes] = {};
            alignas(64) double second[lanes] = {};
            LaneSums recent = LaneSums::zero();
            int bands = 0;
            for (dim_t outer = 0; outer < tile.outer; ++outer) {
                Offsets at = tile.start + tile.group_stride * group + tile.outer_stride * outer;
                const auto next_term = [&] {
                    summand.prefetch(at + contiguous(prefetch_distance));
                    Term term = summand(at, Whole(), center);
                    at = at + contiguous(lanes);
                    return term;
                };
                for (dim_t left = run; left > 0; left -= band * lanes) {
                    LaneSums latest = sum_band(smaller(left / lanes, band), Whole(), next_term);
                    if (left < band * lanes && left % lanes != 0) {
                        latest.add(summand(at, static_cast<int>(left % lanes), center));
                    }
                    recent.add(latest);
                    if (++bands % bands_per_flush == 0) recent.flush<Summand>(first, second);
                }
            }
            recent.flush<Summand>(first, second);
            add_by_channel(first, width, sums.first + group * width);
            if (Summand::has_second) add_by_channel(second, width, sums.second + group * width);
        }
    }

    template <class Step>
    BNORM_KERNEL static void apply(const Job &job, const Tile &whole, const Coefficients &c) {
        const Step step(job);
        const Tile tile = whole;
        const int width = static_cast<int>(tile.width);
        const dim_t run = tile.positions * width;

        for (dim_t outer = 0; outer < tile.outer; ++outer) {
            for (dim_t group = 0; group < tile.groups; ++group) {
                const auto of_group = [&](const float *values) {
                    return repeat_values<Step::Format::order>(values + group * width, width);
                };
                const Factors<Pack> factors{of_group(c.origin), of_group(c.gain),
                                            of_group(c.offset),
                                            Step::has_slope ? of_group(c.slope) : broadcast(0)};
                const Offsets start =
                    tile.start + tile.group_stride * group + tile.outer_stride * outer;
                for_each_pack(run, [&](dim_t first, auto count) {
                    step.prefetch(start + contiguous(first + prefetch_distance));
                    step(start + contiguous(first), count, factors);
                });
            }
        }
    }

private:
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
