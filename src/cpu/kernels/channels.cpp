// The arithmetic on each channel, in f64. These are plain loops, vectorized by the compiler.
#include <cfloat>

#include "cpu/kernels/coefficient_range.hpp"
#include "cpu/kernels/moments.hpp"
#include "cpu/kernels/vectors.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

double total_of(const double *values, dim_t count) {
    double partial[4] = {};
    dim_t i = 0;
    for (; i + 4 <= count; i += 4) {
#pragma omp simd
        for (int k = 0; k < 4; ++k) partial[k] += values[i + k];
    }
    double total = (partial[0] + partial[2]) + (partial[1] + partial[3]);
    for (; i < count; ++i) total += values[i];
    return total;
}

void add_columns(const Tile &tile, const double *by_column, double *by_channel) {
    const dim_t width = tile.width;
    for (dim_t run = 0; run < tile.runs; ++run, by_channel += width) {
        if (width == 1) {
            *by_channel += total_of(by_column + run * tile.positions, tile.positions);
            continue;
        }
        for (dim_t position = 0; position < tile.positions; ++position, by_column += width) {
#pragma omp simd
            for (dim_t c = 0; c < width; ++c) by_channel[c] += by_column[c];
        }
    }
}

template <class Real>
Real *as(Array array) {
    return static_cast<Real *>(array.data);
}

template <class Real>
class Channels {
public:
    static void recenter(const Sums &sums, dim_t channels, double count) {
        const Totals s(sums);
        const double per_element = 1 / count;
#pragma omp simd
        for (dim_t c = 0; c < channels; ++c) s.recenter(c, count, per_element);
    }

    static bool center_far_channels(const Sums &sums, dim_t channels, double count) {
        const Totals s(sums);
        const double per_element = 1 / count;
        // Whether mean^2 > 4 * variance, or the squares have overflowed.
        const auto is_far = [=](dim_t c) {
            return (5 * per_element * s.first[c] * s.first[c] > 4 * s.second[c]) |
                   (s.second[c] > DBL_MAX);
        };
        dim_t far = 0;
#pragma omp simd reduction(| : far)
        for (dim_t c = 0; c < channels; ++c) far |= is_far(c) ? -1 : 0;
        if (far == 0) return false;
#pragma omp simd
        for (dim_t c = 0; c < channels; ++c) {
            s.center[c] = static_cast<Real>(is_far(c) ? s.first[c] * per_element : 0);
            s.first[c] = s.second[c] = 0;
        }
        return true;
    }

    static void merge(const Sums &total, const Sums &part, dim_t channels, double counted,
                      double count) {
        const Totals to(total);
        const Totals from(part);
        const double share = count / (counted + count);
#pragma omp simd
        for (dim_t c = 0; c < channels; ++c) {
            // Only sums about the mean have centers that differ. Those of a backward pass may not
            // be finite, and neither may the sums of an RMS, which must stay as they are.
            const double distance = static_cast<double>(from.center[c]) - to.center[c];
            const bool moves = (distance != 0) & !__builtin_isnan(distance);
            const auto center = static_cast<Real>(to.center[c] + distance * share);
            const auto about_center = [&](const Totals &s, double elements) {
                const Moments own{s.first[c], s.second[c]};
                const Moments moved =
                    moved_by(static_cast<double>(s.center[c]) - center, own, elements);
                return Moments{moves ? moved.first : own.first, moves ? moved.second : own.second};
            };
            const Moments old = about_center(to, counted);
            const Moments added = about_center(from, count);
            to.center[c] = moves ? center : to.center[c];
            to.first[c] = old.first + added.first;
            to.second[c] = old.second + added.second;
        }
    }

    static bool any_variance_is_lost(const ChannelVectors &v, const Indices &at, double smallest) {
        const Input<Real> variance(v.variance, at);
        const auto epsilon = static_cast<Real>(v.epsilon);
        int32_t lost = 0;
        const dim_t count = at.count;
#pragma omp simd reduction(| : lost)
        for (dim_t c = 0; c < count; ++c)
            lost |= is_lost(static_cast<Real>(variance[c]), epsilon, static_cast<Real>(smallest));
        return lost != 0;
    }

