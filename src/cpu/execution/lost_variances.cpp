#include "cpu/execution/lost_variances.hpp"

#include <cfloat>
#include <cmath>

#include "common/base/data_type.hpp"
#include "cpu/copy/strided.hpp"
#include "cpu/kernels/moments.hpp"

namespace bnorm::impl::cpu {
namespace {

// Of some channels together: the means of d and of d * d, where d is the distance above `center`.
Moments averages_of(const Problem &problem, const void *src, Range channels, double center,
                    ValidPositions valid) {
    const MemoryDesc &layout = *problem.data.src.layout;
    const Range all{0, problem.space.positions.count()};
    Moments sums{0, 0};
    for_each_piece(all, batch_size, [&](Range piece) {
        const Batch batch(&layout, problem.space.positions, piece);
        for (dim_t channel = channels.begin; channel < channels.end; ++channel) {
            dim_t start = 0;
            Values values;
            problem.space.channels.offsets(layout, {channel, channel + 1}, &start);
            batch.read(src, start, values);
            for (dim_t p = piece.begin; p < piece.end; ++p) {
                const double d = valid.count({p, p + 1}) > 0 ? values[p - piece.begin] - center : 0;
                sums = {sums.first + d, sums.second + d * d};
            }
        }
    });
    const auto count = static_cast<double>(larger(length(channels) * valid.count(all), 1));
    return {problem.mean ? sums.first / count : 0, sums.second / count};
}

[[gnu::cold, gnu::noinline]] void find_in_batch(const Execution &execution, const Indices &at,
                                                std::vector<double> &found) {
    const Problem &problem = execution.problem;
    const ChannelVectors &v = execution.vectors;
    const dim_t size = problem.space.groups.size;
    for (dim_t i = 0; i < at.count; ++i) {
        const dim_t place = at.offsets ? at.offsets[i] : at.first + i;
        const double given = read_value(v.variance.data, v.variance.type, place);
        if (!is_lost(given, v.epsilon, problem.smallest_variance())) continue;
        const Range channels{(at.first + i) * size, (at.first + i + 1) * size};
        const double mean = v.mean.data ? read_value(v.mean.data, v.mean.type, place) : 0;
        const Moments d = averages_of(problem, execution.data_of(problem.data.src), channels, mean,
                                      execution.mask.of(channels.begin));
        double r = inverse_sd(std::max(d.second - d.first * d.first, 0.0), v.epsilon, false);
        // A shard has too little of the data, and zeros would pass for a gradient.
        if (problem.phase != bnorm_phase_all)
            r = std::isinf(given) || (given + v.epsilon < FLT_MIN && d.second > 0) ? NAN : 0;
        if (r == 0) continue;
        found.resize(problem.variance.in(execution.args)->md->extent());
        found[place] = r;
    }
}

}  // namespace

std::vector<double> find_lost_variances(const Execution &execution) {
    const Problem &problem = execution.problem;
    const ChannelKernels &math = execution.math_in(problem.real());
    const dim_t count = divide(problem.space.channels.count(), problem.space.groups.size).quotient;
    std::vector<double> found;
    for_each_batch_of(execution.along, {0, count}, [&](const Indices &at, dim_t /*done*/) {
        if (math.any_variance_is_lost(execution.vectors, at, problem.smallest_variance()))
            find_in_batch(execution, at, found);
    });
    return found;
}

}  // namespace bnorm::impl::cpu
