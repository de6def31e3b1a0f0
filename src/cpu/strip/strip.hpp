// Some elements of a tensor, in a buffer that stays in the first-level cache while steps work on
// them. Whatever no kernel does in registers is done here, for every driver.
#pragma once

#include "common/norm/rest.hpp"
#include "cpu/kernels/kernel_set.hpp"
#include "cpu/platform/buffer.hpp"
#include "cpu/platform/host_storage.hpp"
#include "cpu/strip/window.hpp"

namespace bnorm::impl::cpu {

// The most bytes of values in a strip.
constexpr dim_t max_strip_bytes = 32768;

struct StripBuffers {
    static constexpr dim_t most_operands = 2048;

    Buffer<max_strip_bytes> unconverted;
    Buffer<max_strip_bytes> held;  // What a selection takes where its operand is zero.
    Buffer<most_operands * sizeof(double)> gathered;
    Buffer<most_operands * sizeof(double)> converted;
};

// What the strips of one thread work with. Steps compute in `real`.
struct Workbench {
    const StageKernels &stages() const { return set.stages_in(real); }
    const StepKernels &steps() const { return set.steps_in(real); }

    const KernelSet &set;
    bnorm_data_type_t real;
    const Arguments &args;
    StripBuffers &buffers;
};

// Its data is null if the execution has no such argument.
inline Array array_of(const Operand &operand, const Arguments &args) {
    return {host_data(operand.in(args)), operand ? operand.layout->type : bnorm_f32};
}

// A strip's elements in a tensor that has them in the same order. Strides are in bytes.
struct Lines {
    // Calls `visit(line, done)` for each, with the number of elements that came before it.
    template <class Visit>
    void for_each(const Visit &visit) const {
        for (dim_t i = 0, done = 0; first && i < outer; ++i) {
            for (dim_t j = 0; j < inner; ++j, done += length)
                visit(first + i * outer_stride + j * inner_stride, done);
        }
    }

    uint8_t *first = nullptr;
    dim_t length = 0;
    dim_t inner = 1;
    dim_t inner_stride = 0;
    dim_t outer = 1;
    dim_t outer_stride = 0;
};

// What a strip is read from or written to. Without lines, its window finds the elements.
struct Tensor {
    const MemoryDesc &layout;
    void *data;
    Lines lines{};
    bool streams = false;  // Writes may go around the caches.
};

struct Strip {
    Span span() const { return {values.data, count}; }

    // These convert, so the values must be in Real unless they have the tensor's type. Reading
    // makes the values outside the window zero.
    void read(const Tensor &tensor) const;
    void write(const Tensor &tensor) const;
    void write(const Operand &output) const;

    // The values outside the window become arbitrary.
    void run(const Steps &steps) const { run(steps.data(), steps.data() + steps.size()); }
    void take(const Step &step) const { run(&step, &step + 1); }

    // Raises each channel's value to the largest of its magnitudes, or makes it NaN.
    void measure(float *magnitudes) const;

    // Runs the steps `after`, stores `input` if the rest has a store, and writes the result. So it
    // reads every operand before it writes anything, because an output may be in place of any.
    void finish(const Rest &rest, const Strip &input, const Tensor &result) const;

    const Workbench &bench;
    const Window &window;
    Array values;
    dim_t count;

    // What some steps need beside their operand.
    Lines bits{};                  // The workspace of a mark or a gate. It may be absent.
    const void *inputs = nullptr;  // Of a slope's activation. They lie like the values.
    Upcoming upcoming{};
    // If not null, a quantization only measures into this, and nothing is written.
    // That walk must come first, unless a strip has whole channels.
    float *largest = nullptr;

private:
    void run(const Step *first, const Step *last) const;
    void combine(const Step &step) const;
    void quantize(const Step &step) const;
    void activate_and_write(const Formula &activation, const Tensor &result) const;
};

// Turns the largest magnitudes of some channels into the scales of a quantization, and writes
// those.
void write_scales(const Workbench &bench, const Step &quantization, const Numbering &numbering,
                  Range channels, float *largest);

}  // namespace bnorm::impl::cpu
