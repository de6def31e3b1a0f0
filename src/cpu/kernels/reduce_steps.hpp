// What the reduce phase does with one pack, and with a band of them.
#pragma once

#include "cpu/kernels/interface.hpp"
#include "cpu/simd/formats.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// Sums stay in f32 for a band, which is added up as a tree, and for a few bands after that. Then
// they move to f64. So no value goes through more than six roundings, however long the channel.
constexpr int band = 8;
constexpr int bands_per_flush = 4;

// A pack adds `weight` to the first sum and `weight * deviation` to the second.
struct Term {
    Pack weight;
    Pack deviation;
};

template <class DataFormat, Terms terms, bool masked = false>
class Summand {
public:
    using Format = DataFormat;
    static constexpr bool has_second = terms != Terms::values;

    explicit Summand(const Job &job)
        : src_(static_cast<const Element *>(job.src)),
          diff_dst_(static_cast<const Element *>(job.diff_dst)),
          mask_(job.mask) {}

    // Lanes past `count` have no weight.
    template <class Count>
    Term operator()(const Offsets &at, Count count, const Pack &center) const {
        const Pack src = Format::load(src_ + at.src, count);
        const Pack deviation = src - center;
        if constexpr (terms == Terms::values) {
            return {src, deviation};
        } else if constexpr (terms == Terms::gradients) {
            const Pack g = Format::load(diff_dst_ + at.diff_dst, count);
            return {masked ? keep<Format::order>(g, load_bits(mask_ + (at.mask >> 3), count)) : g,
                    deviation};
        } else if constexpr (hwy::IsSame<Count, Whole>()) {
            return {deviation, deviation};
        } else {
            return {keep<Format::order>(deviation, first_bits(count)), deviation};
        }
    }

    void prefetch(const Offsets &at) const {
        prefetch_pack(src_, at.src);
        if (terms == Terms::gradients) prefetch_pack(diff_dst_, at.diff_dst);
    }

private:
    using Element = typename Format::Element;

    const Element *src_;
    const Element *diff_dst_;
    const uint8_t *mask_;
};

// The two sums of each lane.
struct LaneSums {
    Pack first;
    Pack second;

    static LaneSums zero() { return {broadcast(0), broadcast(0)}; }

    void add(const Term &term) {
        first = first + term.weight;
        second = multiply_add(term.weight, term.deviation, second);
    }

    void add(const LaneSums &other) {
        first = first + other.first;
        second = second + other.second;
    }

    // Moves the sums to f64.
    template <class Summand>
    void flush(double *first_totals, double *second_totals) {
        add_to_totals<Summand::Format::order>(first, first_totals);
        if (Summand::has_second) add_to_totals<Summand::Format::order>(second, second_totals);
        *this = zero();
    }
};

// The sum of the weights of the next N terms, as a tree. The second sum has accuracy to spare, so
// it takes the cheaper chain of multiply-adds.
template <int N, class NextTerm>
HWY_INLINE Pack sum_tree(const NextTerm &next_term, Pack &second) {
    if constexpr (N == 1) {
        const Term term = next_term();
        second = multiply_add(term.weight, term.deviation, second);
        return term.weight;
    } else {
        const Pack left = sum_tree<N / 2>(next_term, second);
        return left + sum_tree<N / 2>(next_term, second);
    }
}

// The sums of the next `size` terms, at most a band. Partial packs are too rare to unroll.
template <class Count, class NextTerm>
HWY_INLINE LaneSums sum_band(dim_t size, Count /*count*/, const NextTerm &next_term) {
    LaneSums sums = LaneSums::zero();
    if (hwy::IsSame<Count, Whole>() && size == band) {
        sums.first = sum_tree<band>(next_term, sums.second);
    } else {
#pragma GCC unroll 1
        for (dim_t i = 0; i < size; ++i) sums.add(next_term());
    }
    return sums;
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
