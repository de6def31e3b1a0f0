// A tile's factor and term for each position, as packs. A kernel that has no use for them pays
// nothing.
#pragma once

#include "cpu/kernels/interface.hpp"
#include "cpu/simd/formats.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

template <class Real>
Real *as(Array array) {
    return static_cast<Real *>(array.data);
}

// The lanes of a pack are all at position `index`, or with `consecutive` they start there.
template <class Format, bool consecutive>
class Position {
public:
    using Real = typename Format::Real;

    Position(const Tile &tile, dim_t first)
        : index(first),
          factors_(static_cast<const Real *>(tile.factors)),
          terms_(static_cast<const Real *>(tile.terms)) {}

    template <class Count>
    Pack<Real> factor(Count count) const {
        return load(factors_, count);
    }

    template <class Count>
    Pack<Real> term(Count count) const {
        return load(terms_, count);
    }

    dim_t index;

private:
    template <class Count>
    Pack<Real> load(const Real *values, Count count) const {
        if constexpr (consecutive) {
            return arrange<Format::order>(Native<Real>::load(values + index, count));
        } else {
            return broadcast(values[index]);
        }
    }

    const Real *factors_;
    const Real *terms_;
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
