// The arithmetic on each channel, in f64. These are plain loops, vectorized by the compiler.
#pragma once

#include <cfloat>

#include "cpu/kernels/formulas.hpp"
#include "cpu/kernels/vectors.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

struct Moments {
    double first;
    double second;
};

// The sums of d and d * d about a center that is `step` lower.
inline Moments moved_by(double step, Moments sums, double count) {
    const double first = sums.first + count * step;
    return {first, sums.second + step * (sums.first + first)};
}

// A batch without any spread has nothing to scale, even if epsilon is 0.
inline double inverse_sd(double variance, double epsilon, bool given) {
    const double inverse = 1 / __builtin_sqrt(variance + epsilon);
    return variance + epsilon == 0 && !given ? 0 : inverse;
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
        for (dim_t c = 0; c < channels; ++c) far += is_far(c) ? 1 : 0;
        if (far == 0) return false;
#pragma omp simd
        for (dim_t c = 0; c < channels; ++c) {
            s.center[c] = static_cast<Real>(is_far(c) ? s.first[c] * per_element : 0);
            s.first[c] = s.second[c] = 0;
        }
        return true;
    }

    static void merge(const Sums &total, const Sums &part, dim_t channels, double count) {
        const Totals to(total);
        const Totals from(part);
#pragma omp simd
        for (dim_t c = 0; c < channels; ++c) {
            const double step = static_cast<double>(from.center[c]) - to.center[c];
            const Moments moved = moved_by(step, {from.first[c], from.second[c]}, count);
            to.first[c] += moved.first;
            to.second[c] += moved.second;
        }
    }

    static bool any_out_of_range(const Sums &sums, dim_t channels, double floor) {
        dim_t spoiled = 0;
        for (dim_t c = 0; c < channels; ++c) {
            const double size = __builtin_fabs(sums.second[c]);
            spoiled += size + __builtin_fabs(sums.first[c]) <= DBL_MAX && size >= floor ? 0 : 1;
        }
        return spoiled != 0;
    }

    static void from_moments(const Parameters &p, const Indices &at, const Sums &sums,
                             const Coefficients &out) {
        const Totals s(sums);
        if (p.phase == bnorm_phase_apply) {
            read_statistics(p, at, s);
        } else {
            average(p, at.count, s);
        }
        const auto mean = [=](dim_t c) { return s.mean(c); };
        const auto variance = [=](dim_t c) { return s.second[c]; };
        if (p.phase == bnorm_phase_reduce) return write_summary(p, at, mean, variance);

        double r[channel_batch];
        find_inverse_sd(p, at.count, variance, r);
        set_forward(
            p, at, out, s.center, [=](dim_t c) { return s.first[c]; }, r);
        output<Real>(p.mean, at, [=](dim_t c) { return s.center[c]; });
        output<Real>(p.variance, at, variance);
        output<Real>(p.inv_std, at, [&](dim_t c) { return r[c]; });
        if (p.running_mean.data) update_running_statistics(p, at, s);
    }

    static void from_given_statistics(const Parameters &p, const Indices &at, const Sums & /*sums*/,
                                      const Coefficients &out) {
        double r[channel_batch];
        read_inverse_sd(p, at, r);
        set_forward(
            p, at, out, Input<Real>(p.mean, at), [](dim_t) { return 0.0; }, r);
    }

    static void from_gradients(const Parameters &p, const Indices &at, const Sums &sums,
                               const Coefficients &out) {
        const Totals s(sums);
        double r[channel_batch];
        read_inverse_sd(p, at, r);
        if (p.phase == bnorm_phase_apply) {
            const Input<double> count(p.summary[0], at);
            read<double>(p.summary[1], at, 0, {s.first, bnorm_f64});
            read<double>(p.summary[2], at, 0, {s.second, bnorm_f64});
            set_backward(p, at, out, s, r, [&](dim_t c) { return 1 / count[c]; });
        } else {
#pragma omp simd
            for (dim_t c = 0; c < at.count; ++c) s.second[c] *= r[c];
            set_backward(p, at, out, s, r,
                         [per_element = 1 / p.count](dim_t) { return per_element; });
        }
        from_parameter_gradients(p, at, sums, out);
    }

    static void from_parameter_gradients(const Parameters &p, const Indices &at, const Sums &sums,
                                         const Coefficients & /*out*/) {
        const auto diff_shift = [first = sums.first](dim_t c) { return first[c]; };
        const auto diff_scale = [second = sums.second](dim_t c) { return second[c]; };
        output<Real>(p.diff_shift, at, diff_shift);
        output<Real>(p.diff_scale, at, diff_scale);
        if (p.phase == bnorm_phase_reduce) write_summary(p, at, diff_shift, diff_scale);
    }

