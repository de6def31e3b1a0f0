#include "cpu/channels/phases.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/channels/exchange.hpp"
#include "cpu/kernels/moments.hpp"

namespace bnorm::impl::cpu {
namespace {

// Sums in f32 beside a second try of them in f64.
struct TwoTries {
    bool first_is_spoiled(dim_t c) const { return !std::isfinite(narrow.first[c]); }
    bool second_is_spoiled(dim_t c) const {
        return !std::isfinite(narrow.second[c]) || std::fabs(narrow.second[c]) < floor ||
               are_faint(narrow.first[c], narrow.second[c], gradients);
    }
    bool is_spoiled(dim_t c) const { return first_is_spoiled(c) || second_is_spoiled(c); }

    // A sum that is not finite in f64 has such a term, and the first try was right about it.
    bool mends_first(dim_t c) const { return first_is_spoiled(c) && std::isfinite(wide.first[c]); }
    bool mends_second(dim_t c) const {
        return second_is_spoiled(c) && std::isfinite(wide.second[c]);
    }

    Sums narrow;
    Sums wide;
    double floor;
    double gradients;
};

// As for_each_batch_of(), for the statistics of some channels, which a group shares.
template <class Visit>
void for_each_batch_of_statistics(const Reduction &reduction, Range channels, const Visit &visit) {
    const dim_t size = reduction.problem.space.groups.size;
    if (size == 1) return for_each_batch_of(reduction, channels, visit);
    dim_t offsets[channel_batch];
    Division next = divide(channels.begin, size);
    for_each_piece(channels, channel_batch, [&](Range batch) {
        for (dim_t i = 0; i < length(batch); ++i) {
            offsets[i] = next.quotient;
            if (++next.remainder == size) next = {next.quotient + 1, 0};
        }
        visit(Indices{batch.begin, length(batch), offsets}, batch.begin - channels.begin);
    });
}

}  // namespace

Phases::Phases(const PlannedReduction &planned, const Plan &plan, const Execution &execution,
               Center center)
    : planned_(planned),
      plan_(plan),
      reduction_(planned.reduction),
      problem_(reduction_.problem),
      execution_(execution),
      work_(reduction_.part_of(execution.work)),
      mask_(execution.mask),
      binding_{&execution, execution.reach},
      center_(center),
      has_position_values_(has_position_values(reduction_)),
      recomputes_(problem_.recomputes()) {
    for (const Role role : all_roles) {
        if (reduction_.layouts[role]) binding_.data[role] = execution.data_of(problem_.data[role]);
    }
    if (work_.applies) planned.walker->prepare(binding_, work_.reduces);
}

// Calls `visit(binding, positions)` until the positions are covered.
template <class Visit>
void Phases::with_values(const Binding &given, Range block, Range positions, bnorm_data_type_t real,
                         Buffers &buffers, const Visit &visit) const {
    if (!has_position_values_ && !recomputes_) return visit(given, positions);
    Binding binding = given;
    if (recomputes_) {
        const CoefficientArrays room = buffers.forward_values.as(real);
        bind_forward_values(block, room, binding);
        zero_padding_of(block, room);
    }
    if (!has_position_values_) return visit(binding, positions);
    for_each_piece(positions, max_block_of(real), [&](Range some) {
        bind_position_values(some, buffers.position_values.as(real), binding);
        visit(binding, some);
    });
}

void Phases::clear(Range block, const Sums &sums) const {
    const Range given = center_ == Center::given_mean ? without_padding(block) : Range{};
    for_each_batch_of_statistics(reduction_, given, [&](const Indices &at, dim_t done) {
        math_in(sums.center.type).read(execution_.vectors.mean, at, 0, (sums.center + done).data);
    });
    const dim_t known = larger(length(given), 0);
    std::memset((sums.center + known).data, 0, (length(block) - known) * size_of(sums.center.type));
    std::fill_n(sums.first, round_up(length(block), max_lanes), 0.0);
    std::fill_n(sums.second, round_up(length(block), max_lanes), 0.0);
}

void Phases::zero_padding_of(Range block, const CoefficientArrays &coefficients) const {
    const dim_t real_channels = larger(length(without_padding(block)), 0);
    if (real_channels == length(block)) return;
    for (const auto array : each_coefficient) {
        std::memset((coefficients.*array + real_channels).data, 0,
                    (length(block) - real_channels) * size_of(coefficients.gain.type));
    }
}

// Squares about a center lose digits as the center strays from the mean. So the positions go in
// spans that double. The first is summed about zero, and again about the mean for channels where
// that proves to be more than two standard deviations away. Each later span is summed about the
// mean of those before, which are half of the data up to its end. That center is within one
// standard deviation, in any order of the data.
//
// Only valid positions count. Sums about a fixed center need spans only if they `may_stop` between
// two of them.
template <class IsSettled>
void Phases::sum_in_spans(Range block, Range positions, const Sums &sums, const Turn *first_visit,
                          bool may_stop, Buffers &buffers, const IsSettled &is_settled) const {
    const ChannelKernels &math = math_in(sums.center.type);
    const bool follows_mean = center_ == Center::running_mean;
    const dim_t begin = positions.begin;
    const ValidPositions valid = mask_.of(block.begin);
    const auto end_after = [&](dim_t count) {
        const dim_t end = valid.end_of_first(count, positions);
        return end == positions.end ? end : smaller(plan().cut_at(end), positions.end);
    };
    const auto add = [&](Range span, const Turn *visit) {
        const auto sum = [&](const Binding &binding, Range some) {
            planned_.walker->sum(binding, block, some, sums, visit, buffers);
        };
        if (!problem_.backward) return sum(binding_, span);
        with_values(binding_, block, span, sums.center.type, buffers, sum);
    };

    clear(block, sums);
    dim_t seen = follows_mean || may_stop ? end_after(plan().geometry().first_span) : positions.end;
    add({begin, seen}, first_visit);
    dim_t count = valid.count({begin, seen});
    if (follows_mean && math.center_far_channels(sums, length(block), static_cast<double>(count)))
        add({begin, seen}, nullptr);
    while (seen < positions.end && !is_settled()) {
        if (follows_mean) math.recenter(sums, length(block), static_cast<double>(count));
        const Range span{seen, end_after(2 * count)};
        add(span, first_visit);
        seen = span.end;
        count += valid.count(span);
    }
}

void Phases::sum(Range block, Range positions, const Sums &sums, const Turn &turn,
                 Buffers &buffers) const {
    const dim_t count = mask_.of(block.begin).count(positions);
    if (count == 0) return clear(block, sums);
    sum_in_spans(block, positions, sums, &turn, false, buffers, [] { return false; });
    if (!planned_.walker->may_overflow()) return;
    const bool tiny_matters = execution_.vectors.epsilon < smallest_safe_variance;
    const double floor = tiny_matters ? smallest_safe_variance * static_cast<double>(count) : 0;
    const double gradients = problem_.backward ? static_cast<double>(count) : 0;
    if (math_in(bnorm_f32).any_out_of_range(sums, length(without_padding(block)), floor, gradients))
        sum_again(block, positions, sums, floor, gradients, buffers);
}

// Only spoiled sums are replaced, so the result does not depend on which others share the block.
void Phases::sum_again(Range block, Range positions, const Sums &sums, double floor,
                       double gradients, Buffers &buffers) const {
    TwoTries tries{sums, buffers.second_try.as(bnorm_f64), floor, gradients};
    Range spoiled{0, length(without_padding(block))};
    while (!tries.is_spoiled(spoiled.begin)) ++spoiled.begin;
    while (!tries.is_spoiled(spoiled.end - 1)) --spoiled.end;
    const dim_t unit = plan().geometry().channel_unit;
    const dim_t skipped = round_down(spoiled.begin, unit);
    const dim_t count = smaller(round_up(spoiled.end, unit), length(block)) - skipped;
    const dim_t candidates = spoiled.end - skipped;
    tries.narrow = sums + skipped;

    // A model that has diverged is full of NaN, which the first few positions then show.
    sum_in_spans({block.begin + skipped, block.begin + skipped + count}, positions, tries.wide,
                 nullptr, true, buffers, [&] {
                     for (dim_t c = 0; c < candidates; ++c) {
                         if (tries.mends_first(c) || tries.mends_second(c)) return false;
                     }
                     return true;
                 });

    for (dim_t c = 0; c < candidates; ++c) {
        const Moments wide{tries.wide.first[c], tries.wide.second[c]};
        Moments best{tries.mends_first(c) ? wide.first : tries.narrow.first[c],
                     tries.mends_second(c) ? wide.second : tries.narrow.second[c]};
        if (center_ == Center::running_mean && tries.mends_second(c)) {
            const double center = static_cast<const double *>(tries.wide.center.data)[c];
            const float rounded = static_cast<float *>(tries.narrow.center.data)[c] =
                static_cast<float>(center);
            best = moved_by(center - rounded, wide,
                            static_cast<double>(mask_.of(block.begin).count(positions)));
        }
        tries.narrow.first[c] = best.first;
        tries.narrow.second[c] = best.second;
    }
}

void Phases::reduce(Range block, dim_t chunk, const Sums &sums, const Turn &turn,
                    Buffers &buffers) const {
    const Range positions = plan().positions_of({chunk, chunk + 1});
    for_each_piece(block, plan().geometry().call_limit, [&](Range piece) {
        mask_.for_each_sample(piece, [&](Range alike, ValidPositions /*valid*/) {
            sum(alike, positions, sums + (alike.begin - block.begin), turn, buffers);
        });
    });
}

void Phases::merge(Range block, dim_t chunk, const Sums &part, const Sums &total) const {
    const Range positions = plan().positions_of({chunk, chunk + 1});
    mask_.for_each_sample(block, [&](Range alike, ValidPositions valid) {
        const dim_t done = alike.begin - block.begin;
        const dim_t count = valid.count(positions);
        if (count == 0) return;
        const dim_t counted = valid.count({0, positions.begin});
        if (counted == 0) return copy(part + done, total + done, length(alike));
        math_in(real()).merge(total + done, part + done, length(alike),
                              static_cast<double>(counted), static_cast<double>(count));
    });
}

void Phases::find_scales(Range block, const CoefficientArrays &coefficients,
                         Buffers &buffers) const {
    Binding measuring = binding_;
    measuring.largest = buffers.largest.floats();
    measuring.first_measured = block.begin;
    std::fill_n(measuring.largest, length(block), 0.0F);
    with_values(measuring, block, {0, reduction_.positions.count()}, real(), buffers,
                [&](const Binding &binding, Range some) {
                    planned_.walker->apply(binding, block, some, coefficients, {}, buffers);
                });
    write_scales(execution_.bench_in(real(), buffers), *planned_.quantization, reduction_.channels,
                 without_padding(block), measuring.largest);
}

void Phases::apply(Range block, Range chunks, const CoefficientArrays &coefficients,
                   const Turn &turn, Buffers &buffers) const {
    for_each_piece(block, plan().geometry().call_limit, [&](Range piece) {
        with_values(binding_, piece, plan().positions_of(chunks), real(), buffers,
                    [&](const Binding &binding, Range some) {
                        planned_.walker->apply(binding, piece, some,
                                               coefficients + (piece.begin - block.begin), turn,
                                               buffers);
                    });
    });
}

}  // namespace bnorm::impl::cpu
