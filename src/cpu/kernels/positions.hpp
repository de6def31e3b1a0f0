// A job's factor and term for each position, as packs. A step that has no use for them costs
// nothing.
#pragma once

#include "cpu/simd/tensors.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// For a pack whose lanes are all at one position.
template <class Real>
struct OnePosition {
    const Real *factors;
    const Real *terms;
    dim_t index;

    template <class Count>
    Pack<Real> factor(Count /*count*/) const {
        return broadcast(factors[index]);
    }
    template <class Count>
    Pack<Real> term(Count /*count*/) const {
        return broadcast(terms[index]);
    }
};

// For a pack of consecutive positions. Values in another order than linear come in whole packs.
template <class Real, Order order>
struct ManyPositions {
    const Real *factors;
    const Real *terms;
    dim_t index;

    template <class Count>
    Pack<Real> factor(Count count) const {
        return load(factors, count);
    }
    template <class Count>
    Pack<Real> term(Count count) const {
        return load(terms, count);
    }

    template <class Count>
    Pack<Real> load(const Real *values, Count count) const {
        if (order == Order::linear) return Native<Real>::load(values + index, count);
        return Native<Real>::load(values + index, Whole());
    }
};

// The values along a tile's one run, in the order of the lanes of `User`, a step or a summand.
template <class User>
class RunValues {
public:
    using Real = typename User::Real;
    static constexpr Order order = User::Tensor::order;

    RunValues(const Job &job, const Tile &tile) {
        if (User::values_by_position > 0) factors_ = arranged(job.factor, tile, copies_[0]);
        if (User::values_by_position > 1) terms_ = arranged(job.term, tile, copies_[1]);
    }

    ManyPositions<Real, order> first() const { return {factors_, terms_, 0}; }

private:
    static constexpr bool copies = User::values_by_position > 0 && order != Order::linear;

    static const Real *arranged(Array values, const Tile &tile, Real *copy) {
        if (values.data == nullptr) return nullptr;
        const Real *linear = as<Real>(values) + tile.first_position;
        if (!copies) return linear;
        for_each_pack(tile.positions, [&](dim_t i, auto count) {
            Native<Real>::store(arrange<order>(Native<Real>::load(linear + i, count)), copy + i,
                                Whole());
        });
        return copy;
    }

    const Real *factors_ = nullptr;
    const Real *terms_ = nullptr;
    alignas(64) Real copies_[2][copies ? max_block<Real> + lanes : 1];
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
