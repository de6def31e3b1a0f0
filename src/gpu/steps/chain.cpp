#include "gpu/steps/chain.hpp"

#include <cstring>

#include "gpu/runtime/layouts.hpp"

namespace bnorm::impl::gpu {

OperandAxes axes_of(const Numbering &numbering, const MemoryDesc &layout) {
    OperandAxes merged{};
    for (int i = 0; i < numbering.rank(); ++i) {
        const Axis axis = axis_of(&layout, numbering.axis(i));
        const int inner = merged.rank - 1;
        if (inner >= 0 && axis.block == 1 && merged.axes[inner].block == 1 &&
            axis.stride == merged.axes[inner].stride * merged.sizes[inner]) {
            merged.sizes[inner] *= numbering.size(i);
        } else {
            merged.axes[merged.rank] = axis;
            merged.sizes[merged.rank++] = numbering.size(i);
        }
    }
    const bool is_short = numbering.count() <= INT32_MAX;
    merged.inner_size = divisor_of(merged.rank == 2 && is_short ? larger(merged.sizes[0], 1) : 1);
    if (merged.rank == 2)
        merged.carry = merged.axes[1].stride - merged.sizes[0] * merged.axes[0].stride;
    return merged;
}

bool is_regular(const OperandAxes &axes, dim_t lanes) {
    dim_t count = 1;
    for (int i = 0; i < axes.rank; ++i) {
        if (axes.axes[i].block > 1) return false;
        count *= axes.sizes[i];
    }
    return axes.rank <= 2 && count <= INT32_MAX && (axes.rank < 2 || axes.sizes[0] % lanes == 0);
}

Long bits_of(double value, bool wide) {
    const auto narrow = static_cast<float>(value);
    Long wide_bits = 0;
    int32_t narrow_bits = 0;
    std::memcpy(&wide_bits, &value, sizeof value);
    std::memcpy(&narrow_bits, &narrow, sizeof narrow);
    return wide ? wide_bits : narrow_bits;
}

Chain::Chain(const Steps &steps, size_t first, const Numbering &channels,
             const Numbering &positions, bool wide) {
    for (size_t i = first; i < steps.size(); ++i) {
        const auto &[formula, operand] = steps[i];
        ChainStep &step = table_.emplace_back();
        step.kind = formula.kind;
        step.alpha = bits_of(formula.alpha, wide);
        step.beta = bits_of(formula.beta, wide);
        if (!operand) continue;
        step.type = operand.layout->type;
        step.operand = static_cast<int>(operands_.size());
        step.channels = axes_of(channels, *operand.layout);
        step.positions = axes_of(positions, *operand.layout);
        operands_.push_back(operand);
    }
    table_.emplace_back();
}

Defines Chain::defines(dim_t pack_channels, dim_t pack_positions) const {
    std::string steps;
    for (size_t i = 0; i + 1 < table_.size(); ++i) {
        const ChainStep &step = table_[i];
        if (!is_regular(step.channels, pack_channels) ||
            !is_regular(step.positions, pack_positions))
            return general_defines();
        steps += concat("STEP(", i, ",", step.kind, ",", step.type, ",", step.operand, ")");
    }
    return general_defines() + define("UNROLLED_STEPS", steps);
}

void Chain::upload(const GpuEngine &engine) {
    if (is_empty()) return;
    uploaded_ = create<OwnedBuffer>(cl().CreateBuffer, "clCreateBuffer", engine.context(),
                                    CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                    table_.size() * sizeof(ChainStep), table_.data());
}

}  // namespace bnorm::impl::gpu
