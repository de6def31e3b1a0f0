#include "gpu/norm/sides.hpp"

#include "gpu/steps/chain.hpp"

namespace bnorm::impl::gpu {
namespace {

// Whether each pack is contiguous, and starts at a multiple of its lanes.
bool has_whole_packs(const Side &side, dim_t lanes, bool along_channels) {
    const OperandAxes &along = along_channels ? side.channels : side.positions;
    const OperandAxes &across = along_channels ? side.positions : side.channels;
    const dim_t multiples = side.start | along.sizes[0] | along.axes[1].stride |
                            across.axes[0].stride | across.axes[1].stride;
    return along.axes[0].stride == 1 && multiples % lanes == 0;
}

}  // namespace

std::array<Operand, side_count> sides_of(const Problem &problem) {
    return {problem.addend, problem.bias, problem.backward ? problem.diff_sum : problem.sum,
            problem.mask};
}

std::array<Operand, side_count> sides_of(const Reduction &reduction) {
    return reduction.is_across ? std::array<Operand, side_count>() : sides_of(reduction.problem);
}

bool has_sides(const Problem &problem) {
    return problem.addend || problem.diff_sum || problem.mask || problem.result_scales;
}

Side describe_side(const Reduction &reduction, const MemoryDesc &layout) {
    return {axes_of(reduction.channels, layout), axes_of(reduction.positions, layout),
            layout.offset};
}

int side_access_for(const Reduction &reduction, dim_t lanes, dim_t channels) {
    const auto sides = sides_of(reduction);
    const bool has_padding = reduction.layouts.src->is_padded();
    int bits = 0;
    for (int i = 0; i < side_count; ++i) {
        if (!sides[i]) continue;
        const Side side = describe_side(reduction, *sides[i].layout);
        if (!is_regular(side.channels, 1) || !is_regular(side.positions, 1)) continue;
        const bool is_packed = !has_padding && has_whole_packs(side, lanes, channels > 1);
        bits |= (is_packed ? access_packed : access_regular) << 2 * i;
    }
    return bits;
}

}  // namespace bnorm::impl::gpu
