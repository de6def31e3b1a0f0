// The steps, as plain loops that the compiler vectorizes. Each kind gets its own copy of a loop.
#include "cpu/kernels/step_formulas.hpp"
#include "cpu/kernels/tables.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

template <class Real>
struct Loops {
    explicit Loops(const Formula &formula)
        : alpha(static_cast<Real>(formula.alpha)),
          beta(static_cast<Real>(formula.beta)),
          limit(static_cast<Real>(formula.limit)) {}

    // Goes in whole groups, so that no loop needs a tail. A formula is a long chain of operations,
    // so several vectors go through it side by side.
    template <class Value>
    BNORM_FORMULA static void set_each(Real *values, dim_t count, Upcoming next,
                                       const Value &value) {
        constexpr dim_t group = span_padding / sizeof(Real);
        for (dim_t first = 0; first < count; first += group) {
            for (const void *address : next.addresses) {
                for (dim_t byte = 0; address && byte < group * next.element_bytes; byte += 64) {
                    __builtin_prefetch(
                        reinterpret_cast<const void *>(reinterpret_cast<uintptr_t>(address) +
                                                       first * next.element_bytes + byte),
                        0, 2);
                }
            }
            // Doubles are calls to the C library.
            constexpr dim_t apart = sizeof(Real) == sizeof(float) ? group / 4 : group;
#pragma omp simd
            for (dim_t i = first; i < first + apart; ++i) {
                const Real own = value(i);
                if constexpr (apart < group) {
                    const Real second = value(i + apart);
                    const Real third = value(i + 2 * apart);
                    values[i + 3 * apart] = value(i + 3 * apart);
                    values[i + 2 * apart] = third;
                    values[i + apart] = second;
                }
                values[i] = own;
            }
        }
    }

    template <int kind>
    [[gnu::noinline]] void activate(Kind<kind> /*kind*/, Span span, const Upcoming &next) const {
        auto *y = static_cast<Real *>(span.values);
        set_each(
            y, span.count, next, [ y, own = *this ](dim_t i) __attribute__((always_inline)) {
                return activated(kind, y[i], own.alpha, own.beta);
            });
    }

    template <int kind>
    [[gnu::noinline]] void pass_back(Kind<kind> /*kind*/, Span span, const Real *y,
                                     const Upcoming &next) const {
        auto *g = static_cast<Real *>(span.values);
        set_each(
            g, span.count, next, [ g, y, own = *this ](dim_t i) __attribute__((always_inline)) {
                return gradient_through(kind, g[i], y[i], own.alpha, own.beta, own.limit);
            });
    }

    template <int kind>
    [[gnu::noinline]] void combine(Kind<kind> /*kind*/, const Pairing &given) const {
        const Pairing p = given;
        const Loops own = *this;
        for (dim_t line = 0; line < p.lines; ++line) {
            Real *y = static_cast<Real *>(p.values) + line * p.stride;
            const Real *held = static_cast<const Real *>(p.held) + line * p.stride;
            const Real *operands = static_cast<const Real *>(p.operands) + line * p.operand_stride;
            const auto take = [&](dim_t i, Real operand) {
                y[i] = combined(kind, y[i], operand, held[i], own.alpha, own.beta);
            };
            if (p.operands_vary) {
#pragma omp simd
                for (dim_t i = 0; i < p.length; ++i) take(i, operands[i]);
            } else {
                const Real operand = *operands;
#pragma omp simd
                for (dim_t i = 0; i < p.length; ++i) take(i, operand);
            }
        }
    }

    Real alpha;
    Real beta;
    Real limit;
};

template <class Real>
void activate(const Formula &formula, Span span, const Upcoming &next) {
    with_constant<step_relu, first_with_operand>(
        formula.kind, [&](auto kind) { Loops<Real>(formula).activate(kind, span, next); });
}

template <class Real>
void combine(const Formula &formula, const Pairing &pairing) {
    with_constant<first_with_operand, first_without_formula>(
        formula.kind, [&](auto kind) { Loops<Real>(formula).combine(kind, pairing); });
}

template <class Real>
void pass_back(const Formula &formula, Span span, const void *inputs, const Upcoming &next) {
    with_constant<step_relu, first_without_gradient>(formula.activation, [&](auto kind) {
        Loops<Real>(formula).pass_back(kind, span, static_cast<const Real *>(inputs), next);
    });
}

// Magnitudes have the order of their bits, with NaN above all.
template <class Real>
BNORM_FORMULA int32_t magnitude_bits(Real value) {
    return __builtin_bit_cast(int32_t, static_cast<float>(value)) & INT32_MAX;
}

template <class Real>
void measure(const Pairing &given, float *largest) {
    const Pairing p = given;
    const auto *values = static_cast<const Real *>(p.values);
    const auto raise = [&](dim_t line, int32_t bits) __attribute__((always_inline)) {
        const int32_t before = magnitude_bits(largest[line]);
        largest[line] = __builtin_bit_cast(float, bits > before ? bits : before);
    };
    if (p.stride == 1) {
#pragma omp simd
        for (dim_t line = 0; line < p.lines; ++line) raise(line, magnitude_bits(values[line]));
        return;
    }
    for (dim_t line = 0; line < p.lines; ++line, values += p.stride) {
        int32_t most = 0;
#pragma omp simd reduction(max : most)
        for (dim_t i = 0; i < p.length; ++i) {
            const int32_t bits = magnitude_bits(values[i]);
            most = bits > most ? bits : most;
        }
        raise(line, most);
    }
}

void find_scales(const Quantization &given, float *largest, dim_t count) {
    const Quantization quantization = given;
#pragma omp simd
    for (dim_t i = 0; i < count; ++i) largest[i] = scale_for(largest[i], quantization);
}

template <class Real>
constexpr StepKernels kernels_in{activate<Real>, combine<Real>, pass_back<Real>, measure<Real>,
                                 find_scales};

}  // namespace

const ByReal<StepKernels> step_kernels{kernels_in<float>, kernels_in<double>};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
