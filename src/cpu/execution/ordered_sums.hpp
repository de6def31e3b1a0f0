// Sums whose terms come from several threads, and are added in a fixed order all the same.
#pragma once

#include <algorithm>

#include "cpu/execution/team.hpp"

namespace bnorm::impl::cpu {

inline void add_to(const Sums &total, const Sums &part, dim_t count) {
#pragma omp simd
    for (dim_t i = 0; i < count; ++i) {
        total.first[i] += part.first[i];
        total.second[i] += part.second[i];
    }
}

inline void clear(const Sums &sums, dim_t count) {
    std::fill_n(sums.first, count, 0.0);
    std::fill_n(sums.second, count, 0.0);
}

// Each term is a pair of vectors, such as the parameters' gradients of one sample or of some rows.
class OrderedSums {
public:
    OrderedSums() = default;
    OrderedSums(dim_t terms, dim_t width) : terms_(terms), width_(width) {}

    dim_t width() const { return width_; }
    dim_t bytes() const { return round_up(2 * terms_ * width_ * size_of(bnorm_f64), 64); }
    OrderedSums in(void *scratch) const {
        OrderedSums placed = *this;
        placed.values_ = static_cast<double *>(scratch);
        return placed;
    }

    // It has no centers.
    Sums term(dim_t index, dim_t first = 0) const {
        double *start = values_ + 2 * index * width_ + first;
        return {{}, start, start + width_};
    }

    // Calls `finish(range, totals)` until the width is covered, on at most so many threads.
    template <class Finish>
    void add_up(const Team &team, int threads, const Finish &finish) const {
        // Fewer values than this are added sooner than the threads could meet again.
        constexpr dim_t few = 16384;
        const int parts = terms_ * width_ <= few ? 1 : threads;
        team.run(1, parts, false, [&](int /*round*/, int part, Buffers & /*buffers*/) {
            const Range own = even_part(width_, parts, part);
            for (dim_t i = 1; i < terms_; ++i)
                add_to(term(0, own.begin), term(i, own.begin), length(own));
            finish(own, term(0, own.begin));
        });
    }

private:
    dim_t terms_ = 0;
    dim_t width_ = 0;
    double *values_ = nullptr;
};

}  // namespace bnorm::impl::cpu
