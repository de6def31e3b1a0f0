// The scratch through which threads that share channels pass each other sums and coefficients.
#pragma once

#include <cstring>

#include "cpu/channels/plan.hpp"
#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

// Holds the sums of all channels for each chunk, then their coefficients. Data kernels add to a
// pack past their last channel, so they may not work in here.
class Exchange {
public:
    // With null `scratch` it can only tell its size.
    Exchange(const Plan &plan, bnorm_data_type_t real, void *scratch)
        : start_(static_cast<char *>(scratch)),
          stride_(round_up(plan.geometry().channels, 2)),
          chunks_(plan.chunks()),
          real_(real) {}

    dim_t bytes() const { return start_of(chunks_) + 5 * stride_ * size_of(real_); }

    Sums sums(dim_t chunk) const {
        auto *totals = static_cast<double *>(static_cast<void *>(start_ + start_of(chunk)));
        return {{totals + 2 * stride_, real_}, totals, totals + stride_};
    }

    CoefficientArrays coefficients() const {
        const Array first{start_ + start_of(chunks_), real_};
        return {first, first + stride_, first + 2 * stride_, first + 3 * stride_,
                first + 4 * stride_};
    }

private:
    dim_t start_of(dim_t chunk) const {
        return chunk * stride_ * (size_of(real_) + 2 * size_of(bnorm_f64));
    }

    char *start_;
    dim_t stride_;
    dim_t chunks_;
    bnorm_data_type_t real_;
};

inline void copy(Array from, Array to, dim_t count) {
    std::memcpy(to.data, from.data, count * size_of(from.type));
}

inline void copy(const Sums &from, const Sums &to, dim_t channels) {
    copy(from.center, to.center, channels);
    copy(Array{from.first, bnorm_f64}, {to.first, bnorm_f64}, channels);
    copy(Array{from.second, bnorm_f64}, {to.second, bnorm_f64}, channels);
}

inline void copy(const CoefficientArrays &from, const CoefficientArrays &to, dim_t channels) {
    for (const auto array : each_coefficient) copy(from.*array, to.*array, channels);
}

}  // namespace bnorm::impl::cpu
