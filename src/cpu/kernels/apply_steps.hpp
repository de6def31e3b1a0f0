// What the apply phase does with one pack.
#pragma once

#include "cpu/kernels/activator.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// The builds of each step. The common cases have nothing to test as they go.
enum class Variant {
    plain,
    relu,   // With a mask, or forward also without.
    layer,  // With a scale and a shift for each position.
    general,
};

// The least general variant that can do a job.
inline Variant variant_of(const Job &job) {
    const Activation::Kind kind = job.activation.kind;
    if (job.residual.data || (job.frozen && job.diff_dst.data)) return Variant::general;
    if (kind == Activation::Kind::none) return job.factor.data ? Variant::layer : Variant::plain;
    return kind == Activation::Kind::relu && !job.factor.data ? Variant::relu : Variant::general;
}

// What the two directions share. The general variant asks the job whether to stream.
template <class Data, Variant variant, bool streaming>
class Step {
public:
    using Tensor = Data;
    using Real = typename Tensor::Real;

    static constexpr bool may_stream = streaming || variant == Variant::general;
    static constexpr bool is_layer = variant == Variant::layer;

    explicit Step(const Job &job)
        : src_(job.src),
          diff_dst_(job.diff_dst),
          result_(job.result),
          residual_(job.residual),
          activator_(job),
          by_position_(job.factor.data != nullptr),
          frozen_(job.frozen),
          streaming_(job.streaming) {}

protected:
    static constexpr bool is_general = variant == Variant::general;
    static constexpr bool may_activate = is_general || variant == Variant::relu;
    static constexpr bool may_scale = is_general || variant == Variant::layer;

    bool scales() const { return is_general ? by_position_ : may_scale; }
    bool streams() const { return is_general ? streaming_ : streaming; }
    // Data that is not streamed is in cache, where prefetching only costs instructions.
    bool prefetches() const { return streams() || variant == Variant::layer; }

    Tensor src_;
    Tensor diff_dst_;
    Tensor result_;
    Tensor residual_;
    Activator<Tensor, variant == Variant::relu> activator_;
    bool by_position_;
    bool frozen_;
    bool streaming_;
};

template <class Data, Variant variant, bool streaming>
class Forward : public Step<Data, variant, streaming> {
public:
    using Step<Data, variant, streaming>::Step;
    using Real = typename Data::Real;
    static constexpr bool has_slope = false;
    static constexpr int values_by_position = Forward::may_scale ? 2 : 0;

    template <class Count, class Position>
    void operator()(const Offsets &at, Count count, const Factors<Pack<Real>> &factors,
                    const Position &position) const {
        Pack<Real> y = normalize(this->src_.load(at.src, count), factors);
        if (this->scales()) y = multiply_add(y, position.factor(count), position.term(count));
        if (adds()) y = y + this->residual_.load(at.result, count);
        if (Forward::may_activate) y = this->activator_.forward(y, at.mask, count);
        this->result_.store(y, at.result, count, this->streams());
    }

    void prefetch(const Offsets &at) const {
        if (!this->prefetches()) return;
        this->src_.prefetch(at.src);
        if (adds()) this->residual_.prefetch(at.result);
    }

private:
    bool adds() const { return Forward::is_general && this->residual_; }
};

template <class Data, Variant variant, bool streaming>
class Backward : public Step<Data, variant, streaming> {
public:
    using Step<Data, variant, streaming>::Step;
    using Real = typename Data::Real;
    static constexpr bool has_slope = true;
    static constexpr int values_by_position = Backward::may_scale ? 1 : 0;

    template <class Count, class Position>
    void operator()(const Offsets &at, Count count, const Factors<Pack<Real>> &factors,
                    const Position &position) const {
        constexpr bool general = Backward::is_general;
        Pack<Real> g = this->diff_dst_.load(at.diff_dst, count);
        if (this->scales()) g = g * position.factor(count);
        if (general ? this->activator_.has_mask() : Backward::may_activate)
            g = this->activator_.backward(g, at.mask, count);
        const Pack<Real> diff_src = reads_src()
                                        ? src_gradient(g, this->src_.load(at.src, count), factors)
                                        : frozen_src_gradient(g, factors);
        if (general && this->residual_) this->residual_.store(g, at.diff_dst, count, false);
        if (!general || this->result_)
            this->result_.store(diff_src, at.result, count, this->streams());
    }

    void prefetch(const Offsets &at) const {
        if (!this->prefetches()) return;
        this->diff_dst_.prefetch(at.diff_dst);
        if (reads_src()) this->src_.prefetch(at.src);
    }

private:
    bool reads_src() const { return !(Backward::is_general && this->frozen_); }
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
