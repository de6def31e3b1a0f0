// The scratch through which threads that share channels pass each other sums and coefficients.
#pragma once

#include <cstring>
#include <initializer_list>

#include "cpu/kernels/interface.hpp"
#include "cpu/plan.hpp"

namespace bnorm::impl::cpu {

// Holds each array of Sums for each chunk, then each array of Coefficients. Everything is copied
// in and out, so the scratch needs no alignment.
class Exchange {
public:
    enum Direction { put, get };

    // With null `scratch` it can only tell its size.
    Exchange(const Plan &plan, bnorm_data_type_t real, void *scratch)
        : scratch_(static_cast<char *>(scratch)),
          channels_(plan.geometry().channels),
          chunks_(plan.chunks()),
          real_bytes_(bytes_of(real)) {}

    dim_t bytes() const { return start_of(chunks_) + 4 * channels_ * real_bytes_; }

    void move(Direction direction, dim_t chunk, Range block, const Sums &s) const {
        copy(direction, chunk, block, {s.center, {s.first, bnorm_f64}, {s.second, bnorm_f64}});
    }
    void move(Direction direction, Range block, const Coefficients &c) const {
        copy(direction, chunks_, block, {c.origin, c.gain, c.offset, c.slope});
    }

private:
    dim_t start_of(dim_t slot) const {
        return slot * channels_ * (real_bytes_ + 2 * bytes_of(bnorm_f64));
    }

    void copy(Direction direction, dim_t slot, Range block,
              std::initializer_list<Array> arrays) const {
        char *start = scratch_ + start_of(slot);
        for (const Array array : arrays) {
            const dim_t size = bytes_of(array.type);
            void *stored = start + block.begin * size;
            std::memcpy(direction == put ? stored : array.data,
                        direction == put ? array.data : stored, length(block) * size);
            start += channels_ * size;
        }
    }

    char *scratch_;
    dim_t channels_;
    dim_t chunks_;
    dim_t real_bytes_;
};

}  // namespace bnorm::impl::cpu
