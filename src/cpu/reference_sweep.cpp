#include "cpu/reference_sweep.hpp"

#include <cmath>
#include <cstring>

#include "cpu/kernels/formulas.hpp"

namespace bnorm::impl::cpu {
namespace {

// The same batch of positions in each tensor of a job.
class Batches {
public:
    Batches(const BatchNorm &problem, const Job &job, const Positions &positions, Range range)
        : job_(job),
          count_(length(range)),
          src_(problem.src(), positions, range),
          diff_dst_(problem.diff_dst(), positions, range),
          result_(problem.result(), positions, range),
          mask_(problem.mask(), positions, range) {}

    void sum(Terms terms, dim_t channel, double center, double &first, double &second) const {
        Values src;
        Values g;
        src_.read(job_.src, channel, src);
        if (terms == Terms::gradients) read_gradient(channel, g);
        double batch_first = 0;
        double batch_second = 0;
        for (dim_t i = 0; i < count_; ++i) {
            const double deviation = src[i] - center;
            const double weight = terms == Terms::gradients ? g[i] : deviation;
            batch_first += weight;
            batch_second += weight * deviation;
        }
        first += batch_first;
        second += batch_second;
    }

    void forward(dim_t channel, const Factors<double> &factors) const {
        Values y;
        Values residual;
        src_.read(job_.src, channel, y);
        if (job_.residual) result_.read(job_.residual, channel, residual);
        for (dim_t i = 0; i < count_; ++i) {
            y[i] = normalize(y[i], factors);
            if (job_.residual) y[i] += residual[i];
            if (job_.mask && !(y[i] <= 0)) set_bit(mask_.offset(channel, i));
            y[i] = activate(y[i], job_.activation);
        }
        result_.write(job_.result, channel, y);
    }

    void backward(dim_t channel, const Factors<double> &factors) const {
        Values src;
        Values g;
        src_.read(job_.src, channel, src);
        read_gradient(channel, g);
        if (job_.residual) diff_dst_.write(job_.residual, channel, g);
        for (dim_t i = 0; i < count_; ++i) {
            g[i] = job_.frozen ? frozen_src_gradient(g[i], factors)
                               : src_gradient(g[i], src[i], factors);
        }
        result_.write(job_.result, channel, g);
    }

private:
    // Another thread may have the other bits of the byte.
    void set_bit(dim_t bit) const {
        __atomic_fetch_or(job_.mask + bit / 8, 1U << bit % 8, __ATOMIC_RELAXED);
    }

    void read_gradient(dim_t channel, Values &g) const {
        diff_dst_.read(job_.diff_dst, channel, g);
        for (dim_t i = 0; job_.mask && i < count_; ++i) {
            const dim_t bit = mask_.offset(channel, i);
            if ((job_.mask[bit / 8] >> bit % 8 & 1) == 0) g[i] = 0;
        }
    }

    const Job &job_;
    dim_t count_;
    Batch src_;
    Batch diff_dst_;
    Batch result_;
    Batch mask_;
};

}  // namespace

ReferenceSweep::ReferenceSweep(const BatchNorm &problem)
    : problem_(problem), positions_(problem.src(), channel_axis) {}

Geometry ReferenceSweep::geometry() const {
    Geometry g{};
    g.channels = problem_.channels();
    g.channel_unit = 1;
    // Enough to use whole cache lines of a channels-last tensor, few enough to keep them cached.
    g.block_limit = 32;
    g.row = g.position_unit = 1;
    g.probe = batch_size;
    g.interleaved = true;
    return g;
}

void ReferenceSweep::prepare(const Job &job) const {
    zero_padding(problem_.result(), job.result);
    if (problem_.is_backward()) {
        if (job.residual) zero_padding(problem_.diff_dst(), job.residual);
    } else if (job.mask) {
        std::memset(job.mask, 0, divide_up(problem_.mask().extent(), 8));
    }
}

void ReferenceSweep::sum(const Job &job, Terms terms, Range channels, Range positions,
                         Sums &sums) const {
    for_each_batch(positions, [&](Range range) {
        // No more terms can mend a NaN, and a model that has diverged is full of them.
        if (length(channels) == 1 && std::isnan(sums.first[0])) return;
        const Batches batches(problem_, job, positions_, range);
        for (dim_t c = 0; c < length(channels); ++c) {
            batches.sum(terms, channels.begin + c, sums.center[c], sums.first[c], sums.second[c]);
        }
    });
}

void ReferenceSweep::apply(const Job &job, Range channels, Range positions,
                           const Coefficients &coefficients) const {
    for_each_batch(positions, [&](Range range) {
        const Batches batches(problem_, job, positions_, range);
        for (dim_t c = 0; c < length(channels); ++c) {
            Factors<double> factors{coefficients.origin[c], coefficients.gain[c],
                                    coefficients.offset[c], 0};
            if (problem_.is_backward()) {
                factors.slope = coefficients.slope[c];
                batches.backward(channels.begin + c, factors);
            } else {
                batches.forward(channels.begin + c, factors);
            }
        }
    });
}

}  // namespace bnorm::impl::cpu
