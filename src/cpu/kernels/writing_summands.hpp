// Summands that also write a pack. In separate loops, the reads from a distant cache and the writes
// to it would never overlap. Their sums have the bits of the plain summand's.
#pragma once

#include "cpu/kernels/appliers.hpp"
#include "cpu/kernels/summands.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// Writes the extra plus its channel's addend to src, and gives the deviation of that as it is
// stored.
template <class Format>
class AddAndSum : public Summand<Format, Terms::deviations> {
public:
    using Deviation = Summand<Format, Terms::deviations>;
    using Element = typename Format::Element;

    struct Values {
        Pack<float> addend;
        Pack<float> center;
    };

    explicit AddAndSum(const Tile &tile)
        : Deviation(tile),
          from_(static_cast<const Element *>(tile.data.extra)),
          to_(static_cast<Element *>(tile.data.src)),
          addends_(tile.forward->offset) {}

    template <class Of>
    BNORM_INLINE Values values(Array center, const Of &of) const {
        return {of(addends_), of(center)};
    }

    template <class Count, class Position>
    BNORM_INLINE Term<float> operator()(const Offsets &at, Count count, const Values &values,
                                        const Position &position) const {
        Format::store(Format::load(from_ + at.src, count) + values.addend, to_ + at.src, count,
                      false);
        return Deviation::operator()(at, count, values.center, position);
    }

    BNORM_INLINE void prefetch(const Offsets &at) const {
        prefetch_pack(from_, at.src);
        Deviation::prefetch(at);
    }

private:
    const Element *from_;
    Element *to_;
    Array addends_;
};

inline Tile with_extra_as_src(Tile tile) {
    tile.data.src = tile.data.extra;
    return tile;
}

// Normalizes a pack of the extra, which is the src of the block before, and gives the deviation of
// one of this block.
template <class Format, bool streams>
class ApplyAndSum : public Summand<Format, Terms::deviations> {
public:
    using Deviation = Summand<Format, Terms::deviations>;

    struct Values {
        Coefficients<Pack<float>> forward;
        Pack<float> center;
    };

    explicit ApplyAndSum(const Tile &tile)
        : Deviation(tile), applier_(with_extra_as_src(tile)), forward_(*tile.forward) {}

    template <class Of>
    BNORM_INLINE Values values(Array center, const Of &of) const {
        return {applier_.values(forward_, of), of(center)};
    }

    // The load comes first, or it would wait for a store to the same place in another page.
    template <class Count, class Position>
    BNORM_INLINE Term<float> operator()(const Offsets &at, Count count, const Values &values,
                                        const Position &position) const {
        Term<float> term = Deviation::operator()(at, count, values.center, position);
        applier_(at, count, values.forward, position, streams);
        return term;
    }

private:
    Forward<Format, false> applier_;
    CoefficientArrays forward_;
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
