// The kernels that keep an activation, or its slope, in registers.
#include "cpu/kernels/activation.hpp"
#include "cpu/kernels/columns.hpp"
#include "cpu/kernels/runs.hpp"
#include "cpu/kernels/tables.hpp"
#include "cpu/kernels/wide_rows.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

// Holds each whole pack back until the next has been loaded. An allocator often starts the result
// one cache line further into its page than src. Each load would then wait for the store before it,
// and so for a whole activation.
template <class Format>
class LateStores {
public:
    using Element = typename Format::Element;

    LateStores() = default;
    LateStores(const LateStores &) = delete;
    LateStores &operator=(const LateStores &) = delete;
    BNORM_INLINE ~LateStores() { store_held(); }

    template <class Count>
    BNORM_INLINE void store(const Floats &pack, Element *to, Count count, bool streaming) {
        if constexpr (hwy::IsSame<Count, Whole>()) {
            store_held();
            held_ = pack;
            to_ = to;
            streaming_ = streaming;
        } else {
            Format::store(pack, to, count, streaming);
        }
    }

private:
    BNORM_INLINE void store_held() const {
        if (to_) Format::store(held_, to_, Whole(), streaming_);
    }

    Floats held_ = zeros<float>();
    Element *to_ = nullptr;
    bool streaming_ = false;
};

template <class Format>
class ActivatingForward : public Forward<Format, true> {
public:
    static constexpr bool has_special_cases = false;

    explicit ActivatingForward(const Tile &tile)
        : Forward<Format, true>(tile), activation_(*tile.activation) {}

    template <class Count, class Position>
    BNORM_INLINE void operator()(const Offsets &at, Count count,
                                 const Coefficients<Floats> &coefficients, const Position &position,
                                 bool streaming) const {
        stores_.store(activation_(this->before_activation(at, count, coefficients, position)),
                      this->result_ + at.result, count, streaming);
    }

private:
    Activation activation_;
    mutable LateStores<Format> stores_;
};

// What both phases of a backward pass start with.
template <class Data>
class Slope {
public:
    using Format = Data;
    using Element = typename Format::Element;
    using Real = float;

    // Its own values of a channel, beside those of the phase.
    template <class Own>
    struct Values {
        Coefficients<Floats> forward;
        Own own;
    };

    explicit Slope(const Tile &tile)
        : src_(static_cast<const Element *>(tile.data.src)),
          diff_dst_(static_cast<const Element *>(tile.data.diff_dst)),
          result_(static_cast<Element *>(tile.data.result)),
          forward_(*tile.forward),
          weighs_src_(tile.weighs_src),
          activation_(*tile.activation) {}

    BNORM_INLINE void prefetch_inputs(const Offsets &at) const {
        prefetch_pack(src_, at.src);
        prefetch_pack(diff_dst_, at.diff_dst);
    }

protected:
    template <class Count>
    BNORM_INLINE Floats gradient(const Offsets &at, Count count, const Floats &src,
                                 const Coefficients<Floats> &forward) const {
        const Floats y = normalize(weighs_src_ ? src * forward.weight : src, forward);
        return activation_.pass_back(Format::load(diff_dst_ + at.diff_dst, count), y);
    }

    const Element *src_;
    const Element *diff_dst_;
    Element *result_;
    CoefficientArrays forward_;
    bool weighs_src_;
    Activation activation_;
};

// Lanes that are out of order are stashed in whole packs.
template <class Format, class Count>
auto in_stash(Count count) {
    if constexpr (Format::order == Order::linear) {
        return count;
    } else {
        return Whole();
    }
}

template <class Format>
class SlopedSummand : public Slope<Format> {
public:
    using Values = typename Slope<Format>::template Values<Floats>;
    static constexpr bool is_short = false;

    explicit SlopedSummand(const Tile &tile)
        : Slope<Format>(tile), stash_(static_cast<float *>(tile.data.extra)) {}

    template <class Of>
    BNORM_INLINE Values values(Array center, const Of &of) const {
        return {forward_values<float>(this->forward_, of, this->weighs_src_), of(center)};
    }

    template <class Count, class Position>
    BNORM_INLINE Term<float> operator()(const Offsets &at, Count count, const Values &values,
                                        const Position & /*position*/) const {
        const Floats src = Format::load(this->src_ + at.src, count);
        const Floats g = this->gradient(at, count, src, values.forward);
        if (stash_) F32::store(g, stash_ + at.extra, in_stash<Format>(count));
        if constexpr (hwy::IsSame<Count, Whole>()) {
            return {g, src - values.own};
        } else {
            return {keep<Format::order>(g, first_bits(count)),
                    keep<Format::order>(src - values.own, first_bits(count))};
        }
    }

    BNORM_INLINE void prefetch(const Offsets &at) const {
        this->prefetch_inputs(at);
        if (stash_) prefetch_pack(stash_, at.extra);
    }

private:
    float *stash_;
};

