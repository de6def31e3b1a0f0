#include "cpu/phases.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/block_buffers.hpp"
#include "cpu/reference_sweep.hpp"

namespace bnorm::impl::cpu {
namespace {

// Below this a variance is made of squares that f32 holds only as denormals, or not at all.
constexpr double smallest_safe_variance = 1e-30;

void zero_totals(const Sums &sums, dim_t channels) {
    std::fill_n(sums.first, channels, 0.0);
    std::fill_n(sums.second, channels, 0.0);
}

void zero(Array array, Range elements) {
    std::memset((array + elements.begin).data, 0, length(elements) * bytes_of(array.type));
}

// Calls `visit(indices, done)` for each batch of a range of channels or positions, which vectors
// keep as `placement` says.
template <class Visit>
void for_each_batch_of(const Numbering &numbering, const MemoryDesc *placement, Range range,
                       const Visit &visit) {
    dim_t offsets[channel_batch];
    for_each_piece(range, channel_batch, [&](Range batch) {
        if (placement) numbering.offsets(*placement, batch, offsets);
        visit(Indices{batch.begin, length(batch), placement ? offsets : nullptr},
              batch.begin - range.begin);
    });
}

}  // namespace

Phases::Phases(const Problem &problem, const Plan &plan, const Sweep &sweep,
               const ChannelKernels &math, const Arguments &args, bool streaming)
    : problem_(problem),
      plan_(plan),
      sweep_(sweep),
      math_(math),
      work_(problem.work_for(args)),
      job_(job_of(problem, args, streaming)),
      parameters_(parameters_of(problem, args)) {
    if (problem.kind == Problem::Kind::layer) {
        position_scale_ = array_of(args[BNORM_ARG_SCALE]);
        position_shift_ = array_of(args[BNORM_ARG_SHIFT]);
    }
    if (work_.applies) sweep_.prepare(job_, work_.reduces);
}

// The job with the values of a block of positions. Those that it cannot use as they lie go in
// `room`.
Job Phases::job_for(Range positions, const Coefficients &room) const {
    const auto for_each_batch = [&](const auto &visit) {
        for_each_batch_of(problem_.positions, problem_.by_position, positions, visit);
    };
    const auto in_real = [&](Array values, double otherwise, Array copy) {
        if (values.data && values.type == real() && !problem_.by_position)
            return values + positions.begin;
        for_each_batch(
            [&](const Indices &at, dim_t done) { math_.read(values, at, otherwise, copy + done); });
        return copy;
    };
    Job job = job_;
    if (problem_.kind == Problem::Kind::layer) {
        job.factor = in_real(position_scale_, 1, room.gain);
        if (!problem_.backward) job.term = in_real(position_shift_, 0, room.offset);
    } else {
        for_each_batch([&](const Indices &at, dim_t done) {
            math_.from_given_statistics(parameters_, at, {}, room + done);
        });
        job.factor = room.gain;
        job.term = room.origin;
    }
    return job;
}

// Calls `visit(job, positions)` until the positions are covered.
template <class Visit>
void Phases::with_position_values(Range positions, const Visit &visit) const {
    const bool needed = position_scale_.data || position_shift_.data ||
                        problem_.kind == Problem::Kind::layer_parameters;
    if (!needed) return visit(job_, positions);
    // Not inlined, so that no other problem has the room on its stack.
    [&]() __attribute__((noinline)) {
        CoefficientsBuffer room;
        const dim_t fixed = plan_.geometry().piece;
        for_each_piece(positions, fixed > 0 ? fixed : max_block_of(problem_),
                       [&](Range piece) { visit(job_for(piece, room.as(real())), piece); });
    }
    ();
}

// Backward sums are about the mean that was given. Forward ones start about zero.
void Phases::clear(Range block, const Sums &sums) const {
    const bool has_mean = problem_.backward && problem_.kind != Problem::Kind::layer_parameters;
    const Range given = has_mean ? without_padding(block) : Range{};
    for_each_batch_of(problem_.channels, problem_.by_channel, given,
                      [&](const Indices &at, dim_t done) {
                          math_.read(parameters_.mean, at, 0, sums.center + done);
                      });
    zero(sums.center, {length(given), length(block)});
    zero_totals(sums, round_up(length(block), max_lanes));
}

void Phases::reduce(Range block, dim_t chunk, const Sums &sums) const {
    reduce_with(sweep_, block, plan_.positions_of({chunk, chunk + 1}), sums);
}

void Phases::sum_gradients(const Sweep &sweep, Range block, Range positions,
                           const Sums &sums) const {
    Terms terms = job_.mask ? Terms::masked_gradients : Terms::gradients;
    if (job_.activation.kind == Activation::Kind::leaky_relu) terms = Terms::leaky_gradients;
    if (position_scale_.data) terms = Terms::scaled_gradients;
    if (problem_.kind == Problem::Kind::layer_parameters) terms = Terms::parameter_gradients;
    with_position_values(
        positions, [&](const Job &job, Range piece) { sweep.sum(job, terms, block, piece, sums); });
}

void Phases::reduce_with(const Sweep &sweep, Range block, Range positions, const Sums &sums) const {
    clear(block, sums);
    if (problem_.backward) {
        sum_gradients(sweep, block, positions, sums);
    } else if (problem_.one_step || parameters_.about_zero) {
        sweep.sum(job_, Terms::deviations, block, positions, sums);
    } else {
        sum_moments(sweep, block, positions, sums);
    }
}

// Squares about a center lose digits as the center strays from the mean. The first stage is summed
// about zero, and again about the mean for channels where that proves to be more than two standard
// deviations away. Each later stage is summed about the mean of the stages before, which are half
// of the data up to its end. That center is within one standard deviation, in any order of the
// data.
void Phases::sum_moments(const Sweep &sweep, Range block, Range positions, const Sums &sums) const {
    const dim_t begin = positions.begin;
    const auto end_after = [&](dim_t count) {
        return count >= length(positions) ? positions.end
                                          : smaller(plan_.cut_at(begin + count), positions.end);
    };
    const auto sum = [&](Range stage) { sweep.sum(job_, Terms::deviations, block, stage, sums); };
    dim_t seen = end_after(plan_.geometry().first_stage);
    sum({begin, seen});
    if (math_.center_far_channels(sums, length(block), static_cast<double>(seen - begin)))
        sum({begin, seen});
    while (seen < positions.end) {
        math_.recenter(sums, length(block), static_cast<double>(seen - begin));
        const Range stage{seen, end_after(2 * (seen - begin))};
        sum(stage);
        seen = stage.end;
    }
}

void Phases::merge(Range block, dim_t chunk, const Sums &part, const Sums &total) const {
    math_.merge(total, part, length(block),
                static_cast<double>(length(plan_.positions_of({chunk, chunk + 1}))));
}

void Phases::redo_spoiled_channels(Range channels, const Sums &total) const {
    const bool tiny_matters = !problem_.backward && parameters_.epsilon < smallest_safe_variance;
    const double floor = tiny_matters ? smallest_safe_variance * parameters_.count : 0;
    if (problem_.wide || !math_.any_out_of_range(total, length(channels), floor)) return;

    const ReferenceSweep wide(problem_);
    float center[max_lanes];
    double first[max_lanes];
    double second[max_lanes];
    for (dim_t c = 0; c < length(channels); ++c) {
        if (!math_.any_out_of_range(total + c, 1, floor)) continue;
        reduce_with(wide, {channels.begin + c, channels.begin + c + 1},
                    {0, plan_.geometry().positions}, {{center, bnorm_f32}, first, second});
        static_cast<float *>(total.center.data)[c] = center[0];
        total.first[c] = first[0];
        total.second[c] = second[0];
    }
}

CoefficientKernel Phases::coefficient_kernel() const {
    if (problem_.kind == Problem::Kind::layer_parameters) return math_.from_parameter_gradients;
    if (problem_.backward) return math_.from_gradients;
    return problem_.stats_are_given() ? math_.from_given_statistics : math_.from_moments;
}

void Phases::find_coefficients(Range block, const Sums &total, const Coefficients &coefficients,
                               bool writes) const {
    const Range channels = without_padding(block);
    if (work_.reduces) {
        redo_spoiled_channels(channels, total);
    } else if (problem_.backward) {
        clear(block, total);
    }
    const auto find = [&](const Parameters &parameters) {
        for_each_batch_of(
            problem_.channels, problem_.by_channel, channels, [&](const Indices &at, dim_t done) {
                coefficient_kernel()(parameters, at, total + done, coefficients + done);
            });
    };
    find(writes ? parameters_ : without_outputs(problem_, parameters_));
    if (length(channels) == length(block)) return;
    // These turn the zeros of padding into zeros.
    for (const Array array :
         {coefficients.origin, coefficients.gain, coefficients.offset, coefficients.slope}) {
        zero(array, {length(channels), length(block)});
    }
}

void Phases::apply(Range block, Range chunks, const Coefficients &coefficients,
                   dim_t channels_ahead) const {
    with_position_values(plan_.positions_of(chunks), [&](const Job &job, Range piece) {
        sweep_.apply(job, block, piece, coefficients, channels_ahead);
    });
}

}  // namespace bnorm::impl::cpu
