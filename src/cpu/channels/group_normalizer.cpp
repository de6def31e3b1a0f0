#include "cpu/channels/group_normalizer.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/kernels/coefficient_range.hpp"
#include "cpu/kernels/moments.hpp"
#include "cpu/platform/host_storage.hpp"

namespace bnorm::impl::cpu {
namespace {

constexpr dim_t group_batch = 32;

dim_t count_sample_terms(const Problem &problem) {
    const dim_t channels = problem.space.channels.count();
    if (problem.diff_scale || problem.diff_shift) return channels;
    return problem.running_mean ? channels / problem.space.groups.size : 0;
}

template <class Real>
Real *as(Array array) {
    return static_cast<Real *>(array.data);
}

}  // namespace

// Finishes the channels of a few groups of one sample.
template <class Real>
class GroupNormalizer::Batch {
public:
    Batch(const GroupNormalizer &owner, Range channels, dim_t sample_start)
        : owner_(owner),
          math_(owner.math_in(real)),
          channels_(channels),
          sample_start_(sample_start),
          size_(owner.groups_.size),
          groups_{channels.begin / size_, (channels.end - 1) / size_ - channels.begin / size_ + 1,
                  nullptr},
          count_(static_cast<double>(
              owner.mask_.of(sample_start).count({0, owner.reduction_.positions.count()}))) {}

    // Without sums, the statistics are given.
    [[gnu::noinline]] void forward(const Sums *sums, const CoefficientArrays &out) {
        if (sums && count_ == 0) return forward_with_nothing();
        if (sums) pool_moments(*sums);
        finish(sums ? math_.from_moments : math_.from_given_statistics);
        if (sums && owner_.values_per_sample_ > 0) keep_statistics();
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
                owner_.note_weights(member.weight != 1);
            }
        });
    }

    [[gnu::noinline]] void backward(const Sums &sums, const CoefficientArrays &out) {
        const bool frozen = owner_.vectors_.frozen;
        pool_gradients(sums);
        finish(math_.from_gradients);
        const bool keeps_terms = owner_.values_per_sample_ > 0;
        const Sums terms = keeps_terms ? owner_.of_samples_ + channels_.begin : Sums{};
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
            math_.read(owner_.vectors_.scale, at, 1, scale);
            math_.read(owner_.vectors_.shift, at, 0, shift);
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
        math_.read(owner_.vectors_.mean, groups_, 0, v_.center);
        std::fill_n(v_.first, groups_.count, 0.0);
        std::fill_n(v_.second, groups_.count, 0.0);
        if (owner_.vectors_.frozen) return;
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
        ChannelVectors vectors = owner_.of_groups_;
        vectors.count = count_ * static_cast<double>(size_);
        kernel(vectors, groups_, v_.sums(), v_.coefficients());
    }

    // A mask leaves this sample nothing, so it has the zeros of an empty tensor as statistics.
    void forward_with_nothing() const {
        const Real zeros[group_batch] = {};
        const ChannelVectors &v = owner_.of_groups_;
        for (const Array output : {v.mean, v.variance, v.inv_std}) {
            if (output.data) math_.write(zeros, output, groups_);
        }
    }

    void keep_statistics() const {
        const Sums kept = owner_.of_samples_ + groups_.first;
        const double correction =
            variance_correction(count_ * static_cast<double>(size_), owner_.vectors_.unbiased);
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

    const GroupNormalizer &owner_;
    const ChannelKernels &math_;
    Range channels_;
    dim_t sample_start_;
    dim_t size_;
    Indices groups_;
    double count_;  // The valid positions of each channel.
    Values v_;
};

dim_t GroupNormalizer::sample_bytes(const Problem &problem) {
    const dim_t terms = count_sample_terms(problem);
    return terms > 0 ? (2 * terms + 8) * size_of(bnorm_f64) : 0;
}

GroupNormalizer::GroupNormalizer(const PlannedReduction &planned, const Arguments &args,
                                 Reach reach, void *scratch)
    : Phases(planned, args, reach, center_for(planned.reduction.problem)),
      groups_(problem_.space.groups),
      of_groups_(vectors_) {
    ChannelVectors &v = of_groups_;
    v.scale = v.shift = v.diff_scale = v.diff_shift = v.running_mean = v.running_variance = {};
    if (vectors_.diff_scale.data || vectors_.diff_shift.data)
        values_per_sample_ = groups_.sample_channels;
    if (vectors_.running_mean.data) values_per_sample_ = groups_.sample_channels / groups_.size;
    if (values_per_sample_ == 0) return;
    auto *terms = static_cast<double *>(align_to_cache_line(scratch));
    of_samples_ = {{}, terms, terms + count_sample_terms(problem_)};
}

template <class Visit>
void GroupNormalizer::for_each_batch(Range block, bnorm_data_type_t real,
                                     const Visit &visit) const {
    const Range all = without_padding(block);
    for (Range batch{0, all.begin}; batch.end < all.end;) {
        const dim_t sample_start = round_down(batch.end, groups_.sample_channels);
        batch = {batch.end, std::min({all.end, sample_start + groups_.sample_channels,
                                      (batch.end / groups_.size + group_batch) * groups_.size})};
        if (real == bnorm_f64) {
            visit(Batch<double>(*this, batch, sample_start), batch.begin - block.begin);
        } else {
            visit(Batch<float>(*this, batch, sample_start), batch.begin - block.begin);
        }
    }
}

void GroupNormalizer::finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                             bool /*writes*/) const {
    for_each_batch(block, real(), [&](auto &&groups, dim_t done) {
        const Sums sums = total + done;
        if (problem_.backward) return groups.backward(sums, coefficients + done);
        groups.forward(vectors_.frozen ? nullptr : &sums, coefficients + done);
    });
    zero_padding_of(block, coefficients);
}

void GroupNormalizer::bind_forward_values(Range block, const CoefficientArrays &room,
                                          Binding &binding) const {
    for_each_batch(block, room.gain.type,
                   [&](auto &&groups, dim_t done) { groups.forward(nullptr, room + done); });
    binding.forward = {room, block.begin};
}

void GroupNormalizer::add_up_samples(Range values) const {
    const dim_t samples = reduction_.channels.count() / groups_.sample_channels;
    for_each_piece(values, group_batch, [&](Range piece) {
        double first[group_batch] = {};
        double second[group_batch] = {};
        double counted = 0;
        for (dim_t sample = 0; sample < samples; ++sample) {
            const ValidPositions valid = mask_.of(sample * groups_.sample_channels);
            if (valid.count({0, reduction_.positions.count()}) == 0) continue;
            ++counted;
            const Sums own = of_samples_ + (sample * values_per_sample_ + piece.begin);
            for (dim_t i = 0; i < length(piece); ++i) {
                first[i] += own.first[i];
                second[i] += own.second[i];
            }
        }
        const ChannelKernels &math = math_in(real());
        const Indices at{piece.begin, length(piece), nullptr};
        if (problem_.backward)
            return math.write_parameter_gradients(vectors_, at, {{}, first, second});
        if (counted == 0) return;
        for (dim_t i = 0; i < length(piece); ++i) {
            first[i] /= counted;
            second[i] /= counted;
        }
        // Each sample corrected its own variance.
        ChannelVectors running = vectors_;
        running.unbiased = false;
        math.update_running_statistics(running, at, first, second);
    });
}

}  // namespace bnorm::impl::cpu