    static bool any_out_of_range(const Sums &sums, dim_t channels, double floor, double gradients) {
        const Totals s(sums);
        dim_t spoiled = 0;
#pragma omp simd reduction(| : spoiled)
        for (dim_t c = 0; c < channels; ++c) {
            const double first = magnitude(s.first[c]);
            const double second = magnitude(s.second[c]);
            const bool is_sound = (first + second <= DBL_MAX) & (second >= floor) &
                                  !are_faint(first, second, gradients);
            spoiled |= is_sound ? 0 : -1;
        }
        return spoiled != 0;
    }

    static bool from_moments(const ChannelVectors &v, const Indices &at, const Sums &sums,
                             const CoefficientArrays &out) {
        const Totals s(sums);
        if (v.phase == bnorm_phase_apply) {
            read_statistics(v, at, s);
        } else {
            average(v, at.count, s);
        }
        const auto mean = [=](dim_t c) { return s.mean(c); };
        const auto variance = [=](dim_t c) { return s.second[c]; };
        if (v.phase == bnorm_phase_reduce) {
            write_summary(v, at, mean, variance);
            return false;
        }

        double r[channel_batch];
        find_inverse_sd(v, at.count, variance, r);
        const bool weighs = set_forward(
            v, at, out, s.center, [=](dim_t c) { return s.first[c]; }, r, true);
        // A whole batch without a valid element has no statistics.
        if (v.phase == bnorm_phase_apply && Input<double>(v.summary[0], at)[0] == 0) return weighs;
        output<Real>(v.mean, at, [=](dim_t c) { return s.center[c]; });
        output<Real>(v.variance, at, variance);
        output<Real>(v.inv_std, at, [&](dim_t c) { return r[c]; });
        if (v.running_mean.data == nullptr) return weighs;
        double means[channel_batch];
        for (dim_t c = 0; c < at.count; ++c) means[c] = s.mean(c);
        update_running_statistics(v, at, means, s.second);
        return weighs;
    }

    // Without a scale, the gain is left as it is for the sums across the channels, which take no
    // weight.
    static bool from_given_statistics(const ChannelVectors &v, const Indices &at,
                                      const Sums & /*sums*/, const CoefficientArrays &out) {
        double r[channel_batch];
        read_inverse_sd(v, at, r);
        return set_forward(
            v, at, out, Input<Real>(v.mean, at), [](dim_t) { return 0.0; }, r,
            v.scale.data != nullptr);
    }

    static bool from_gradients(const ChannelVectors &v, const Indices &at, const Sums &sums,
                               const CoefficientArrays &out) {
        const Totals s(sums);
        double r[channel_batch];
        read_inverse_sd(v, at, r);
        if (v.phase == bnorm_phase_apply) {
            const Input<double> count(v.summary[0], at);
            read<double>(v.summary[1], at, 0, s.first);
            read<double>(v.summary[2], at, 0, s.second);
            set_backward(v, at, out, s, r, [&](dim_t c) { return 1 / count[c]; });
        } else {
#pragma omp simd
            for (dim_t c = 0; c < at.count; ++c) s.second[c] *= r[c];
            set_backward(v, at, out, s, r,
                         [per_element = 1 / v.count](dim_t) { return per_element; });
        }
        write_parameter_gradients(v, at, sums);
        return false;
    }

    static void write_parameter_gradients(const ChannelVectors &v, const Indices &at,
                                          const Sums &sums) {
        const auto diff_shift = [first = sums.first](dim_t c) { return first[c]; };
        const auto diff_scale = [second = sums.second](dim_t c) { return second[c]; };
        output<Real>(v.diff_shift, at, diff_shift);
        output<Real>(v.diff_scale, at, diff_scale);
        if (v.phase == bnorm_phase_reduce) write_summary(v, at, diff_shift, diff_scale);
    }

