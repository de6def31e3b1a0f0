// From the channels of some groups to the groups, and back.
#include "cpu/kernels/coefficient_range.hpp"
#include "cpu/kernels/moments.hpp"
#include "cpu/kernels/positions.hpp"
#include "cpu/kernels/tables.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

using WideTag = TagOf<double>;
using Wide = hn::Vec<WideTag>;
constexpr dim_t wide_lanes = vector_lanes<double>;

HWY_INLINE Wide load_wide(const double *values) { return hn::LoadU(WideTag(), values); }
HWY_INLINE Wide load_wide(const float *values) {
    return hn::PromoteTo(WideTag(), hn::LoadU(hn::Rebind<float, WideTag>(), values));
}
HWY_INLINE double total_of(Wide values) { return hn::GetLane(hn::SumOfLanes(WideTag(), values)); }

// Calls `visit(group, channels)` for what there is of each group.
template <class Visit>
HWY_INLINE void for_each_group(const Members &members, const Visit &visit) {
    Range own{0, 0};
    for (dim_t g = 0, end = members.size - members.skipped; own.end < members.count; ++g) {
        own = {own.end, smaller(end, members.count)};
        visit(g, own);
        end += members.size;
    }
}

// Whether no product of two such values can overflow f32 or lose digits. Zeros count as moderate.
HWY_INLINE int32_t is_moderate(float value) {
    const float size = magnitude(value);
    return (size <= 0x1p60F) & ((size >= 0x1p-60F) | (size == 0));
}

template <class Real>
struct GroupMath {
    static void pool_moments(const Members &members, const Sums &sums, double count,
                             const Sums &pooled) {
        const Real *centers = as<Real>(sums.center);
        for_each_group(members, [&](dim_t g, Range own) {
            const double center = as<Real>(pooled.center)[g] = common_center(centers, own);
            Moments total{0, 0};
            dim_t c = own.begin;
            // This is moved_by(), for whole vectors of channels.
            if (length(own) >= wide_lanes) {
                Wide first = hn::Zero(WideTag());
                Wide second = first;
                for (; c + wide_lanes <= own.end; c += wide_lanes) {
                    const Wide step = hn::Sub(load_wide(centers + c), hn::Set(WideTag(), center));
                    const Wide before = load_wide(sums.first + c);
                    const Wide after = hn::Add(before, hn::Mul(hn::Set(WideTag(), count), step));
                    first = hn::Add(first, after);
                    second = hn::Add(second, hn::Add(load_wide(sums.second + c),
                                                     hn::Mul(step, hn::Add(before, after))));
                }
                total = {total_of(first), total_of(second)};
            }
            for (; c < own.end; ++c) {
                const Moments moved =
                    moved_by(centers[c] - center, {sums.first[c], sums.second[c]}, count);
                total = {total.first + moved.first, total.second + moved.second};
            }
            pooled.first[g] = total.first;
            pooled.second[g] = total.second;
        });
    }

    static void pool_gradients(const Members &members, const Sums &sums, const Sums &pooled) {
        const auto *scale = static_cast<const Real *>(members.scale);
        for_each_group(members, [&](dim_t g, Range own) {
            pooled.first[g] += weighted_sum(sums.first, scale, own);
            pooled.second[g] += weighted_sum(sums.second, scale, own);
        });
    }

    static bool share_forward(const Members &members, const CoefficientArrays &of_groups,
                              const void *shifts, const CoefficientArrays &out) {
        const Shared f(members, of_groups, false);
        const auto *scale = static_cast<const Real *>(members.scale);
        const auto *shift = static_cast<const Real *>(shifts);
        const CoefficientArrays to = out;
        const dim_t count = members.count;
        int32_t are_plain = 1;
#pragma omp simd reduction(& : are_plain)
        for (dim_t c = 0; c < count; ++c) {
            const Real shifted = f.offset[c] * scale[c] + shift[c];
            as<Real>(to.origin)[c] = f.origin[c];
            as<Real>(to.gain)[c] = f.gain[c] * scale[c];
            as<Real>(to.offset)[c] = f.offset[c] == 0 ? shift[c] : shifted;
            as<Real>(to.weight)[c] = 1;
            if constexpr (is_narrow)
                are_plain &= (f.weight[c] == 1) & is_moderate(f.gain[c]) & is_moderate(scale[c]);
        }
        bool weighs = false;
        for (dim_t c = 0; are_plain == 0 && c < count; ++c) {
            const Coefficients<double> member =
                forward_in_f32({f.origin[c], double{f.gain[c]} * scale[c], as<Real>(to.offset)[c],
                                0, f.weight[c]});
            set_coefficients<Real>(to, c, member, false);
            weighs = weighs || member.weight != 1;
        }
        return weighs;
    }

