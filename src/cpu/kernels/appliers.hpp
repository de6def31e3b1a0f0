// What the apply phase does with one pack.
#pragma once

#include <type_traits>

#include "cpu/kernels/formulas.hpp"
#include "cpu/kernels/positions.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// Loops for special cases cost compile time and size, so f64 and the fallback target go without.
template <class Format>
constexpr bool has_special_loops =
#ifdef BNORM_FEWEST_KERNELS
    false;
#else
    !std::is_same_v<Format, F64>;
#endif

// Whether one loop writes a block and sums the next. Narrower types are bound by their conversions,
// and 512-bit cores prefetch a whole block ahead.
template <class Format>
constexpr bool overlaps_blocks =
    has_special_loops<Format> &&std::is_same_v<Format, F32> &&vector_bytes < 64;

// What the two directions share. A plain applier knows that the tile has none of the options.
template <class Data, bool has_options>
class Applier {
public:
    using Format = Data;
    using Element = typename Format::Element;
    using Real = typename Format::Real;
    static constexpr bool fused = has_options;
    static constexpr bool has_special_cases = has_special_loops<Format>;

    explicit Applier(const Tile &tile)
        : src_(static_cast<const Element *>(tile.data.src)),
          diff_dst_(static_cast<const Element *>(tile.data.diff_dst)),
          result_(static_cast<Element *>(tile.data.result)),
          extra_(fused ? static_cast<Element *>(tile.data.extra) : nullptr),
          workspace_(fused ? static_cast<uint8_t *>(tile.data.workspace) : nullptr),
          scales_(fused && tile.factors != nullptr),
          shifts_(fused && tile.terms != nullptr),
          relu_(fused && tile.relu),
          weighs_src_(fused && tile.weighs_src) {}

    // A store that misses the cache holds up those behind it, which a prefetch does not.
    BNORM_INLINE void prefetch_result(const Offsets &at) const {
        if (!fused || result_) prefetch_pack(result_, at.result);
    }

    BNORM_INLINE bool only_rectifies() const {
        return relu_ && src_ && result_ && !extra_ && !scales_ && !weighs_src_;
    }
    BNORM_INLINE bool has_workspace() const { return workspace_ != nullptr; }

protected:
    const Element *src_;
    const Element *diff_dst_;
    Element *result_;
    Element *extra_;
    uint8_t *workspace_;
    bool scales_;
    bool shifts_;
    bool relu_;
    bool weighs_src_;
};

template <class Real, class Of>
BNORM_INLINE inline Coefficients<Pack<Real>> forward_values(const CoefficientArrays &c,
                                                            const Of &of, bool weighs) {
    const Pack<Real> unused = zeros<Real>();
    return {of(c.origin), of(c.gain), of(c.offset), unused, weighs ? of(c.weight) : unused};
}

template <class Format, bool fused>
class Forward : public Applier<Format, fused> {
public:
    using Applier<Format, fused>::Applier;
    using Real = typename Format::Real;
    static constexpr bool has_slope = false;

    // What it needs of the coefficients, as packs. `of(array)` gives each lane its value.
    template <class Of>
    BNORM_INLINE Coefficients<Pack<Real>> values(const CoefficientArrays &c, const Of &of) const {
        return forward_values<Real>(c, of, this->weighs_src_);
    }

    template <class Count, class Position>
    BNORM_INLINE Pack<Real> before_activation(const Offsets &at, Count count,
                                              const Coefficients<Pack<Real>> &coefficients,
                                              const Position &position) const {
        Pack<Real> src = Format::load(this->src_ + at.src, count);
        if (this->weighs_src_) src = src * coefficients.weight;
        Pack<Real> y = normalize(src, coefficients);
        if (this->scales_) {
            y = this->shifts_ ? multiply_add(y, position.factor(count), position.term(count))
                              : y * position.factor(count);
        }
        if (this->extra_) y = y + Format::load(this->extra_ + at.extra, count);
        return y;
    }

