// What a chain of steps and its kernels pass each other. Like interface.hpp, it is plain data.
#pragma once

#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

// Values in Real that follow each other. Kernels may round their bytes up to a multiple of this.
constexpr dim_t span_padding = 256;
struct Span {
    void *values;
    dim_t count;
};

// Memory that is worth fetching while a kernel is busy with its arithmetic: for each value, that
// many bytes from each address on. Those that are not needed are null.
struct Upcoming {
    const void *addresses[2];
    dim_t element_bytes;
};

static constexpr Upcoming operator+(Upcoming next, dim_t values) {
    for (const void *&address : next.addresses) {
        if (address) address = static_cast<const char *>(address) + values * next.element_bytes;
    }
    return next;
}

// Lines of values in Real, and of their operands. Strides are from line to line.
struct Pairing {
    dim_t lines;
    dim_t length;
    void *values;
    void *held;  // It lies like the values.
    dim_t stride;
    const void *operands;
    dim_t operand_stride;
    bool operands_vary;  // Along a line. If not, each line has one.
};

struct StepKernels {
    void (*activate)(const Formula &, Span, const Upcoming &);
    void (*combine)(const Formula &, const Pairing &);
    // For step_slope: turns the gradients of an activation's outputs into those of its inputs.
    void (*pass_back)(const Formula &, Span gradients, const void *inputs, const Upcoming &);
    // Raises each line's `largest` to the largest of its magnitudes, or makes it NaN. It takes only
    // the values and their shape from the pairing.
    void (*measure)(const Pairing &, float *largest);
    // Turns those into scales.
    void (*find_scales)(const Quantization &, float *largest, dim_t count);
};

}  // namespace bnorm::impl::cpu
