#include "cpu/channels/groups.hpp"

#include <algorithm>

#include "cpu/kernels/moments.hpp"

namespace bnorm::impl::cpu {
namespace {

constexpr dim_t group_batch = 32;

// Finishes the channels of a few groups of one sample.
template <class Real>
class GroupBatch {
public:
    GroupBatch(const Execution &execution, Range channels, dim_t sample, const OrderedSums &samples)
        : execution_(execution),
          vectors_(execution.vectors),
          math_(execution.math_in(real)),
          samples_(samples),
          channels_(channels),
          sample_(sample),
          sample_start_(sample * execution.problem.space.groups.sample_channels),
          size_(execution.problem.space.groups.size),
          groups_{channels.begin / size_, (channels.end - 1) / size_ - channels.begin / size_ + 1,
                  nullptr},
          count_(static_cast<double>(execution.count_valid(sample_start_))) {}

    // Without sums, the statistics are given.
    [[gnu::noinline]] void forward(const Sums *sums, const CoefficientArrays &out) {
        if (sums && count_ == 0) return forward_with_nothing();
        if (sums)
            math_.groups.pool_moments({length(channels_), size_, 0, nullptr}, *sums, count_,
                                      v_.sums());
        finish(sums ? math_.from_moments : math_.from_given_statistics);
        if (sums && samples_.width() > 0) keep_statistics();
        for_each_piece_of_members([&](const Members &members, dim_t first, dim_t group) {
            Real shift[channel_batch];
            math_.read(vectors_.shift, parameters_at(first, members.count), 0, shift);
            execution_.note_weights(
                math_.groups.share_forward(members, v_.coefficients() + group, shift, out + first));
        });
    }

    [[gnu::noinline]] void backward(const Sums &sums, const CoefficientArrays &out) {
        pool_gradients(sums);
        finish(math_.from_gradients);
        const bool keeps_terms = samples_.width() > 0;
        const Sums terms =
            keeps_terms ? samples_.term(sample_, channels_.begin - sample_start_) : Sums{};
        if (keeps_terms) {
            std::copy_n(sums.first, length(channels_), terms.first);
            std::copy_n(sums.second, length(channels_), terms.second);
        }
        for_each_piece_of_members([&](const Members &members, dim_t first, dim_t group) {
            math_.groups.share_backward(members, v_.coefficients() + group, vectors_.frozen,
                                        keeps_terms ? terms.second + first : nullptr, out + first);
        });
        if (keeps_terms && count_ == 0) clear(terms, length(channels_));
    }

private:
    static constexpr bnorm_data_type_t real =
        sizeof(Real) == sizeof(double) ? bnorm_f64 : bnorm_f32;

    Indices parameters_at(dim_t first, dim_t count) const {
        return {channels_.begin + first - sample_start_, count, nullptr};
    }

    // Calls `visit(members, first channel, first group)`, with numbers that count from the batch's
    // first. Where a group is cut decides its roundings, so that does not depend on the others.
    template <class Visit>
    void for_each_piece_of_members(const Visit &visit) const {
        const dim_t whole_groups = larger(round_down(channel_batch, size_), size_);
        const dim_t before = channels_.begin - groups_.first * size_;
        Real scale[channel_batch];
        for_each_piece({0, length(channels_)}, whole_groups, [&](Range some) {
            for_each_piece(some, channel_batch, [&](Range piece) {
                const auto [group, skipped] = divide(before + piece.begin, size_);
                math_.read(vectors_.scale, parameters_at(piece.begin, length(piece)), 1, scale);
                visit(Members{length(piece), size_, skipped, scale}, piece.begin, group);
            });
        });
    }

    void pool_gradients(const Sums &sums) {
        math_.read(vectors_.mean, groups_, 0, v_.center);
        std::fill_n(v_.first, groups_.count, 0.0);
        std::fill_n(v_.second, groups_.count, 0.0);
        if (vectors_.frozen) return;
        for_each_piece_of_members([&](const Members &members, dim_t first, dim_t group) {
            math_.groups.pool_gradients(members, sums + first, v_.sums() + group);
        });
    }

    void finish(CoefficientKernel kernel) {
        ChannelVectors v = vectors_;
        v.scale = v.shift = v.diff_scale = v.diff_shift = v.running_mean = v.running_variance = {};
        v.count = count_ * static_cast<double>(size_);
        kernel(v, groups_, v_.sums(), v_.coefficients());
    }

