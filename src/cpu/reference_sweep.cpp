#include "cpu/reference_sweep.hpp"

#include <cmath>
#include <cstring>

#include "common/data_type.hpp"
#include "cpu/binding.hpp"
#include "cpu/kernels/formulas.hpp"
#include "cpu/strided.hpp"

namespace bnorm::impl::cpu {
namespace {

double value_at(Array array, dim_t index) { return read_value(array.data, array.type, index); }

// The same batch of channels or of positions in each tensor of a job.
struct Batches {
    Batches(const DataLayouts &data, const Numbering &numbering, Range range)
        : src(data.src, numbering, range),
          diff_dst(data.diff_dst, numbering, range),
          result(data.result, numbering, range),
          mask(data.mask, numbering, range) {}

    Batch src;
    Batch diff_dst;
    Batch result;
    Batch mask;
};

// A block of channels by a batch of positions. `first` is where those start in the job's arrays.
class Patch {
public:
    Patch(const Problem &problem, const Job &job, const Batches &channels, Range positions,
          dim_t first)
        : job_(job),
          epilogue_{job.activation.kind, job.activation.slope, job.activation.low,
                    job.activation.high, job.activation.limit},
          count_(length(positions)),
          channels_(channels),
          positions_(problem.data, problem.positions, positions) {
        for (dim_t i = 0; job.factor.data && i < count_; ++i)
            factors_[i] = value_at(job.factor, first + i);
        for (dim_t i = 0; job.term.data && i < count_; ++i)
            terms_[i] = value_at(job.term, first + i);
    }

    void sum(Terms terms, dim_t c, const Sums &sums) const {
        const bool has_gradient = terms != Terms::deviations;
        const bool normalizes = terms == Terms::parameter_gradients;
        const double center = value_at(sums.center, c);
        Values src;
        Values g;
        read_src(c, src);
        if (has_gradient) read_gradient(c, terms == Terms::scaled_gradients, g);
        double first = 0;
        double second = 0;
        for (dim_t i = 0; i < count_; ++i) {
            const double deviation =
                normalizes ? half_deviation(src[i], terms_[i]) * factors_[i] : src[i] - center;
            const double weight = has_gradient ? g[i] : deviation;
            first += weight;
            second += weight * deviation;
        }
        sums.first[c] += first;
        sums.second[c] += second;
    }

    void forward(dim_t c, const Factors<double> &factors) const {
        Values y;
        Values residual;
        read_src(c, y);
        if (job_.residual.data)
            positions_.result.read(job_.residual.data, channels_.result.offset(c), residual);
        for (dim_t i = 0; i < count_; ++i) {
            y[i] = normalize(y[i], factors);
            if (job_.factor.data) y[i] = multiply_add(y[i], factors_[i], terms_[i]);
            if (job_.residual.data) y[i] += residual[i];
            if (job_.mask && !(y[i] <= epilogue_.low || y[i] > epilogue_.limit))
                set_bit(bit_of(c, i));
            y[i] = activate(y[i], epilogue_);
        }
        write_result(c, y);
    }

    void backward(dim_t c, const Factors<double> &factors) const {
        Values src;
        Values g;
        read_src(c, src);
        read_gradient(c, job_.factor.data != nullptr, g);
        if (job_.residual.data)
            positions_.diff_dst.write(job_.residual.data, channels_.diff_dst.offset(c), g);
        if (job_.result.data == nullptr) return;
        for (dim_t i = 0; i < count_; ++i) {
            g[i] = job_.frozen ? frozen_src_gradient(g[i], factors)
                               : src_gradient(g[i], src[i], factors);
        }
        write_result(c, g);
    }

private:
    void read_src(dim_t c, Values &src) const {
        positions_.src.read(job_.src.data, channels_.src.offset(c), src);
    }

    void write_result(dim_t c, const Values &result) const {
        positions_.result.write(job_.result.data, channels_.result.offset(c), result);
    }

    dim_t bit_of(dim_t c, dim_t i) const {
        return channels_.mask.offset(c) + positions_.mask.offset(i);
    }

    // Another thread may have the other bits of the byte.
    void set_bit(dim_t bit) const {
        __atomic_fetch_or(job_.mask + bit / 8, 1U << bit % 8, __ATOMIC_RELAXED);
    }

    void read_gradient(dim_t c, bool scaled, Values &g) const {
        positions_.diff_dst.read(job_.diff_dst.data, channels_.diff_dst.offset(c), g);
        for (dim_t i = 0; scaled && i < count_; ++i) g[i] *= factors_[i];
        for (dim_t i = 0; job_.mask && i < count_; ++i) {
            const dim_t bit = bit_of(c, i);
            if ((job_.mask[bit / 8] >> bit % 8 & 1) != 0) continue;
            g[i] = epilogue_.kind == Activation::Kind::leaky_relu ? g[i] * epilogue_.slope : 0;
        }
    }

    const Job &job_;
    Epilogue<double> epilogue_;
    dim_t count_;
    const Batches &channels_;
    Batches positions_;
    Values factors_;
    Values terms_;
};

}  // namespace

Geometry ReferenceSweep::geometry() const {
    Geometry g{};
    g.channels = problem_.channels.count();
    g.channel_unit = 1;
    // Enough to use whole cache lines of a channels-last tensor, few enough to keep them cached.
    g.block_limit = 32;
    g.row = g.position_unit = 1;
    g.first_stage = batch_size;
    g.interleaved = true;
    return g;
}

void ReferenceSweep::prepare(Job &job, bool /*reduces*/) const {
    zero_output_padding(problem_, job);
    if (!problem_.backward && job.mask) {
        std::memset(job.mask, 0, divide_up(problem_.data.mask->extent(), 8));
    }
}

void ReferenceSweep::sum(const Job &job, Terms terms, Range channels, Range positions,
                         const Sums &sums) const {
    const Batches block(problem_.data, problem_.channels, channels);
    for_each_piece(positions, batch_size, [&](Range range) {
        // No more terms can mend a NaN, and a model that has diverged is full of them.
        if (length(channels) == 1 && std::isnan(sums.first[0]) && std::isnan(sums.second[0]))
            return;
        const Patch patch(problem_, job, block, range, range.begin - positions.begin);
        for (dim_t c = 0; c < length(channels); ++c) patch.sum(terms, c, sums);
    });
}

void ReferenceSweep::apply(const Job &job, Range channels, Range positions,
                           const Coefficients &coefficients, dim_t /*channels_ahead*/) const {
    const Batches block(problem_.data, problem_.channels, channels);
    for_each_piece(positions, batch_size, [&](Range range) {
        const Patch patch(problem_, job, block, range, range.begin - positions.begin);
        for (dim_t c = 0; c < length(channels); ++c) {
            Factors<double> factors{value_at(coefficients.origin, c),
                                    value_at(coefficients.gain, c),
                                    value_at(coefficients.offset, c), 0};
            if (problem_.backward) {
                factors.slope = value_at(coefficients.slope, c);
                patch.backward(c, factors);
            } else {
                patch.forward(c, factors);
            }
        }
    });
}

}  // namespace bnorm::impl::cpu
