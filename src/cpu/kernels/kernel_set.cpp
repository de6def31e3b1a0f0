// The table of kernels. This file is compiled once for each instruction set, with BNORM_TARGET
// naming the namespace. Nothing it includes may leave a function outside that namespace for the
// linker to share, or baseline code could end up calling wide instructions.
#include "cpu/kernels/channels.hpp"
#include "cpu/kernels/columns.hpp"
#include "cpu/kernels/runs.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

// Streaming stores need every run or row of the tile to start on a vector.
template <class Format>
bool can_stream(const Job &job, const Tile &tile, dim_t group_stride) {
    const auto bytes = [](dim_t elements) {
        return static_cast<uintptr_t>(elements) * sizeof(typename Format::Element);
    };
    const uintptr_t start = reinterpret_cast<uintptr_t>(job.result) + bytes(tile.start.result);
    return job.streaming &&
           (start | bytes(tile.outer_stride.result) | bytes(group_stride)) % sizeof(StoredVector) ==
               0;
}

template <class Family, class Plain, class Fused>
void apply_plain_or_fused(const Job &job, const Tile &tile, const Coefficients &coefficients) {
    if (Fused::needs_fusion(job)) return Family::template apply<Fused>(job, tile, coefficients);
    Family::template apply<Plain>(job, tile, coefficients);
}

template <class Family, class Format, template <class, bool fused, bool streaming> class Step>
void apply(const Job &job, const Tile &tile, const Coefficients &coefficients) {
    if (can_stream<Format>(job, tile, hwy::IsSame<Family, Runs>() ? tile.group_stride.result : 0)) {
        apply_plain_or_fused<Family, Step<Format, false, true>, Step<Format, true, true>>(
            job, tile, coefficients);
        finish_streaming();
    } else {
        apply_plain_or_fused<Family, Step<Format, false, false>, Step<Format, true, false>>(
            job, tile, coefficients);
    }
}

template <class Family, class Format>
void sum_gradients(const Job &job, const Tile &tile, Sums &sums) {
    if (job.mask) {
        Family::template sum<Summand<Format, Terms::gradients, true>>(job, tile, sums);
    } else {
        Family::template sum<Summand<Format, Terms::gradients>>(job, tile, sums);
    }
}

template <class Family, class Format>
constexpr DataKernels data_kernels{
    Family::template sum<Summand<Format, Terms::values>>,
    Family::template sum<Summand<Format, Terms::deviations>>,
    sum_gradients<Family, Format>,
    apply<Family, Format, Forward>,
    apply<Family, Format, Backward>,
};

template <class Format>
constexpr TypeKernels type_kernels{data_kernels<Runs, Format>, data_kernels<Columns, Format>};

constexpr ChannelKernels channel_kernels{
    recenter, merge, any_out_of_range, from_moments, from_given_statistics, from_gradients};

}  // namespace

#if defined(__AVX512BF16__)
// The other types would be copies of the plain AVX-512 build.
extern const KernelSet kernels{channel_kernels, {}, type_kernels<Bf16>, {}};
#else
extern const KernelSet kernels{channel_kernels, type_kernels<F32>, type_kernels<Bf16>,
                               type_kernels<F16>};
#endif

}  // namespace bnorm::impl::cpu::BNORM_TARGET
