#include "gpu/steps/chain.hpp"

#include <cstring>

#include "gpu/runtime/layouts.hpp"

namespace bnorm::impl::gpu {
namespace {

// With the axes merged where that changes no offset.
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

// Whether regular_offset() is right, and the lanes of a pack are evenly spaced.
bool is_regular(const OperandAxes &axes, dim_t lanes) {
    dim_t count = 1;
    for (int i = 0; i < axes.rank; ++i) {
        if (axes.axes[i].block > 1) return false;
        count *= axes.sizes[i];
    }
    return axes.rank <= 2 && count <= INT32_MAX && (axes.rank < 2 || axes.sizes[0] % lanes == 0);
}

std::string unrolled_step(size_t index, int list, int kind, int type, int access, int operand) {
    return concat("STEP(", index, ",", list, ",", kind, ",", type, ",", access, ",", operand, ")");
}

}  // namespace

Long bits_of(double value, bool wide) {
    const auto narrow = static_cast<float>(value);
    Long wide_bits = 0;
    int32_t narrow_bits = 0;
    std::memcpy(&wide_bits, &value, sizeof value);
    std::memcpy(&narrow_bits, &narrow, sizeof narrow);
    return wide ? wide_bits : narrow_bits;
}

void Chain::append(int list, const Steps &steps) {
    for (const auto &[formula, operand] : steps) {
        lists_ |= 1 << list;
        ChainStep &step = table_.emplace_back();
        step.list = list;
        step.kind = formula.kind;
        step.alpha = bits_of(formula.alpha, wide_);
        step.beta = bits_of(formula.beta, wide_);
        step.type = operand ? operand.layout->type : formula.type;
        if (!operand) continue;
        step.operand = static_cast<int>(operands_.size());
        step.channels = axes_of(channels_, *operand.layout);
        step.positions = axes_of(positions_, *operand.layout);
        operands_.push_back(operand);
    }
}

// The operands of attributes need only be aligned to their elements, so they are never packed.
int Chain::access_to(const ChainStep &step, const PackShape &pack) const {
    if (step.kind < first_with_operand || step.kind == step_narrow) return access_any;
    if (pack.has_padding || !is_regular(step.channels, pack.channels) ||
        !is_regular(step.positions, pack.lanes / pack.channels))
        return access_any;
    const Operand &operand = operands_[step.operand];
    const OperandAxes &along = pack.channels > 1 ? step.channels : step.positions;
    const OperandAxes &across = pack.channels > 1 ? step.positions : step.channels;
    const bool is_by_channel = step.positions.rank <= 1 && step.positions.axes[0].stride == 0;
    if (is_by_channel && pack.channels == 1 && step.kind != step_store) return access_by_channel;
    const dim_t multiples = operand.layout->offset | along.sizes[0] | along.axes[1].stride |
                            across.axes[0].stride | across.axes[1].stride;
    const bool is_packed = along.axes[0].stride == 1 && multiples % pack.lanes == 0;
    return is_packed && !operand.is_from_attribute() ? access_packed : access_strided;
}

Defines Chain::mask_defines() {
    return general_defines() + define("UNROLLED_STEPS", unrolled_step(0, list_mask, step_blank,
                                                                      type_u8, access_any, 0));
}

Defines Chain::unrolled_defines(const PackShape &pack) const {
    std::string steps;
    for (size_t i = 0; i < table_.size(); ++i) {
        const ChainStep &step = table_[i];
        steps +=
            unrolled_step(i, step.list, step.kind, step.type, access_to(step, pack), step.operand);
    }
    return general_defines() + define("UNROLLED_STEPS", steps);
}

void Chain::upload(const GpuEngine &engine) {
    if (table_.empty()) return;
    std::vector<ChainStep> with_end = table_;
    with_end.emplace_back();
    uploaded_ = create<OwnedBuffer>(cl().CreateBuffer, "clCreateBuffer", engine.context(),
                                    CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                    with_end.size() * sizeof(ChainStep), with_end.data());
}

}  // namespace bnorm::impl::gpu
