#include "cpu/phases.hpp"

#include <algorithm>

#include "cpu/host_storage.hpp"
#include "cpu/reference_sweep.hpp"

namespace bnorm::impl::cpu {
namespace {

// Each stage of a forward reduction ends this many times as far in as the one before.
constexpr dim_t stage_growth = 4;

// Below this a variance is made of squares that f32 holds only as denormals, or not at all.
constexpr double smallest_safe_variance = 1e-30;

Job job_of(const BatchNorm &problem, const Arguments &args, bool streaming) {
    return {host_data(args[BNORM_ARG_SRC]),
            host_data(args[BNORM_ARG_DIFF_DST]),
            host_data(args[problem.result_argument()]),
            host_data(args[problem.residual_argument()]),
            host_data<uint8_t>(args[BNORM_ARG_WORKSPACE]),
            problem.activation(),
            problem.stats_are_given(),
            streaming};
}

Parameters parameters_of(const BatchNorm &problem, const Arguments &args) {
    const auto vector = [&](int id) { return host_data<float>(args[id]); };
    return {vector(BNORM_ARG_MEAN),
            vector(BNORM_ARG_VARIANCE),
            vector(BNORM_ARG_SCALE),
            vector(BNORM_ARG_SHIFT),
            vector(BNORM_ARG_DIFF_SCALE),
            vector(BNORM_ARG_DIFF_SHIFT),
            problem.epsilon(),
            static_cast<double>(problem.elements_per_channel())};
}

void zero_totals(Sums &sums, dim_t channels) {
    std::fill_n(sums.first, channels, 0.0);
    std::fill_n(sums.second, channels, 0.0);
}

}  // namespace

Phases::Phases(const BatchNorm &problem, const Plan &plan, const Sweep &sweep,
               const ChannelKernels &math, const Arguments &args, bool streaming)
    : problem_(problem),
      plan_(plan),
      sweep_(sweep),
      math_(math),
      job_(job_of(problem, args, streaming)),
      parameters_(parameters_of(problem, args)) {
    sweep_.prepare(job_);
}

// Backward sums are about the mean that was given. Forward ones start about zero.
void Phases::clear(Range block, Sums &sums) const {
    const dim_t given = problem_.is_backward() ? length(without_padding(block)) : 0;
    if (given > 0) std::copy_n(parameters_.mean + block.begin, given, sums.center);
    std::fill(sums.center + given, sums.center + length(block), 0.0F);
    zero_totals(sums, round_up(length(block), max_lanes));
}

void Phases::reduce(Range block, dim_t chunk, Sums &sums) const {
    reduce_with(sweep_, block, plan_.positions_of({chunk, chunk + 1}), sums);
}

// Squares about a center lose digits as the center strays from the mean. So each stage is summed
// about the mean of the first quarter of the data up to its end: a short probe for the first
// stage, and the stages before for the others. That center is within 1.8 standard deviations of
// the mean, in whatever order the data comes, and only the probe is read twice.
void Phases::reduce_with(const Sweep &sweep, Range block, Range positions, Sums &sums) const {
    clear(block, sums);
    if (problem_.is_backward()) return sweep.sum(job_, Terms::gradients, block, positions, sums);

    const dim_t begin = positions.begin;
    const auto end_after = [&](dim_t count) {
        return smaller(plan_.cut_at(begin + count), positions.end);
    };
    dim_t seen =
        end_after(smaller(plan_.geometry().probe, divide_up(length(positions), stage_growth)));
    sweep.sum(job_, Terms::values, block, {begin, seen}, sums);
    for (dim_t summed = begin; summed < positions.end; summed = seen) {
        math_.recenter(sums, length(block), static_cast<double>(seen - begin));
        if (summed == begin) zero_totals(sums, length(block));
        seen = end_after((seen - begin) * stage_growth);
        sweep.sum(job_, Terms::deviations, block, {summed, seen}, sums);
    }
}

void Phases::merge(Range block, dim_t chunk, const Sums &part, Sums &total) const {
    math_.merge(total, part, length(block),
                static_cast<double>(length(plan_.positions_of({chunk, chunk + 1}))));
}

void Phases::redo_spoiled_channels(Range channels, Sums &total) const {
    const bool tiny_matters =
        !problem_.is_backward() && parameters_.epsilon < smallest_safe_variance;
    const double floor = tiny_matters ? smallest_safe_variance * parameters_.count : 0;
    if (!math_.any_out_of_range(total, {0, length(channels)}, floor)) return;

    const ReferenceSweep wide(problem_);
    Sums redone;
    for (dim_t c = 0; c < length(channels); ++c) {
        if (!math_.any_out_of_range(total, {c, c + 1}, floor)) continue;
        reduce_with(wide, {channels.begin + c, channels.begin + c + 1},
                    {0, plan_.geometry().positions}, redone);
        total.center[c] = redone.center[0];
        total.first[c] = redone.first[0];
        total.second[c] = redone.second[0];
    }
}

void Phases::find_coefficients(Range block, Sums &total, Coefficients &coefficients) const {
    const Range channels = without_padding(block);
    if (plan_.geometry().reduces) redo_spoiled_channels(channels, total);
    if (problem_.is_backward()) {
        if (!plan_.geometry().reduces) clear(block, total);
        math_.from_gradients(parameters_, channels, total, job_.frozen, coefficients);
    } else if (problem_.stats_are_given()) {
        math_.from_given_statistics(parameters_, channels, coefficients);
    } else {
        math_.from_moments(parameters_, channels, total, coefficients);
    }
    // These turn the zeros of padding into zeros.
    for (dim_t c = length(channels); c < length(block); ++c) {
        coefficients.origin[c] = coefficients.gain[c] = coefficients.offset[c] =
            coefficients.slope[c] = 0;
    }
}

void Phases::apply(Range block, Range chunks, const Coefficients &coefficients) const {
    sweep_.apply(job_, block, plan_.positions_of(chunks), coefficients);
}

}  // namespace bnorm::impl::cpu