private:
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

    static void average(const Parameters &p, dim_t channels, Totals s) {
        const double count = p.count;
        const double per_element = 1 / count;
        if (p.about_zero) {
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

    static void read_statistics(const Parameters &p, const Indices &at, Totals s) {
        const Input<double> mean(p.summary[1], at);
        const Input<double> variance(p.summary[2], at);
        for (dim_t c = 0; c < at.count; ++c) {
            s.center[c] = static_cast<Real>(mean[c]);
            s.first[c] = mean[c] - s.center[c];
            s.second[c] = variance[c];
        }
    }

    template <class First, class Second>
    static void write_summary(const Parameters &p, const Indices &at, const First &first,
                              const Second &second) {
        output<double>(p.summary[0], at, [count = p.count](dim_t) { return count; });
        output<double>(p.summary[1], at, first);
        output<double>(p.summary[2], at, second);
    }

    template <class Variance>
    static void find_inverse_sd(const Parameters &p, dim_t channels, const Variance &variance,
                                double *r) {
        const double epsilon = p.epsilon;
        if (p.frozen) {  // NOLINT(bugprone-branch-clone): it does not look inside the loops.
#pragma omp simd
            for (dim_t c = 0; c < channels; ++c) r[c] = inverse_sd(variance(c), epsilon, true);
        } else {
#pragma omp simd
            for (dim_t c = 0; c < channels; ++c) r[c] = inverse_sd(variance(c), epsilon, false);
        }
    }

    static void read_inverse_sd(const Parameters &p, const Indices &at, double *r) {
        const Input<Real> given(p.inv_std.data ? p.inv_std : p.variance, at);
        if (p.inv_std.data) {
            for (dim_t c = 0; c < at.count; ++c) r[c] = given[c];
        } else {
            find_inverse_sd(
                p, at.count, [&](dim_t c) { return given[c]; }, r);
        }
    }

    // The mean is `center + excess`.
    template <class Center, class Excess>
    static void set_forward(const Parameters &p, const Indices &at, const Coefficients &out,
                            const Center &center, const Excess &excess, const double *r) {
        const Input<Real> scale(p.scale, at, 1);
        const Input<Real> shift(p.shift, at);
        const Factors<Real *> f = factors_in(out);
        const dim_t channels = at.count;
#pragma omp simd
        for (dim_t c = 0; c < channels; ++c) {
            const double gain = scale[c] * r[c];
            f.origin[c] = static_cast<Real>(center[c]) / -2;
            f.gain[c] = static_cast<Real>(2 * gain);
            f.offset[c] = static_cast<Real>(shift[c] - (excess(c) == 0 ? 0 : excess(c) * gain));
        }
    }

    // The sums are diff_shift and diff_scale.
    template <class PerElement>
    static void set_backward(const Parameters &p, const Indices &at, const Coefficients &out,
                             Totals s, const double *r, const PerElement &per_element) {
        const Input<Real> scale(p.scale, at, 1);
        const Factors<Real *> f = factors_in(out);
        const double mean_matters = p.about_zero ? 0 : 1;
        const dim_t channels = at.count;
#pragma omp simd
        for (dim_t c = 0; c < channels; ++c) {
            f.origin[c] = s.center[c] / -2;
            f.gain[c] = static_cast<Real>(scale[c] * r[c]);
            f.offset[c] = static_cast<Real>(-s.first[c] * per_element(c) * mean_matters);
            f.slope[c] = static_cast<Real>(-2 * r[c] * s.second[c] * per_element(c));
        }
    }

    static Factors<Real *> factors_in(const Coefficients &c) {
        return {as<Real>(c.origin), as<Real>(c.gain), as<Real>(c.offset), as<Real>(c.slope)};
    }

    static void update_running_statistics(const Parameters &p, const Indices &at, Totals s) {
        const Input<Real> old_mean(p.running_mean, at);
        const Input<Real> old_variance(p.running_variance, at);
        const double weight = p.batch_weight;
        if (weight == 0) return;
        // The moments of a whole batch bring their own counts.
        double correction[channel_batch];
        const auto correct = [&](double count) {
            return count == 0 ? 0 : p.unbiased && count > 1 ? count / (count - 1) : 1;
        };
        if (p.phase == bnorm_phase_apply) {
            const Input<double> count(p.summary[0], at);
            for (dim_t c = 0; c < at.count; ++c) correction[c] = correct(count[c]);
        } else {
            const double same = correct(p.count);
            for (dim_t c = 0; c < at.count; ++c) correction[c] = same;
        }

        const double limit = p.running_limit;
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
            const double mean = blend(old_mean[c], s.mean(c));
            const double variance = blend(old_variance[c], s.second[c] * correction[c]);
            const bool in_range = (__builtin_fabs(mean) <= limit) & (variance <= limit);
            const bool updates = (correction[c] != 0) & (in_range | (limit == 0));
            means[c] = updates ? mean : old_mean[c];
            variances[c] = updates ? variance : old_variance[c];
        }
        output<Real>(p.running_mean, at, [&](dim_t c) { return means[c]; });
        output<Real>(p.running_variance, at, [&](dim_t c) { return variances[c]; });
    }
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
