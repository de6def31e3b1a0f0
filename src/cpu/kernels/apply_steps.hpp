// What the apply phase does with one pack.
//
// Each step is built twice. The plain one has nothing optional in it. The `fused` one tests for
// each option as it goes, which the branch predictor makes nearly free.
#pragma once

#include "cpu/kernels/formulas.hpp"
#include "cpu/kernels/interface.hpp"
#include "cpu/simd/formats.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// A job's tensors, with their type.
template <class Format>
struct Tensors {
    using Element = typename Format::Element;

    explicit Tensors(const Job &job)
        : src(static_cast<const Element *>(job.src)),
          diff_dst(static_cast<const Element *>(job.diff_dst)),
          result(static_cast<Element *>(job.result)),
          residual(static_cast<Element *>(job.residual)),
          mask(job.mask) {}

    const Element *src;
    const Element *diff_dst;
    Element *result;
    Element *residual;
    uint8_t *mask;
};

template <class DataFormat, bool fused, bool streaming>
class Forward {
public:
    using Format = DataFormat;
    static constexpr bool has_slope = false;

    static bool needs_fusion(const Job &job) {
        return job.activation.kind != Activation::Kind::none;
    }

    explicit Forward(const Job &job) : data_(job), activation_(job.activation) {}

    template <class Count>
    void operator()(const Offsets &at, Count count, const Factors<Pack> &factors) const {
        Pack y = normalize(Format::load(data_.src + at.src, count), factors);
        if constexpr (fused) {
            if (data_.residual) y = y + Format::load(data_.residual + at.result, count);
            if (data_.mask) {
                store_bits(passes_relu<Format::order>(y), data_.mask + (at.mask >> 3), count);
            }
            y = activate(y, activation_);
        }
        Format::store(y, data_.result + at.result, count, streaming);
    }

    // Data that is not streamed is in cache, where prefetching only costs instructions.
    void prefetch(const Offsets &at) const {
        if (streaming) prefetch_pack(data_.src, at.src);
    }

private:
    Tensors<Format> data_;
    Activation activation_;
};

template <class DataFormat, bool fused, bool streaming>
class Backward {
public:
    using Format = DataFormat;
    static constexpr bool has_slope = true;

    static bool needs_fusion(const Job &job) { return job.mask != nullptr || job.frozen; }

    explicit Backward(const Job &job) : data_(job), frozen_(job.frozen) {}

    template <class Count>
    void operator()(const Offsets &at, Count count, const Factors<Pack> &factors) const {
        Pack g = Format::load(data_.diff_dst + at.diff_dst, count);
        if (fused && data_.mask) {
            g = keep<Format::order>(g, load_bits(data_.mask + (at.mask >> 3), count));
        }
        const Pack diff_src =
            fused && frozen_ ? frozen_src_gradient(g, factors)
                             : src_gradient(g, Format::load(data_.src + at.src, count), factors);
        if (fused && data_.residual) Format::store(g, data_.residual + at.diff_dst, count, false);
        Format::store(diff_src, data_.result + at.result, count, streaming);
    }

    void prefetch(const Offsets &at) const {
        if (streaming) prefetch_pack(data_.diff_dst, at.diff_dst);
        if (streaming && !(fused && frozen_)) prefetch_pack(data_.src, at.src);
    }

private:
    Tensors<Format> data_;
    bool frozen_;
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
