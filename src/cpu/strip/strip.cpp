#include "cpu/strip/strip.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace bnorm::impl::cpu {
namespace {

// Whether a matrix is all of a strip, and lies in the tensor as it does in the buffer.
bool is_whole(const Strip &strip, const Stretch &down, const Stretch &across) {
    const auto agrees = [](const Stretch &s) {
        return s.count == 1 || s.tensor_stride == s.buffer_stride;
    };
    return strip.values.type == strip.bench.real && down.count * across.count == strip.count &&
           agrees(down) && agrees(across);
}

}  // namespace

void Strip::read(const Tensor &tensor) const {
    const Array from{tensor.data, tensor.layout.type};
    const LoadStage load = bench.stages().load_of(from.type);
    if (tensor.lines.first) {
        return tensor.lines.for_each(
            [&](void *line, dim_t done) { load(line, (values + done).data, tensor.lines.length); });
    }
    void *const room = from.type == values.type ? values.data : bench.buffers.unconverted.data();
    if (window.elements() < count) std::memset(room, 0, count * size_of(from.type));
    const void *unconverted = room;
    window.for_each_matrix(tensor.layout, [&](const Stretch &down, const Stretch &across) {
        if (!is_whole(*this, down, across))
            return window.copy(from, room, down, across, Window::Direction::into_buffer);
        unconverted = (from + (down.in_tensor + across.in_tensor)).data;
    });
    if (unconverted != values.data) load(unconverted, values.data, count);
}

void Strip::write(const Tensor &tensor) const {
    const Array to{tensor.data, tensor.layout.type};
    const StoreStage store = bench.stages().store_of(to.type);
    if (tensor.lines.first) {
        return tensor.lines.for_each([&](void *line, dim_t done) {
            store((values + done).data, line, tensor.lines.length, tensor.streams);
        });
    }
    void *converted = to.type == values.type ? values.data : nullptr;
    window.for_each_matrix(tensor.layout, [&](const Stretch &down, const Stretch &across) {
        if (is_whole(*this, down, across))
            return store(values.data, (to + (down.in_tensor + across.in_tensor)).data, count,
                         tensor.streams);
        if (!converted)
            store(values.data, converted = bench.buffers.unconverted.data(), count, false);
        window.copy(to, converted, down, across, Window::Direction::into_tensor);
    });
}

void Strip::write(const Operand &output) const {
    if (void *data = host_data(output.in(bench.args))) write({*output.layout, data});
}

void Strip::run(const Step *first, const Step *last) const {
    const StageKernels &stages = bench.stages();
    void *const held = bench.buffers.held.data();
    Upcoming next = upcoming;
    for (const Step *step = first; step < last; ++step) {
        const Formula &f = step->formula;
        if (is_activation(f.kind)) {
            bench.steps().activate(f, span(), std::exchange(next, {}));
        } else if (f.kind < first_without_formula) {
            if (step->operand.in(bench.args)) combine(*step);
        } else if (f.kind == step_narrow) {
            stages.store_of(f.type)(values.data, held, count, false);
            stages.load_of(f.type)(held, values.data, count);
        } else if (f.kind == step_slope) {
            bench.steps().pass_back(f, span(), inputs, next);
        } else if (f.kind == step_quantize) {
            quantize(*step);
        } else {
            bits.for_each([&](uint8_t *line, dim_t done) {
                (f.kind == step_mark ? stages.mark : stages.gate)((values + done).data, bits.length,
                                                                  f, line);
            });
        }
    }
}

void Strip::finish(const Rest &rest, const Strip &input, const Tensor &result) const {
    const Steps &steps = rest.after;
    const bool activates_last =
        result.lines.first && !steps.empty() && is_activation(steps.back().formula.kind);
    run(steps.data(), steps.data() + steps.size() - (activates_last ? 1 : 0));
    if (largest) return;
    input.write(rest.stored);
    if (activates_last) return activate_and_write(steps.back().formula, result);
    write(result);
}

// It goes in short parts, so that the stores of one drain to memory while the next is computed.
void Strip::activate_and_write(const Formula &activation, const Tensor &result) const {
    constexpr dim_t part = 256;
    const bnorm_data_type_t type = result.layout.type;
    const StoreStage store = bench.stages().store_of(type);
    const auto activate = bench.steps().activate;
    dim_t finished = 0;
    result.lines.for_each([&](void *line, dim_t done) {
        for_each_piece({0, result.lines.length}, part, [&](Range piece) {
            if (finished < done + piece.end) {
                activate(activation, {(values + finished).data, smaller(part, count - finished)},
                         upcoming + finished);
                finished += part;
            }
            store((values + (done + piece.begin)).data, (Array{line, type} + piece.begin).data,
                  length(piece), result.streams);
        });
    });
}

void Strip::quantize(const Step &step) const {
    if (largest) return measure(largest);
    const Edge &channels = window.channels;
    if (length(window.positions.range) == window.positions.numbering.count()) {
        float *scales = bench.buffers.held.floats();
        std::fill_n(scales, length(channels.range), 0.0F);
        measure(scales);
        write_scales(bench, step, channels.numbering, channels.range, scales);
    }
    combine({{step_divide}, step.operand});
}

// The window has each channel in a set of its own, and each set of positions is contiguous.
void Strip::measure(float *magnitudes) const {
    const Spacing &along = window.positions.spacing;
    for (dim_t set = 0; set * along.set_size < length(window.positions.range); ++set) {
        bench.steps().measure(
            {length(window.channels.range), along.set_size, (values + set * along.set_stride).data,
             nullptr, window.channels.spacing.set_stride, nullptr, 0, false},
            magnitudes);
    }
}

void write_scales(const Workbench &bench, const Step &quantization, const Numbering &numbering,
                  Range channels, float *largest) {
    bench.steps().find_scales(quantization_of(quantization.formula), largest, length(channels));
    auto *scales = host_data<float>(quantization.operand.in(bench.args));
    numbering.for_each_stretch(
        *quantization.operand.layout, channels, [&](Range some, dim_t offset, dim_t stride) {
            for (dim_t i = 0; i < length(some); ++i)
                scales[offset + i * stride] = largest[some.begin - channels.begin + i];
        });
}

}  // namespace bnorm::impl::cpu