    static void share_backward(const Members &members, const CoefficientArrays &of_groups,
                               bool frozen, double *second_sums, const CoefficientArrays &out) {
        const Shared f(members, of_groups, true);
        const auto *scale = static_cast<const Real *>(members.scale);
        const CoefficientArrays to = out;
        const dim_t count = members.count;
        const auto inverse_sd = [&](dim_t c) { return double{f.gain[c]} * f.weight[c]; };
        int32_t are_plain = frozen ? 0 : 1;
#pragma omp simd reduction(& : are_plain)
        for (dim_t c = 0; c < count; ++c) {
            as<Real>(to.origin)[c] = f.origin[c];
            as<Real>(to.gain)[c] = f.gain[c];
            as<Real>(to.offset)[c] = f.offset[c];
            as<Real>(to.slope)[c] = f.slope[c];
            as<Real>(to.weight)[c] = scale[c];
            are_plain &= f.weight[c] == 1 ? 1 : 0;
        }
        if (second_sums != nullptr) {
#pragma omp simd
            for (dim_t c = 0; c < count; ++c) second_sums[c] *= inverse_sd(c);
        }
        for (dim_t c = 0; are_plain == 0 && c < count; ++c) {
            if (!frozen && f.weight[c] == 1) continue;
            const Coefficients<double> member =
                frozen ? Coefficients<double>{0, inverse_sd(c) * scale[c], 0, 0, 1}
                       : Coefficients<double>{f.origin[c], f.gain[c], f.offset[c], f.slope[c],
                                              double{f.weight[c]} * scale[c]};
            set_coefficients<Real>(to, c, is_narrow ? backward_in_f32(member) : member, true);
        }
    }

private:
    static constexpr bool is_narrow = sizeof(Real) < sizeof(double);

    // Each channel's copy of its group's coefficients. With these, the loops over channels know
    // nothing of groups, and so have full vectors.
    struct Shared : Coefficients<Real[channel_batch + vector_lanes<Real>]> {
        // A group's last vector may pass its end, where the next group's then goes.
        BNORM_INLINE Shared(const Members &members, const CoefficientArrays &given,
                            bool has_slope) {
            const CoefficientArrays of_groups = given;
            for_each_group(members, [&](dim_t g, Range own) BNORM_INLINE {
                for (dim_t c = own.begin; c < own.end; c += vector_lanes<Real>) {
                    const auto copy = [&](Array from, Real *to) BNORM_INLINE {
                        hn::StoreU(hn::Set(TagOf<Real>(), as<Real>(from)[g]), TagOf<Real>(),
                                   to + c);
                    };
                    copy(of_groups.origin, this->origin);
                    copy(of_groups.gain, this->gain);
                    copy(of_groups.offset, this->offset);
                    if (has_slope) copy(of_groups.slope, this->slope);
                    copy(of_groups.weight, this->weight);
                }
            });
        }
    };

    // In f64, pooling about an outlier would cost digits that the result has room for.
    static Real common_center(const Real *centers, Range own) {
        const Real first = centers[own.begin];
        if (is_narrow) return first;
        double above = 0;
        for (dim_t c = own.begin + 1; c < own.end; ++c) above += centers[c] - first;
        return static_cast<Real>(first + above / static_cast<double>(length(own)));
    }

    BNORM_INLINE static double weighted_sum(const double *values, const Real *weights, Range own) {
        double total = 0;
        dim_t c = own.begin;
        if (length(own) >= wide_lanes) {
            Wide sum = hn::Zero(WideTag());
            for (; c + wide_lanes <= own.end; c += wide_lanes)
                sum = hn::Add(sum, hn::Mul(load_wide(values + c), load_wide(weights + c)));
            total = total_of(sum);
        }
        for (; c < own.end; ++c) total += values[c] * weights[c];
        return total;
    }
};

template <class Real>
constexpr GroupKernels kernels_in{GroupMath<Real>::pool_moments, GroupMath<Real>::pool_gradients,
                                  GroupMath<Real>::share_forward, GroupMath<Real>::share_backward};

}  // namespace

const ByReal<GroupKernels> group_kernels{kernels_in<float>, kernels_in<double>};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
