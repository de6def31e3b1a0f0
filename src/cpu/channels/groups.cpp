#include "cpu/channels/groups.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/kernels/coefficient_range.hpp"
#include "cpu/kernels/moments.hpp"

namespace bnorm::impl::cpu {
namespace {

constexpr dim_t group_batch = 32;

template <class Real>
Real *as(Array array) {
    return static_cast<Real *>(array.data);
}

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
        if (sums) pool_moments(*sums);
        finish(sums ? math_.from_moments : math_.from_given_statistics);
        if (sums && samples_.width() > 0) keep_statistics();
        std::fill_n(as<Real>(out.weight), length(channels_), 1);
        for_each_stretch([&](dim_t g, Range own, const Real *scale, const Real *shift) {
            const Coefficients<Real> f = of_group(g, false);
            const CoefficientArrays to = out + own.begin;
            for (dim_t i = 0; i < length(own); ++i) {
                as<Real>(to.origin)[i] = f.origin;
                as<Real>(to.gain)[i] = f.gain * scale[i];
                as<Real>(to.offset)[i] = f.offset == 0 ? shift[i] : f.offset * scale[i] + shift[i];
            }
            if (real == bnorm_f64 ||
                (f.weight == 1 && are_moderate(&f.gain, 1) && are_moderate(scale, length(own))))
                return;
            for (dim_t i = 0; i < length(own); ++i) {
                const Coefficients<double> member = forward_in_f32(
                    {f.origin, double{f.gain} * scale[i], as<Real>(to.offset)[i], 0, f.weight});
                set_coefficients<Real>(to, i, member, false);
                execution_.note_weights(member.weight != 1);
            }
        });
    }

    [[gnu::noinline]] void backward(const Sums &sums, const CoefficientArrays &out) {
        const bool frozen = vectors_.frozen;
        pool_gradients(sums);
        finish(math_.from_gradients);
        const bool keeps_terms = samples_.width() > 0;
        const Sums terms =
            keeps_terms ? samples_.term(sample_, channels_.begin - sample_start_) : Sums{};
        for_each_stretch([&](dim_t g, Range own, const Real *scale, const Real * /*shift*/) {
            const Coefficients<Real> f = of_group(g, true);
            const double r = double{f.gain} * f.weight;
            for (dim_t c = own.begin, i = 0; c < own.end; ++c, ++i) {
                as<Real>(out.origin)[c] = f.origin;
                as<Real>(out.gain)[c] = f.gain;
                as<Real>(out.offset)[c] = f.offset;
                as<Real>(out.slope)[c] = f.slope;
                as<Real>(out.weight)[c] = scale[i];
                if (!keeps_terms) continue;
                terms.first[c] = sums.first[c];
                terms.second[c] = sums.second[c] * r;
            }
            if (!frozen && f.weight == 1) return;
            for (dim_t c = own.begin, i = 0; c < own.end; ++c, ++i) {
                const Coefficients<double> member =
                    frozen ? Coefficients<double>{0, r * scale[i], 0, 0, 1}
                           : Coefficients<double>{f.origin, f.gain, f.offset, f.slope,
                                                  double{f.weight} * scale[i]};
                set_coefficients<Real>(out, c, real == bnorm_f32 ? backward_in_f32(member) : member,
                                       true);
            }
        });
        if (keeps_terms && count_ == 0) clear(terms, length(channels_));
    }

private:
    static constexpr bnorm_data_type_t real =
        sizeof(Real) == sizeof(double) ? bnorm_f64 : bnorm_f32;

    Coefficients<Real> of_group(dim_t g, bool backward) const {
        return {v_.f.origin[g], v_.f.gain[g], v_.f.offset[g], backward ? v_.f.slope[g] : 0,
                v_.f.weight[g]};
    }

    // Whether no product of two such values can overflow f32 or lose digits. Zeros count as
    // moderate.
    static bool are_moderate(const Real *values, dim_t count) {
        int32_t extremes = 0;
#pragma omp simd reduction(| : extremes)
        for (dim_t i = 0; i < count; ++i) {
            const Real size = std::fabs(values[i]);
            extremes |= size > 0x1p60F ? 1 : 0;
            extremes |= (size < 0x1p-60F ? 1 : 0) & (size > 0 ? 1 : 0);
        }
        return extremes == 0;
    }

    // Calls `visit(group, channels, scale, shift)` in order, with numbers that count from the
    // batch's first. The parameters start at the first of those channels.
    template <class Visit>
    void for_each_stretch(const Visit &visit) const {
        Real scale[channel_batch];
        Real shift[channel_batch];
        dim_t group = 0;
        dim_t group_end = (groups_.first + 1) * size_;
        for_each_piece(channels_, channel_batch, [&](Range piece) {
            const Indices at{piece.begin - sample_start_, length(piece), nullptr};
            math_.read(vectors_.scale, at, 1, scale);
            math_.read(vectors_.shift, at, 0, shift);
            for (dim_t begin = piece.begin, end = 0; begin < piece.end; begin = end) {
                end = smaller(group_end, piece.end);
                visit(group, Range{begin - channels_.begin, end - channels_.begin},
                      scale + (begin - piece.begin), shift + (begin - piece.begin));
                if (end < group_end) continue;
                ++group;
                group_end += size_;
            }
        });
    }

    // In f64, pooling about an outlier would cost digits that the result has room for.
    Real common_center(const Sums &members) const {
        const Real *centers = as<Real>(members.center);
        if (real == bnorm_f32) return centers[0];
        double above = 0;
        for (dim_t c = 1; c < size_; ++c) above += centers[c] - centers[0];
        return static_cast<Real>(centers[0] + above / static_cast<double>(size_));
    }

    void pool_moments(const Sums &sums) {
        const Real *centers = as<Real>(sums.center);
        for (dim_t g = 0, c = 0; g < groups_.count; ++g) {
            const double center = v_.center[g] = common_center(sums + c);
            Moments total{0, 0};
            for (const dim_t end = c + size_; c < end; ++c) {
                const Moments own =
                    moved_by(centers[c] - center, {sums.first[c], sums.second[c]}, count_);
                total = {total.first + own.first, total.second + own.second};
            }
            v_.first[g] = total.first;
            v_.second[g] = total.second;
        }
    }

    void pool_gradients(const Sums &sums) {
        math_.read(vectors_.mean, groups_, 0, v_.center);
        std::fill_n(v_.first, groups_.count, 0.0);
        std::fill_n(v_.second, groups_.count, 0.0);
        if (vectors_.frozen) return;
        for_each_stretch([&](dim_t g, Range own, const Real *scale, const Real * /*shift*/) {
            Moments total{v_.first[g], v_.second[g]};
            for (dim_t c = own.begin; c < own.end; ++c, ++scale)
                total = {total.first + sums.first[c] * *scale,
                         total.second + sums.second[c] * *scale};
            v_.first[g] = total.first;
            v_.second[g] = total.second;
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
