// How a strip fetches the operand of a step, whatever its layout and type.
#include <utility>

#include "cpu/strip/strip.hpp"

namespace bnorm::impl::cpu {
namespace {

// `stride` is that of the operands along a line. Unless the kernel can take them as they lie, it
// gets a copy that has each of them once.
void combine_lines(const Workbench &bench, const Formula &formula, Pairing lines, Array operands,
                   dim_t stride) {
    const StepKernels &kernels = bench.steps();
    if (operands.type == bench.real && stride <= 1) {
        lines.operands = operands.data;
        return kernels.combine(formula, lines);
    }
    constexpr dim_t room = StripBuffers::most_operands;
    const dim_t longest = lines.operands_vary ? smaller(lines.length, room) : lines.length;
    const dim_t most_lines =
        lines.operand_stride == 0 ? lines.lines : room / (lines.operands_vary ? longest : 1);
    const LoadStage load = bench.stages().load_of(operands.type);
    const MatrixCopier copier(size_of(operands.type), bench.set.copies);
    for_each_piece({0, lines.lines}, most_lines, [&](Range down) {
        for_each_piece({0, lines.length}, longest, [&](Range along) {
            const dim_t rows = lines.operand_stride == 0 ? 1 : length(down);
            const dim_t columns = lines.operands_vary ? length(along) : 1;
            void *from =
                (operands + (down.begin * lines.operand_stride + along.begin * stride)).data;
            if (stride > 1 || (rows > 1 && lines.operand_stride != columns)) {
                copier.copy({from, lines.operand_stride, stride},
                            {bench.buffers.gathered.data(), columns, 1}, rows, columns);
                from = bench.buffers.gathered.data();
            }
            if (operands.type != bench.real) {
                load(from, bench.buffers.converted.data(), rows * columns);
                from = bench.buffers.converted.data();
            }
            const dim_t start = down.begin * lines.stride + along.begin;
            kernels.combine(formula, {length(down), length(along),
                                      (Array{lines.values, bench.real} + start).data,
                                      (Array{lines.held, bench.real} + start).data, lines.stride,
                                      from, rows > 1 ? columns : 0, lines.operands_vary});
        });
    });
}

}  // namespace

void Strip::combine(const Step &step) const {
    const MemoryDesc &layout = *step.operand.layout;
    const Array operands = array_of(step.operand, bench.args);
    const Array held = bench.buffers.held.as(bench.real);
    const Array target = step.formula.kind == step_hold ? held : values;
    if (step.operand.axes.none() && window.elements() == count) {
        return combine_lines(bench, step.formula,
                             {1, count, target.data, held.data, 0, nullptr, 0, false}, operands, 0);
    }
    window.for_each_matrix(layout, [&](Stretch down, Stretch along) {
        if (down.buffer_stride == 1 && (along.buffer_stride != 1 || along.count < down.count))
            std::swap(down, along);
        if (down.buffer_stride == along.count &&
            down.tensor_stride == along.count * along.tensor_stride)
            along.count *= std::exchange(down.count, 1);
        const dim_t start = down.in_buffer + along.in_buffer;
        combine_lines(bench, step.formula,
                      {down.count, along.count, (target + start).data, (held + start).data,
                       down.buffer_stride, nullptr, down.tensor_stride, along.tensor_stride != 0},
                      operands + (down.in_tensor + along.in_tensor), along.tensor_stride);
    });
}

}  // namespace bnorm::impl::cpu
