// The scratch through which threads that share channels pass each other sums and coefficients.
#pragma once

#include <cstdint>
#include <cstring>

#include "cpu/kernels/interface.hpp"
#include "cpu/plan.hpp"

namespace bnorm::impl::cpu {

// Holds each array of Sums for each chunk, then each array of Coefficients. Everything is copied
// in and out, so the scratch needs no alignment.
class Exchange {
public:
    static dim_t bytes_for(const Plan &plan) {
        return plan.geometry().channels * (plan.chunks() * sum_bytes + coefficient_bytes);
    }

    Exchange(const Plan &plan, void *scratch)
        : scratch_(static_cast<char *>(scratch)),
          channels_(plan.geometry().channels),
          chunks_(plan.chunks()) {}

    void put(dim_t chunk, Range block, const Sums &s) const {
        copy(chunk, block, s.center, s.first, s.second);
    }
    void get(dim_t chunk, Range block, Sums &s) const {
        copy(chunk, block, s.center, s.first, s.second);
    }
    void put(Range block, const Coefficients &c) const {
        copy(chunks_, block, c.origin, c.gain, c.offset, c.slope);
    }
    void get(Range block, Coefficients &c) const {
        copy(chunks_, block, c.origin, c.gain, c.offset, c.slope);
    }

private:
    static constexpr dim_t sum_bytes = sizeof(Sums) / block_capacity;
    static constexpr dim_t coefficient_bytes = sizeof(Coefficients) / block_capacity;

    // Constant arrays go into the scratch, and the others come out of it.
    template <class... Element>
    void copy(dim_t slot, Range block, Element *...arrays) const {
        char *array_start = scratch_ + slot * channels_ * sum_bytes;
        const auto copy_one = [&](auto *array) {
            char *stored = array_start + block.begin * sizeof *array;
            const size_t bytes = length(block) * sizeof *array;
            if constexpr (std::is_const_v<std::remove_pointer_t<decltype(array)>>) {
                std::memcpy(stored, array, bytes);
            } else {
                std::memcpy(array, stored, bytes);
            }
            array_start += channels_ * sizeof *array;
        };
        (copy_one(arrays), ...);
    }

    char *scratch_;
    dim_t channels_;
    dim_t chunks_;
};

}  // namespace bnorm::impl::cpu
