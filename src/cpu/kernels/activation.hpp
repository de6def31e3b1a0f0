// An activation, or its slope, on a pack in registers. It has all the usual ones and picks one for
// each pack, which costs little beside their arithmetic.
#pragma once

#include "cpu/kernels/step_formulas.hpp"
#include "cpu/simd/pack.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

class Activation {
public:
    explicit Activation(const Formula &formula)
        : kind_(formula.kind),
          alpha_(static_cast<float>(formula.alpha)),
          beta_(static_cast<float>(formula.beta)),
          limit_(static_cast<float>(formula.limit)) {}

    BNORM_INLINE Floats operator()(const Floats &y) const {
        return on_each_lane(y, y, [&](int kind, float own, float /*same*/) BNORM_INLINE {
            return activated(kind, own, alpha_, beta_);
        });
    }

    BNORM_INLINE Floats pass_back(const Floats &gradients, const Floats &inputs) const {
        return on_each_lane(gradients, inputs, [&](int kind, float g, float y) BNORM_INLINE {
            return gradient_through(kind, g, y, alpha_, beta_, limit_);
        });
    }

private:
    // The formulas are for one value. The compiler makes each loop one vector's instructions, and
    // keeps the arrays in registers.
    template <class Function>
    BNORM_INLINE Floats on_each_lane(const Floats &a, const Floats &b,
                                     const Function &function) const {
        Floats result = a;
        with_constant<step_relu, first_without_gradient>(kind_, [&](auto kind) BNORM_INLINE {
            if constexpr (has_activating_kernels(kind.value)) {
                result = make_pack<float>([&](int k) BNORM_INLINE {
                    alignas(vector_bytes) float first[vector_lanes<float>];
                    alignas(vector_bytes) float second[vector_lanes<float>];
                    hn::Store(a[k], FloatTag(), first);
                    hn::Store(b[k], FloatTag(), second);
#pragma omp simd
                    for (int i = 0; i < vector_lanes<float>; ++i)
                        first[i] = function(kind.value, first[i], second[i]);
                    return hn::Load(FloatTag(), first);
                });
            }
        });
        return result;
    }

    int kind_;
    float alpha_;
    float beta_;
    float limit_;
};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
