#include "cpu/strip/chain.hpp"

#include <utility>

#include "cpu/platform/host_storage.hpp"

namespace bnorm::impl::cpu {

void Chain::run(const Steps &steps, size_t first, Span span, const Window &window,
                Upcoming upcoming) const {
    for (size_t i = first; i < steps.size(); ++i) {
        if (steps[i].operand) {
            combine(steps[i], span, window);
        } else {
            set_.steps_in(real_).activate(steps[i].formula, span, std::exchange(upcoming, {}));
        }
    }
}

void Chain::combine(const Step &step, Span span, const Window &window) const {
    const MemoryDesc &layout = *step.operand.layout;
    const Array operands{host_data(step.operand.in(args_)), layout.type};
    const Array held = buffers_.held.as(real_);
    const Array values = step.formula.kind == step_hold ? held : Array{span.values, real_};
    if (step.operand.axes.none()) {
        return combine_lines(step.formula,
                             {1, span.count, values.data, held.data, 0, nullptr, 0, false},
                             operands, 0);
    }
    window.for_each_matrix(layout, [&](Stretch down, Stretch along) {
        if (down.buffer_stride == 1 && (along.buffer_stride != 1 || along.count < down.count))
            std::swap(down, along);
        if (down.buffer_stride == along.count &&
            down.tensor_stride == along.count * along.tensor_stride)
            along.count *= std::exchange(down.count, 1);
        const dim_t start = down.in_buffer + along.in_buffer;
        combine_lines(step.formula,
                      {down.count, along.count, (values + start).data, (held + start).data,
                       down.buffer_stride, nullptr, down.tensor_stride, along.tensor_stride != 0},
                      operands + (down.in_tensor + along.in_tensor), along.tensor_stride);
    });
}

// `stride` is that of the operands along a line. Unless the kernel can take them as they lie, it
// gets a copy that has each of them once.
void Chain::combine_lines(const Formula &formula, Pairing lines, Array operands,
                          dim_t stride) const {
    const StepKernels &kernels = set_.steps_in(real_);
    if (operands.type == real_ && stride <= 1) {
        lines.operands = operands.data;
        return kernels.combine(formula, lines);
    }
    constexpr dim_t room = ChainBuffers::most_operands;
    const dim_t longest = lines.operands_vary ? smaller(lines.length, room) : lines.length;
    const dim_t most_lines =
        lines.operand_stride == 0 ? lines.lines : room / (lines.operands_vary ? longest : 1);
    const LoadStage load = set_.stages_in(real_).load_of(operands.type);
    const MatrixCopier copier(size_of(operands.type), set_.copies);
    for_each_piece({0, lines.lines}, most_lines, [&](Range down) {
        for_each_piece({0, lines.length}, longest, [&](Range along) {
            const dim_t rows = lines.operand_stride == 0 ? 1 : length(down);
            const dim_t columns = lines.operands_vary ? length(along) : 1;
            void *from =
                (operands + (down.begin * lines.operand_stride + along.begin * stride)).data;
            if (stride > 1 || (rows > 1 && lines.operand_stride != columns)) {
                copier.copy({from, lines.operand_stride, stride},
                            {buffers_.gathered.data(), columns, 1}, rows, columns);
                from = buffers_.gathered.data();
            }
            if (operands.type != real_) {
                load(from, buffers_.converted.data(), rows * columns);
                from = buffers_.converted.data();
            }
            const dim_t start = down.begin * lines.stride + along.begin;
            kernels.combine(formula,
                            {length(down), length(along), (Array{lines.values, real_} + start).data,
                             (Array{lines.held, real_} + start).data, lines.stride, from,
                             rows > 1 ? columns : 0, lines.operands_vary});
        });
    });
}

}  // namespace bnorm::impl::cpu
