// What the reduce phase does with one pack, and with a band of them.
#pragma once

#include "cpu/kernels/formulas.hpp"
#include "cpu/kernels/positions.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// Sums stay in Real for a band, which is added up as a tree, and for a few bands after that. Then
// they move to f64. So no lane goes through more than six roundings, however long the channel.
constexpr int band = 8;
constexpr int bands_per_flush = 4;

// A pack adds `weight` to the first sum and `weight * deviation` to the second.
template <class Real>
struct Term {
    Pack<Real> weight;
    Pack<Real> deviation;
};

template <class Data, Terms terms>
class Summand {
public:
    using Format = Data;
    using Element = typename Format::Element;
    using Real = typename Format::Real;
    static constexpr bool is_short = true;  // So that a band of them may be unrolled.

    explicit Summand(const Tile &tile)
        : src_(static_cast<const Element *>(tile.data.src)),
          diff_dst_(static_cast<const Element *>(tile.data.diff_dst)),
          workspace_(static_cast<const uint8_t *>(tile.data.workspace)) {}

    // What it needs of a channel, as packs. `of(array)` gives each lane its value.
    template <class Of>
    BNORM_INLINE Pack<Real> values(Array center, const Of &of) const {
        return terms == Terms::normalized_gradients ? zeros<Real>() : of(center);
    }

    // Lanes past `count` add zeros. Their sums may be another channel's, and their deviation
    // infinite.
    template <class Count, class Position>
    BNORM_INLINE Term<Real> operator()(const Offsets &at, Count count, const Pack<Real> &center,
                                       const Position &position) const {
        const Pack<Real> src = Format::load(src_ + at.src, count);
        Pack<Real> deviation = src - center;
        if constexpr (terms == Terms::normalized_gradients)
            deviation = half_deviation(src, position.term(count)) * position.factor(count);
        if constexpr (!hwy::IsSame<Count, Whole>())
            deviation = keep<Format::order>(deviation, first_bits(count));
        if constexpr (terms == Terms::deviations) {
            return {deviation, deviation};
        } else {
            Pack<Real> g = Format::load(diff_dst_ + at.diff_dst, count);
            if constexpr (terms == Terms::gated_gradients)
                g = keep<Format::order>(g, load_bits(workspace_ + (at.workspace >> 3), count));
            if constexpr (terms == Terms::scaled_gradients) g = g * position.factor(count);
            return {g, deviation};
        }
    }

    BNORM_INLINE void prefetch(const Offsets &at) const {
        prefetch_pack(src_, at.src);
        if (terms != Terms::deviations) prefetch_pack(diff_dst_, at.diff_dst);
    }

private:
    const Element *src_;
    const Element *diff_dst_;
    const uint8_t *workspace_;
};

// The two sums of each lane.
template <class Real>
struct LaneSums {
    Pack<Real> first;
    Pack<Real> second;

    static LaneSums zero() { return {zeros<Real>(), zeros<Real>()}; }

    void add(const Term<Real> &term) {
        first = first + term.weight;
        second = multiply_add(term.weight, term.deviation, second);
    }

    void add(const LaneSums &other) {
        first = first + other.first;
        second = second + other.second;
    }

    // Moves the sums to f64.
    template <Order order>
    void flush(double *first_totals, double *second_totals) {
        add_to_totals<order>(first, first_totals);
        add_to_totals<order>(second, second_totals);
        *this = zero();
    }
};

// The sum of the weights of the next N terms, as a tree. The second sum has accuracy to spare, so
// it takes the cheaper chain of multiply-adds.
template <int N, class Real, class NextTerm>
HWY_INLINE Pack<Real> sum_tree(const NextTerm &next_term, Pack<Real> &second) {
    if constexpr (N == 1) {
        const Term<Real> term = next_term();
        second = multiply_add(term.weight, term.deviation, second);
        return term.weight;
    } else {
        const Pack<Real> left = sum_tree<N / 2>(next_term, second);
        return left + sum_tree<N / 2>(next_term, second);
    }
}

// The sums of the next `size` terms, at most a band. In f64 there are digits to spare for a chain,
// and a long summand has no registers for a tree.
template <class Summand, class Count, class NextTerm, class Real = typename Summand::Real>
HWY_INLINE LaneSums<Real> sum_band(dim_t size, Count /*count*/, const NextTerm &next_term) {
    LaneSums<Real> sums = LaneSums<Real>::zero();
    if constexpr (Summand::is_short && hwy::IsSame<Real, float>()) {
        if (size == band && hwy::IsSame<Count, Whole>()) {
            sums.first = sum_tree<band>(next_term, sums.second);
            return sums;
        }
        // Partial packs are too rare to unroll their loads. But which channels are in one depends
        // on the threads, so the order must be the same.
        if (size == band) {
            Term<Real> terms[band];
#pragma GCC unroll 1
            for (Term<Real> &term : terms) term = next_term();
            const Term<Real> *next = terms;
            sums.first = sum_tree<band>([&] { return *next++; }, sums.second);
            return sums;
        }
    }
#pragma GCC unroll 1
    for (dim_t i = 0; i < size; ++i) sums.add(next_term());
    return sums;
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
