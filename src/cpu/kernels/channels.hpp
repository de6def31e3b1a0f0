// The arithmetic on each channel, in f64. These are plain loops, vectorized by the compiler.
#pragma once

#include <cfloat>

#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

struct Moments {
    double first;
    double second;
};

// The sums of d and d * d that channel `c` would have about another center.
inline Moments moments_about(float center, const Sums &sums, dim_t c, double count) {
    const double step = static_cast<double>(sums.center[c]) - center;
    const double first = sums.first[c] + count * step;
    return {first, sums.second[c] + step * (sums.first[c] + first)};
}

inline void recenter(Sums &sums, dim_t channels, double count) {
    const double per_element = 1 / count;
    for (dim_t c = 0; c < channels; ++c) {
        const auto mean = static_cast<float>(sums.center[c] + sums.first[c] * per_element);
        const Moments moved = moments_about(mean, sums, c, count);
        sums.center[c] = mean;
        sums.first[c] = moved.first;
        sums.second[c] = moved.second;
    }
}

inline void merge(Sums &total, const Sums &part, dim_t channels, double count) {
    for (dim_t c = 0; c < channels; ++c) {
        const Moments moved = moments_about(total.center[c], part, c, count);
        total.first[c] += moved.first;
        total.second[c] += moved.second;
    }
}

inline bool any_out_of_range(const Sums &sums, Range channels, double floor) {
    dim_t spoiled = 0;
    for (dim_t c = channels.begin; c < channels.end; ++c) {
        const double size = __builtin_fabs(sums.second[c]);
        spoiled += size + __builtin_fabs(sums.first[c]) <= DBL_MAX && size >= floor ? 0 : 1;
    }
    return spoiled != 0;
}

// A block of an optional per-channel input.
class ValuesOr {
public:
    ValuesOr(const float *values, Range channels, float otherwise)
        : values_(values ? values + channels.begin : defaults_) {
        if (values != nullptr) return;
        for (dim_t c = 0; c < length(channels); ++c) defaults_[c] = otherwise;
    }

    double operator[](dim_t c) const { return values_[c]; }

private:
    float defaults_[max_block];
    const float *values_;
};

// Writes a block of an optional per-channel output.
template <class Value>
void write_if_wanted(float *output, Range channels, const Value &value) {
    if (output == nullptr) return;
    for (dim_t c = 0; c < length(channels); ++c) {
        output[channels.begin + c] = static_cast<float>(value(c));
    }
}

// A batch without any spread has nothing to scale, even if epsilon is 0.
inline double inverse_sd(double variance, double epsilon, bool given) {
    const double inverse = 1 / __builtin_sqrt(variance + epsilon);
    return variance + epsilon == 0 && !given ? 0 : inverse;
}

// The mean is `center + excess`.
inline void set_forward(Coefficients &out, dim_t c, float center, double excess, double gain,
                        double shift) {
    out.origin[c] = -0.5F * center;
    out.gain[c] = static_cast<float>(2 * gain);
    out.offset[c] = static_cast<float>(shift - (excess == 0 ? 0 : excess * gain));
}

inline void from_moments(const Parameters &p, Range channels, Sums &sums, Coefficients &out) {
    // About its own mean, a constant channel's sums are exactly zero.
    recenter(sums, length(channels), p.count);
    const double per_element = 1 / p.count;
    const auto excess = [&](dim_t c) { return sums.first[c] * per_element; };
    const auto variance = [&](dim_t c) {
        const double value = sums.second[c] * per_element - excess(c) * excess(c);
        return value < 0 ? 0 : value;
    };
    const ValuesOr scale(p.scale, channels, 1);
    const ValuesOr shift(p.shift, channels, 0);
    const double epsilon = p.epsilon;
#pragma omp simd
    for (dim_t c = 0; c < length(channels); ++c) {
        set_forward(out, c, sums.center[c], excess(c),
                    scale[c] * inverse_sd(variance(c), epsilon, false), shift[c]);
    }
    write_if_wanted(p.mean, channels, [&](dim_t c) { return sums.center[c]; });
    write_if_wanted(p.variance, channels, variance);
}

inline void from_given_statistics(const Parameters &p, Range channels, Coefficients &out) {
    const float *mean = p.mean + channels.begin;
    const float *variance = p.variance + channels.begin;
    const ValuesOr scale(p.scale, channels, 1);
    const ValuesOr shift(p.shift, channels, 0);
    const double epsilon = p.epsilon;
#pragma omp simd
    for (dim_t c = 0; c < length(channels); ++c) {
        set_forward(out, c, mean[c], 0, scale[c] * inverse_sd(variance[c], epsilon, true),
                    shift[c]);
    }
}

inline void from_gradients(const Parameters &p, Range channels, const Sums &sums, bool frozen,
                           Coefficients &out) {
    const float *variance = p.variance + channels.begin;
    const ValuesOr scale(p.scale, channels, 1);
    const double epsilon = p.epsilon;
    const double per_element = 1 / p.count;
    float diff_scale[max_block];
#pragma omp simd
    for (dim_t c = 0; c < length(channels); ++c) {
        const double r = inverse_sd(variance[c], epsilon, frozen);
        diff_scale[c] = static_cast<float>(sums.second[c] * r);
        out.origin[c] = -0.5F * sums.center[c];
        out.gain[c] = static_cast<float>(scale[c] * r);
        out.offset[c] = static_cast<float>(-sums.first[c] * per_element);
        out.slope[c] = static_cast<float>(-2 * r * r * sums.second[c] * per_element);
    }
    write_if_wanted(p.diff_scale, channels, [&](dim_t c) { return diff_scale[c]; });
    write_if_wanted(p.diff_shift, channels, [&](dim_t c) { return sums.first[c]; });
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