    // A mask leaves this sample nothing, so it has the zeros of an empty tensor as statistics.
    void forward_with_nothing() const {
        const Real zeros[group_batch] = {};
        for (const Array output : {vectors_.mean, vectors_.variance, vectors_.inv_std}) {
            if (output.data) math_.write(zeros, output, groups_);
        }
        if (samples_.width() > 0) clear(terms_of_groups(), groups_.count);
    }

    Sums terms_of_groups() const {
        return samples_.term(sample_, groups_.first - sample_ * samples_.width());
    }

    void keep_statistics() const {
        const Sums kept = terms_of_groups();
        const double correction =
            variance_correction(count_ * static_cast<double>(size_), vectors_.unbiased);
        for (dim_t g = 0; g < groups_.count; ++g) {
            kept.first[g] = v_.center[g] + v_.first[g];
            kept.second[g] = v_.second[g] * correction;
        }
    }

    // Room for the sums and coefficients of the groups.
    struct Values {
        Sums sums() { return {{center, real}, first, second}; }
        CoefficientArrays coefficients() {
            return {{f.origin, real},
                    {f.gain, real},
                    {f.offset, real},
                    {f.slope, real},
                    {f.weight, real}};
        }

        Real center[group_batch];
        double first[group_batch];
        double second[group_batch];
        Coefficients<Real[group_batch]> f;
    };

    const Execution &execution_;
    const ChannelVectors &vectors_;
    const ChannelKernels &math_;
    const OrderedSums &samples_;
    Range channels_;
    dim_t sample_;
    dim_t sample_start_;
    dim_t size_;
    Indices groups_;
    double count_;  // The valid positions of each channel.
    Values v_;
};

// Calls `visit(batch, done)` for a GroupBatch in `real` of each few groups.
template <class Visit>
void for_each_group_batch(const Execution &execution, Range channels, bnorm_data_type_t real,
                          const OrderedSums &samples, const Visit &visit) {
    const Groups &groups = execution.problem.space.groups;
    for (Range batch{0, channels.begin}; batch.end < channels.end;) {
        const dim_t sample = batch.end / groups.sample_channels;
        batch = {batch.end, std::min({channels.end, (sample + 1) * groups.sample_channels,
                                      (batch.end / groups.size + group_batch) * groups.size})};
        const dim_t done = batch.begin - channels.begin;
        if (real == bnorm_f64) {
            visit(GroupBatch<double>(execution, batch, sample, samples), done);
        } else {
            visit(GroupBatch<float>(execution, batch, sample, samples), done);
        }
    }
}

}  // namespace

OrderedSums sums_over_samples(const Problem &problem) {
    const Groups &groups = problem.space.groups;
    if (!groups) return {};
    const dim_t samples = problem.space.channels.count() / groups.sample_channels;
    if (problem.diff_scale || problem.diff_shift) return {samples, groups.sample_channels};
    if (problem.running_mean) return {samples, groups.sample_channels / groups.size};
    return {};
}

void finish_groups_forward(const Execution &execution, Range channels, const Sums *sums,
                           const CoefficientArrays &coefficients, const OrderedSums &samples) {
    for_each_group_batch(execution, channels, coefficients.gain.type, samples,
                         [&](auto &&batch, dim_t done) {
                             const Sums own = sums ? *sums + done : Sums{};
                             batch.forward(sums ? &own : nullptr, coefficients + done);
                         });
}

void finish_groups_backward(const Execution &execution, Range channels, const Sums &sums,
                            const CoefficientArrays &coefficients, const OrderedSums &samples) {
    for_each_group_batch(
        execution, channels, coefficients.gain.type, samples,
        [&](auto &&batch, dim_t done) { batch.backward(sums + done, coefficients + done); });
}

void finish_samples(const Execution &execution, Range values, const Sums &totals) {
    const Problem &problem = execution.problem;
    if (problem.backward) return execution.write_parameter_gradients(values, totals);
    double samples = 0;
    for (dim_t c = 0; c < problem.space.channels.count(); c += problem.space.groups.sample_channels)
        samples += execution.count_valid(c) > 0 ? 1 : 0;
    if (samples == 0) return;
    for (dim_t i = 0; i < length(values); ++i) {
        totals.first[i] /= samples;
        totals.second[i] /= samples;
    }
    // Each sample corrected its own variance.
    ChannelVectors running = execution.vectors;
    running.unbiased = false;
    for_each_batch_of(execution.along, values, [&](const Indices &at, dim_t done) {
        execution.math_in(problem.real())
            .update_running_statistics(running, at, totals.first + done, totals.second + done);
    });
}

}  // namespace bnorm::impl::cpu