template <class Format>
class SlopedBackward : public Slope<Format> {
public:
    using Values = typename Slope<Format>::template Values<Coefficients<Floats>>;
    static constexpr bool fused = true;
    static constexpr bool has_special_cases = false;

    explicit SlopedBackward(const Tile &tile) : Slope<Format>(tile), frozen_(tile.frozen) {}

    template <class Of>
    BNORM_INLINE Values values(const CoefficientArrays &c, const Of &of) const {
        return {forward_values<float>(this->forward_, of, this->weighs_src_),
                {of(c.origin), of(c.gain), of(c.offset), of(c.slope), of(c.weight)}};
    }

    template <class Count, class Position>
    BNORM_INLINE void operator()(const Offsets &at, Count count, const Values &values,
                                 const Position & /*position*/, bool streaming) const {
        const Floats src = Format::load(this->src_ + at.src, count);
        const Floats g = this->gradient(at, count, src, values.forward);
        stores_.store(
            frozen_ ? frozen_src_gradient(g, values.own) : src_gradient(g, src, values.own),
            this->result_ + at.result, count, streaming);
    }

    BNORM_INLINE void prefetch_result(const Offsets &at) const {
        prefetch_pack(this->result_, at.result);
    }

private:
    bool frozen_;
    mutable LateStores<Format> stores_;
};

template <class Format>
class StashedBackward : public Backward<Format, false> {
public:
    explicit StashedBackward(const Tile &tile)
        : Backward<Format, false>(tile), stash_(static_cast<const float *>(tile.data.diff_dst)) {}

    template <class Count, class Position>
    BNORM_INLINE void operator()(const Offsets &at, Count count,
                                 const Coefficients<Floats> &coefficients,
                                 const Position & /*position*/, bool streaming) const {
        Format::store(src_gradient(F32::load(stash_ + at.diff_dst, in_stash<Format>(count)),
                                   Format::load(this->src_ + at.src, count), coefficients),
                      this->result_ + at.result, count, streaming);
    }

    // Both are in cache.
    BNORM_INLINE void prefetch_inputs(const Offsets & /*at*/) const {}

private:
    const float *stash_;
};

// To stream a run that is not aligned, a kernel would start its packs elsewhere than the stash
// does.
template <class Format>
void apply_stashed(const Tile &given, const CoefficientArrays &coefficients) {
    Tile tile = given;
    tile.reach = reach_of(tile, Runs::runs_start_on_vectors<typename Format::Element>(tile));
    Runs::apply<StashedBackward<Format>>(tile, coefficients);
}

struct Activated {
    template <class Of>
    BNORM_INLINE Activated(const RowBatch &batch, const RowValues &values, const Of &of)
        : affine(batch, values, of), activation(*batch.activation) {}

    template <class At>
    BNORM_INLINE Floats operator()(const At &at) const {
        return activation(affine(at));
    }

    Affine<Known::not_yet, Known::no> affine;
    Activation activation;
};

template <class Format>
constexpr RowKernel activate_rows =
    apply_as_aligned<WideRows<Format>, ForwardRow<Activated, Known::not_yet>>;

template <class Family, class Format>
constexpr DataKernels appliers() {
    DataKernels kernels{};
    kernels.fused_forward = Family::template apply<ActivatingForward<Format>>;
    kernels.fused_backward = Family::template apply<SlopedBackward<Format>>;
    if constexpr (hwy::IsSame<Family, Runs>() && !hwy::IsSame<Format, F32>())
        kernels.plain_backward = apply_stashed<Format>;
    kernels.spread = Family::template spread_kernel<Format>;
    kernels.lanes_are_in_order = Format::order == Order::linear;
    return kernels;
}

template <class Family, class Format>
constexpr DataKernels all_kernels() {
    DataKernels kernels = appliers<Family, Format>();
    kernels.sums[static_cast<int>(Terms::gradients)] = Family::template sum<SlopedSummand<Format>>;
    return kernels;
}

template <class Family>
constexpr ByType<DataKernels> kernels_of() {
#if defined(BNORM_ONLY_BF16_RESULTS)
    return {{}, appliers<Family, Bf16>(), {}, {}, {}};
#else
    return {all_kernels<Family, F32>(),
            all_kernels<Family, Bf16>(),
            all_kernels<Family, F16>(),
            {},
            {}};
#endif
}

}  // namespace

const ByFamily<DataKernels> activating_kernels{kernels_of<Runs>(), kernels_of<Columns>()};

#if defined(BNORM_ONLY_BF16_RESULTS)
const ByType<RowKernel> activating_row_kernels{{}, activate_rows<Bf16>, {}, {}, {}};
#else
const ByType<RowKernel> activating_row_kernels{
    activate_rows<F32>, activate_rows<Bf16>, activate_rows<F16>, {}, {}};
#endif

}  // namespace bnorm::impl::cpu::BNORM_TARGET
