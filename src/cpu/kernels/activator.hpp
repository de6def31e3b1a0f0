// An activation on packs, with the mask that takes its gradient from one pass to the other.
#pragma once

#include "cpu/kernels/formulas.hpp"
#include "cpu/simd/tensors.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// `is_relu` tells the compiler what the job would.
template <class Tensor, bool is_relu>
class Activator {
public:
    using Real = typename Tensor::Real;

    explicit Activator(const Job &job)
        : mask_(job.mask),
          epilogue_{is_relu ? Activation::Kind::relu : job.activation.kind,
                    all(job.activation.slope), all(is_relu ? 0 : job.activation.low),
                    all(job.activation.high), all(job.activation.limit)} {}

    bool has_mask() const { return mask_ != nullptr; }

    template <class Count>
    Pack<Real> forward(const Pack<Real> &y, dim_t bit, Count count) const {
        if (has_mask()) {
            Bits blocked = where([&](int k) { return hn::Le(y[k], epilogue_.low[k]); });
            if (epilogue_.kind == Activation::Kind::clip) {
                blocked |= where([&](int k) { return hn::Gt(y[k], epilogue_.limit[k]); });
            }
            store_bits(~blocked, mask_ + (bit >> 3), count);
        }
        return activate(y, epilogue_);
    }

    template <class Count>
    Pack<Real> backward(const Pack<Real> &g, dim_t bit, Count count) const {
        const Bits passed = load_bits(mask_ + (bit >> 3), count);
        if (epilogue_.kind != Activation::Kind::leaky_relu) return keep<Tensor::order>(g, passed);
        return keep_or<Tensor::order>(g, passed, g * epilogue_.slope);
    }

private:
    static Pack<Real> all(double value) { return broadcast(static_cast<Real>(value)); }

    template <class Test>
    static Bits where(const Test &test) {
        return bits_where<Tensor::order, Real>(test);
    }

    uint8_t *mask_;
    Epilogue<Pack<Real>> epilogue_;
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
