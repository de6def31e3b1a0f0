// Which kernels a family is built with. Each one costs compile time and size in every instruction
// set, so a kernel is here only if the benchmark shows that strips are too slow in its place.
#pragma once

#include "cpu/kernels/tables.hpp"
#include "cpu/kernels/writing_summands.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// The fused kernels can do the plain work too, a little slower.
template <class Family, class Format>
constexpr DataKernels forward_kernels() {
    DataKernels kernels{};
    kernels.plain_forward = Family::template apply<Forward<Format, !has_special_loops<Format>>>;
    kernels.fused_forward = Family::template apply<Forward<Format, true>>;
    kernels.spread = Family::template spread_kernel<Format>;
    kernels.lanes_are_in_order = Format::order == Order::linear;
    return kernels;
}

template <class Family, class Format>
constexpr DataKernels appliers() {
    DataKernels kernels = forward_kernels<Family, Format>();
    kernels.plain_backward = Family::template apply<Backward<Format, !has_special_loops<Format>>>;
    kernels.fused_backward = Family::template apply<Backward<Format, true>>;
    return kernels;
}

template <class Family, class Format, Terms... terms>
constexpr DataKernels with_sums(DataKernels kernels) {
    ((kernels.sums[static_cast<int>(terms)] = Family::template sum<Summand<Format, terms>>), ...);
    if constexpr (has_special_loops<Format>)
        kernels.add_and_sum = Family::template sum<AddAndSum<Format>>;
    if constexpr (overlaps_blocks<Format>)
        kernels.apply_and_sum = Family::template overlapping_kernel<Format>;
    return kernels;
}

// For scale and shift that follow the channels, and then for those that follow the positions too.
template <class Family, class Format>
constexpr DataKernels usual_kernels = with_sums<Family, Format, Terms::deviations, Terms::gradients,
                                                Terms::gated_gradients>(appliers<Family, Format>());

template <class Family, class Format>
constexpr DataKernels all_kernels =
    with_sums<Family, Format, Terms::scaled_gradients, Terms::normalized_gradients>(
        usual_kernels<Family, Format>);

template <class Family>
constexpr ByType<DataKernels> kernels_of() {
#if defined(BNORM_ONLY_BF16_RESULTS)
    return {{}, appliers<Family, Bf16>(), {}, {}, {}};
#elif defined(BNORM_FEWEST_KERNELS)
    return {all_kernels<Family, F32>, {}, {}, all_kernels<Family, F64>, {}};
#else
    return {all_kernels<Family, F32>, all_kernels<Family, Bf16>, usual_kernels<Family, F16>,
            all_kernels<Family, F64>, forward_kernels<Family, S8>()};
#endif
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