    [[gnu::noinline]] static void update_running_statistics(const ChannelVectors &v,
                                                            const Indices &at,
                                                            const double *batch_mean,
                                                            const double *batch_variance) {
        const Input<Real> old_mean(v.running_mean, at);
        const Input<Real> old_variance(v.running_variance, at);
        const double weight = v.batch_weight;
        if (weight == 0) return;
        // The moments of a whole batch bring their own counts.
        double correction[channel_batch];
        const auto correct = [&](double count) {
            return count == 0 ? 0 : variance_correction(count, v.unbiased);
        };
        if (v.phase == bnorm_phase_apply) {
            const Input<double> count(v.summary[0], at);
            for (dim_t c = 0; c < at.count; ++c) correction[c] = correct(count[c]);
        } else {
            const double same = correct(v.count);
            for (dim_t c = 0; c < at.count; ++c) correction[c] = same;
        }

        const double limit = v.running_limit;
        const double old_weight = 1 - weight;
        const dim_t channels = at.count;
        double means[channel_batch];
        double variances[channel_batch];
#pragma omp simd
        for (dim_t c = 0; c < channels; ++c) {
            // With no weight, even a NaN must not count.
            const auto blend = [&](double old, double batch) {
                return (old_weight == 0 ? 0 : old_weight * old) + weight * batch;
            };
            const double mean = blend(old_mean[c], batch_mean[c]);
            const double variance = blend(old_variance[c], batch_variance[c] * correction[c]);
            const bool in_range = (__builtin_fabs(mean) <= limit) & (variance <= limit);
            const bool updates = (correction[c] != 0) & (in_range | (limit == 0));
            means[c] = updates ? mean : old_mean[c];
            variances[c] = updates ? variance : old_variance[c];
        }
        output<Real>(v.running_mean, at, [&](dim_t c) { return means[c]; });
        output<Real>(v.running_variance, at, [&](dim_t c) { return variances[c]; });
    }

private:
    static constexpr bool is_wide = type_of<Real> == bnorm_f64;

    // Sums, with their type. Once averaged, the mean is `center + first` and `second` the variance.
    struct Totals {
        explicit Totals(const Sums &sums)
            : center(as<Real>(sums.center)), first(sums.first), second(sums.second) {}

        void recenter(dim_t c, double count, double per_element) const {
            const auto mean = static_cast<Real>(center[c] + first[c] * per_element);
            const Moments moved =
                moved_by(static_cast<double>(center[c]) - mean, {first[c], second[c]}, count);
            center[c] = mean;
            first[c] = moved.first;
            second[c] = moved.second;
        }

        double mean(dim_t c) const { return center[c] + first[c]; }

        Real *center;
        double *first;
        double *second;
    };

    static void average(const ChannelVectors &v, dim_t channels, Totals s) {
        const double count = v.count;
        const double per_element = 1 / count;
        // Nothing can sum f64 again. Squares that overflowed would otherwise give zeros.
        for (dim_t c = 0; is_wide && c < channels; ++c) {
            if (s.second[c] > DBL_MAX && __builtin_isfinite(s.first[c]))
                s.second[c] = __builtin_nan("");
        }
        if (v.about_zero) {
#pragma omp simd
            for (dim_t c = 0; c < channels; ++c) {
                s.first[c] = 0;
                s.second[c] *= per_element;
            }
            return;
        }
#pragma omp simd
        for (dim_t c = 0; c < channels; ++c) {
            // About its own mean, a constant channel's sums are exactly zero.
            s.recenter(c, count, per_element);
            const double excess = s.first[c] * per_element;
            const double variance = s.second[c] * per_element - excess * excess;
            s.first[c] = excess;
            s.second[c] = variance < 0 ? 0 : variance;
        }
    }

    static void read_statistics(const ChannelVectors &v, const Indices &at, Totals s) {
        const Input<double> mean(v.summary[1], at);
        const Input<double> variance(v.summary[2], at);
        for (dim_t c = 0; c < at.count; ++c) {
            s.center[c] = static_cast<Real>(mean[c]);
            s.first[c] = mean[c] - s.center[c];
            s.second[c] = variance[c];
        }
    }

    template <class First, class Second>
    static void write_summary(const ChannelVectors &v, const Indices &at, const First &first,
                              const Second &second) {
        output<double>(v.summary[0], at, [count = v.count](dim_t) { return count; });
        output<double>(v.summary[1], at, first);
        output<double>(v.summary[2], at, second);
    }

    template <class Variance>
    static void find_inverse_sd(const ChannelVectors &v, dim_t channels, const Variance &variance,
                                double *r) {
        const double epsilon = v.epsilon;
        if (v.frozen) {  // NOLINT(bugprone-branch-clone): it does not look inside the loops.
#pragma omp simd
            for (dim_t c = 0; c < channels; ++c) r[c] = inverse_sd(variance(c), epsilon, true);
        } else {
#pragma omp simd
            for (dim_t c = 0; c < channels; ++c) r[c] = inverse_sd(variance(c), epsilon, false);
        }
    }

