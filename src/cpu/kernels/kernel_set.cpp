// The table of kernels. This file is compiled once for each instruction set, with BNORM_TARGET
// naming the namespace. Nothing it includes may leave a function outside that namespace for the
// linker to share, or baseline code could end up calling wide instructions.
#include "cpu/kernels/channels.hpp"
#include "cpu/kernels/columns.hpp"
#include "cpu/kernels/runs.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

template <class Family, class Tensor, template <class, Variant, bool> class Step, Variant variant>
ApplyKernel cached_or_streamed(const Job &job) {
    if (job.streaming) return Family::template apply<Step<Tensor, variant, true>>;
    return Family::template apply<Step<Tensor, variant, false>>;
}

template <class Family, class Tensor, template <class, Variant, bool> class Step>
ApplyKernel variant_for(const Job &job) {
    if constexpr (Tensor::is_uniform) {
        switch (variant_of(job)) {
            case Variant::plain:
                return cached_or_streamed<Family, Tensor, Step, Variant::plain>(job);
            case Variant::relu: return cached_or_streamed<Family, Tensor, Step, Variant::relu>(job);
            case Variant::layer:
                return cached_or_streamed<Family, Tensor, Step, Variant::layer>(job);
            case Variant::general: break;
        }
    }
    return Family::template apply<Step<Tensor, Variant::general, false>>;
}

template <class Family, class Tensor, template <class, Variant, bool> class Step>
void apply(const Job &asked, const Tile &tile, const Coefficients &coefficients) {
    Job job = asked;
    job.streaming = job.streaming && job.result.data && job.result.type != bnorm_s8 &&
                    Family::can_stream(job, tile);
    variant_for<Family, Tensor, Step>(job)(job, tile, coefficients);
    if (job.streaming) finish_streaming();
}

template <class Family, class Tensor>
constexpr DataKernels data_kernels{
    {

        Family::template sum<Summand<Tensor, Terms::deviations>>,
        Family::template sum<Summand<Tensor, Terms::gradients>>,
        Family::template sum<Summand<Tensor, Terms::masked_gradients>>,
        Family::template sum<Summand<Tensor, Terms::leaky_gradients>>,
        Family::template sum<Summand<Tensor, Terms::scaled_gradients>>,
        Family::template sum<Summand<Tensor, Terms::parameter_gradients>>,
    },
    apply<Family, Tensor, Forward>,
    apply<Family, Tensor, Backward>,
};

template <class Tensor>
constexpr TypeKernels type_kernels{data_kernels<Runs, Tensor>, data_kernels<Columns, Tensor>};

template <class Real>
constexpr ChannelKernels channel_kernels{Channels<Real>::recenter,
                                         Channels<Real>::center_far_channels,
                                         Channels<Real>::merge,
                                         Channels<Real>::any_out_of_range,
                                         read<Real>,
                                         Channels<Real>::from_moments,
                                         Channels<Real>::from_given_statistics,
                                         Channels<Real>::from_gradients,
                                         Channels<Real>::from_parameter_gradients};

}  // namespace

#if defined(__AVX512BF16__)
// The other types would be copies of the plain AVX-512 build.
extern const KernelSet kernels{
    channel_kernels<float>, {}, {}, type_kernels<Uniform<Bf16>>, {}, {}, {}};
#else
extern const KernelSet kernels{channel_kernels<float>,     channel_kernels<double>,
                               type_kernels<Uniform<F32>>, type_kernels<Uniform<Bf16>>,
                               type_kernels<Uniform<F16>>, type_kernels<Mixed<float>>,
                               type_kernels<Mixed<double>>};
#endif

}  // namespace bnorm::impl::cpu::BNORM_TARGET