    template <class Count, class Position>
    BNORM_INLINE void operator()(const Offsets &at, Count count,
                                 const Coefficients<Pack<Real>> &coefficients,
                                 const Position &position, bool streaming) const {
        Pack<Real> y = before_activation(at, count, coefficients, position);
        if (this->workspace_) {
            store_bits(~at_most<Format::order>(y, zeros<Real>()),
                       this->workspace_ + (at.workspace >> 3), count);
        }
        if (this->relu_) y = zero_nonpositive(y);
        Format::store(y, this->result_ + at.result, count, streaming);
    }

    BNORM_INLINE void prefetch_inputs(const Offsets &at) const {
        prefetch_pack(this->src_, at.src);
        if (this->extra_) prefetch_pack(this->extra_, at.extra);
    }
};

template <class Format, bool fused>
class Backward : public Applier<Format, fused> {
public:
    using Applier<Format, fused>::Applier;
    using Real = typename Format::Real;
    static constexpr bool has_slope = true;

    template <class Of>
    BNORM_INLINE Coefficients<Pack<Real>> values(const CoefficientArrays &c, const Of &of) const {
        return {of(c.origin), of(c.gain), of(c.offset), of(c.slope), of(c.weight)};
    }

    template <class Count, class Position>
    BNORM_INLINE void operator()(const Offsets &at, Count count,
                                 const Coefficients<Pack<Real>> &coefficients,
                                 const Position &position, bool streaming) const {
        Pack<Real> g = Format::load(this->diff_dst_ + at.diff_dst, count);
        if (this->scales_) g = g * position.factor(count);
        if (this->workspace_)
            g = keep<Format::order>(g, load_bits(this->workspace_ + (at.workspace >> 3), count));
        const Pack<Real> diff_src =
            reads_src() ? src_gradient(g, Format::load(this->src_ + at.src, count), coefficients)
                        : frozen_src_gradient(g, coefficients);
        if (this->extra_) Format::store(g, this->extra_ + at.extra, count, false);
        if (!fused || this->result_)
            Format::store(diff_src, this->result_ + at.result, count, streaming);
    }

    BNORM_INLINE void prefetch_inputs(const Offsets &at) const {
        prefetch_pack(this->diff_dst_, at.diff_dst);
        if (reads_src()) prefetch_pack(this->src_, at.src);
    }

private:
    bool reads_src() const { return !fused || this->src_; }
};

template <class Applier>
BNORM_INLINE inline void prefetch_for(const Applier &applier, Reach reach, const Offsets &inputs,
                                      const Offsets &result) {
    if (reach != Reach::near) applier.prefetch_inputs(inputs);
    if (reach == Reach::far) applier.prefetch_result(result);
}

template <class Loop>
BNORM_INLINE inline void with_constant_reach(Reach reach, const Loop &loop) {
    if (reach == Reach::near) return loop(Reach::near);
    if (reach == Reach::far) return loop(Reach::far);
    loop(Reach::memory);
}

// Calls `loop(reach)`. An applier is so short that testing its options for each pack slows it by up
// to a half. So each usual case inlines a loop of its own, in which the compiler knows the answers.
template <class Applier, class Loop>
BNORM_INLINE inline void with_constants(const Applier &applier, Reach reach, const Loop &loop) {
    if constexpr (!Applier::fused) {
        with_constant_reach(reach, loop);
    } else if constexpr (!Applier::has_special_cases) {
        loop(reach);
    } else {
        if (applier.only_rectifies() && applier.has_workspace())
            return with_constant_reach(reach, loop);
        // Backward, a ReLU always has its workspace.
        if (!Applier::has_slope && applier.only_rectifies())
            return with_constant_reach(reach, loop);
        loop(reach);
    }
}

// A result that is not aligned for streaming is prefetched instead, as if it were in the shared
// cache.
inline Reach reach_of(const Tile &tile, bool can_stream) {
    return tile.reach == Reach::memory && !can_stream ? Reach::far : tile.reach;
}

// Whether a tile's result starts on a vector, and so does every element that is a multiple of
// `strides` further on.
template <class Element>
bool starts_on_vectors(const Tile &tile, dim_t strides) {
    return is_on_vectors(tile.data.result, strides * sizeof(Element));
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
