// What the apply phase does with one pack.
#pragma once

#include "cpu/kernels/activator.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// The builds of each step. The first two have nothing optional in them. The others test for each
// option as they go, which the branch predictor makes nearly free.
enum class Variant {
    cached,
    streamed,
    fused,
    layer,  // With a scale and a shift for each position.
};

// What the two directions share.
template <class Data, Variant variant>
class Step {
public:
    using Tensor = Data;
    using Real = typename Tensor::Real;

    explicit Step(const Job &job)
        : src_(job.src),
          diff_dst_(job.diff_dst),
          result_(job.result),
          residual_(job.residual),
          activator_(job),
          frozen_(job.frozen),
          streaming_(job.streaming) {}

protected:
    static constexpr bool has_options = variant == Variant::fused || variant == Variant::layer;

    // Data that is not streamed is in cache, where prefetching only costs instructions.
    bool streams() const { return has_options ? streaming_ : variant == Variant::streamed; }

    Tensor src_;
    Tensor diff_dst_;
    Tensor result_;
    Tensor residual_;
    Activator<Tensor> activator_;
    bool frozen_;
    bool streaming_;
};

template <class Data, Variant variant>
class Forward : public Step<Data, variant> {
public:
    using Step<Data, variant>::Step;
    using Real = typename Data::Real;
    static constexpr bool has_slope = false;
    static constexpr int values_by_position = variant == Variant::layer ? 2 : 0;

    static bool needs_options(const Job &job) {
        return job.activation.kind != Activation::Kind::none || job.residual.data != nullptr;
    }

    template <class Count, class Position>
    void operator()(const Offsets &at, Count count, const Factors<Pack<Real>> &factors,
                    const Position &position) const {
        Pack<Real> y = normalize(this->src_.load(at.src, count), factors);
        if constexpr (variant == Variant::layer) {
            y = multiply_add(y, position.factor(count), position.term(count));
        } else if constexpr (variant == Variant::fused) {
            if (this->residual_) y = y + this->residual_.load(at.result, count);
        }
        if constexpr (Forward::has_options) y = this->activator_.forward(y, at.mask, count);
        this->result_.store(y, at.result, count, this->streams());
    }

    void prefetch(const Offsets &at) const {
        if (!this->streams()) return;
        this->src_.prefetch(at.src);
        if (variant == Variant::fused && this->residual_) this->residual_.prefetch(at.result);
    }
};

template <class Data, Variant variant>
class Backward : public Step<Data, variant> {
public:
    using Step<Data, variant>::Step;
    using Real = typename Data::Real;
    static constexpr bool has_slope = true;
    static constexpr int values_by_position = variant == Variant::layer ? 1 : 0;

    static bool needs_options(const Job &job) {
        return job.mask || job.frozen || job.residual.data;
    }

    template <class Count, class Position>
    void operator()(const Offsets &at, Count count, const Factors<Pack<Real>> &factors,
                    const Position &position) const {
        constexpr bool fused = variant == Variant::fused;
        Pack<Real> g = this->diff_dst_.load(at.diff_dst, count);
        if constexpr (variant == Variant::layer) g = g * position.factor(count);
        if (fused && this->activator_.has_mask()) g = this->activator_.backward(g, at.mask, count);
        const Pack<Real> diff_src = reads_src()
                                        ? src_gradient(g, this->src_.load(at.src, count), factors)
                                        : frozen_src_gradient(g, factors);
        if (fused && this->residual_) this->residual_.store(g, at.diff_dst, count, false);
        if (!fused || this->result_)
            this->result_.store(diff_src, at.result, count, this->streams());
    }

    void prefetch(const Offsets &at) const {
        if (!this->streams()) return;
        this->diff_dst_.prefetch(at.diff_dst);
        if (reads_src()) this->src_.prefetch(at.src);
    }

private:
    bool reads_src() const { return !(Backward::has_options && this->frozen_); }
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
