// Takes values that lie in a buffer through steps, and fetches the operands that those need.
#pragma once

#include "common/norm/recipe.hpp"
#include "cpu/kernels/kernel_set.hpp"
#include "cpu/platform/buffer.hpp"
#include "cpu/strip/window.hpp"

namespace bnorm::impl::cpu {

// The most bytes of values that a chain takes at a time.
constexpr dim_t max_span_bytes = 32768;

struct ChainBuffers {
    static constexpr dim_t most_operands = 2048;

    Buffer<max_span_bytes> held;
    Buffer<most_operands * sizeof(double)> gathered;
    Buffer<most_operands * sizeof(double)> converted;
};

class Chain {
public:
    // The values are in `real`.
    Chain(const KernelSet &set, bnorm_data_type_t real, const Arguments &args,
          ChainBuffers &buffers)
        : set_(set), real_(real), args_(args), buffers_(buffers) {}

    // Takes the steps from number `first` on. The window says which elements the span holds, and
    // any other values in it become arbitrary.
    void run(const Steps &steps, size_t first, Span span, const Window &window,
             Upcoming upcoming = {}) const;

    // Takes one step that has an operand.
    void combine(const Step &step, Span span, const Window &window) const;

private:
    void combine_lines(const Formula &formula, Pairing lines, Array operands, dim_t stride) const;

    const KernelSet &set_;
    bnorm_data_type_t real_;
    const Arguments &args_;
    ChainBuffers &buffers_;
};

}  // namespace bnorm::impl::cpu