    static void read_inverse_sd(const ChannelVectors &v, const Indices &at, double *r) {
        const Input<Real> given(v.inv_std.data ? v.inv_std : v.variance, at);
        if (v.inv_std.data) {
            for (dim_t c = 0; c < at.count; ++c) r[c] = given[c];
        } else {
            find_inverse_sd(
                v, at.count, [&](dim_t c) { return given[c]; }, r);
        }
        if (v.found_inv_std.data == nullptr) return;
        const Input<double> found(v.found_inv_std, at);
        for (dim_t c = 0; c < at.count; ++c) r[c] = found[c] != 0 ? found[c] : r[c];
    }

    // The mean is `center + excess`. Returns whether any weight may be other than 1.
    template <class Center, class Excess>
    static bool set_forward(const ChannelVectors &v, const Indices &at,
                            const CoefficientArrays &given, const Center &center,
                            const Excess &excess, const double *r, bool may_weigh) {
        const Input<Real> scale(v.scale, at, 1);
        const Input<Real> shift(v.shift, at);
        const auto exact = [&](dim_t c) {
            const double gain = scale[c] * r[c];
            return Coefficients<double>{center[c] / -2, 2 * gain,
                                        shift[c] - (excess(c) == 0 ? 0 : excess(c) * gain), 0, 1};
        };
        const CoefficientArrays out = given;
        const dim_t channels = at.count;
        int64_t misfits = 0;
#pragma omp simd reduction(| : misfits)
        for (dim_t c = 0; c < channels; ++c) {
            set_coefficients<Real>(out, c, exact(c), false);
            misfits |= fits_f32(exact(c).gain) ? 0 : 1;
        }
        if (is_wide || misfits == 0 || !may_weigh) return false;
        bool weighs = false;
        for (dim_t c = 0; c < channels; ++c) {
            const Coefficients<double> f = forward_in_f32(exact(c));
            set_coefficients<Real>(out, c, f, false);
            weighs = weighs || f.weight != 1;
        }
        return weighs;
    }

    // The sums are diff_shift and diff_scale.
    template <class PerElement>
    static void set_backward(const ChannelVectors &v, const Indices &at,
                             const CoefficientArrays &given, Totals s, const double *r,
                             const PerElement &per_element) {
        const Input<Real> scale(v.scale, at, 1);
        const double mean_matters = v.about_zero ? 0 : 1;
        const auto exact = [&](dim_t c) {
            return Coefficients<double>{s.center[c] / -2.0, scale[c] * r[c],
                                        -s.first[c] * per_element(c) * mean_matters,
                                        -2 * r[c] * s.second[c] * per_element(c), 1};
        };
        const CoefficientArrays out = given;
        const dim_t channels = at.count;
        int64_t misfits = 0;
#pragma omp simd reduction(| : misfits)
        for (dim_t c = 0; c < channels; ++c) {
            set_coefficients<Real>(out, c, exact(c), true);
            misfits |= fits_f32(exact(c).gain) ? 0 : 1;
            misfits |= fits_f32(exact(c).offset) ? 0 : 1;
            misfits |= fits_f32(exact(c).slope) ? 0 : 1;
        }
        if (is_wide || misfits == 0) return;
        for (dim_t c = 0; c < channels; ++c) {
            // Constant statistics need only the gain.
            const Coefficients<double> f = exact(c);
            set_coefficients<Real>(
                out, c, backward_in_f32(v.frozen ? Coefficients<double>{0, f.gain, 0, 0, 1} : f),
                true);
        }
    }
};

template <class Real>
constexpr ChannelKernels kernels_in{
    Channels<Real>::recenter,
    Channels<Real>::center_far_channels,
    Channels<Real>::merge,
    Channels<Real>::any_out_of_range,
    Channels<Real>::any_variance_is_lost,
    add_columns,
    read<Real>,
    write<Real>,
    Channels<Real>::write_parameter_gradients,
    Channels<Real>::update_running_statistics,
    Channels<Real>::from_moments,
    Channels<Real>::from_given_statistics,
    Channels<Real>::from_gradients,
    sizeof(Real) == sizeof(float) ? group_kernels.f32 : group_kernels.f64};

}  // namespace

const ByReal<ChannelKernels> channel_kernels{kernels_in<float>, kernels_in<double>};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
