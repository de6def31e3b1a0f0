// Each function has the arguments of an operator's schema.
#include "torch/kernels.hpp"

#include <cmath>
#include <map>

#include "torch/boxing.hpp"
#include "torch/passes.hpp"

namespace bnorm::python::torch {
namespace {

using Required = OwnedTensor;
using Optional = OptionalTensor;
using Sizes = memory::dims;

Results run_forward(const Norm &norm, const Inputs &inputs) {
    Outputs outputs = forward(norm, inputs, Saving::as_pytorch);
    if (norm.kind == Kind::rms) return {std::move(outputs.y), std::move(outputs.inv_std), {}};
    return {std::move(outputs.y), std::move(outputs.mean), std::move(outputs.inv_std)};
}

// The schemas of the backward passes of layer and group normalization leave it out.
constexpr double usual_epsilon = 1e-5;

// Gives each rounded statistic its precise value, if it can be the rounding of that. It may not be,
// because epsilon is a guess, and a caller may pass any statistics.
OwnedTensor refine(const Tensor &rounded, const Tensor &precise) {
    require(rounded.elements() == precise.elements());
    OwnedTensor refined = empty(Type::f32, rounded.rank, rounded.sizes, row_major(rounded.rank));
    check(abi.copy(refined.handle, rounded.handle, 0));
    const float tolerance = 1.25F * (rounded.type == Type::bf16 ? 0x1p-8F : 0x1p-11F);
    const auto *found = static_cast<const float *>(precise.data_to_read());
    auto *given = static_cast<float *>(refined.data_to_write());
    std::transform(given, given + rounded.elements(), found, given, [&](float own, float other) {
        return std::abs(other - own) <= tolerance * std::abs(own) ? other : own;
    });
    return refined;
}

Results run_backward(const Norm &norm, Saved saved, const Tensor &diff_y, const OutputMask &mask) {
    Wanted wanted{};
    require(mask.size() < wanted.size());
    std::copy(mask.begin(), mask.end(), wanted.begin());
    // PyTorch keeps statistics in the parameters' type, and a mean in 16 bits can be off by more
    // than the deviation.
    OwnedTensor mean;
    OwnedTensor inv_std;
    if (!norm.frozen && saved.mean.is_narrow() && saved.x.is_narrow() && saved.spread) {
        const Outputs precise = forward(norm, {saved.x}, Saving::precisely);
        saved.mean = mean = refine(saved.mean, precise.mean);
        saved.spread = inv_std = refine(saved.spread, precise.inv_std);
    }
    Gradients gradients = backward(norm, saved, diff_y, {}, wanted);
    return {std::move(gradients[0]), std::move(gradients[1]), std::move(gradients[2])};
}

Norm batch(bool training, double momentum, double eps) {
    return {Kind::batch, eps, {}, 0, !training, momentum};
}

// The schema would allow x any shape with these many elements.
Norm group(const Tensor &x, dim samples, dim channels, dim space, dim groups, double eps) {
    require(x.rank >= 2 && x.sizes[0] == samples && x.sizes[1] == channels &&
            x.elements() == samples * channels * space);
    return {Kind::group, eps, {}, groups};
}

template <class Running>
Results batch_norm(const Required &x, const Optional &weight, const Optional &bias,
                   const Running &mean, const Running &variance, const bool &training,
                   const double &momentum, const double &eps) {
    return run_forward(batch(training, momentum, eps), {x, weight, bias, mean, variance});
}

Results batch_norm_without_stats(const Required &x, const Optional &weight, const Optional &bias,
                                 const bool &training, const double &momentum, const double &eps) {
    return run_forward(batch(training, momentum, eps), {x, weight, bias});
}

Results batch_norm_backward(const Required &diff_y, const Required &x, const Optional &weight,
                            const Optional &running_mean, const Optional &running_variance,
                            const Optional &mean, const Optional &inv_std, const bool &training,
                            const double &eps, const OutputMask &wanted) {
    const Saved saved{
        x, weight, {}, training ? mean : running_mean, training ? inv_std : running_variance};
    return run_backward(batch(training, 0, eps), saved, diff_y, wanted);
}

Results layer_norm(const Required &x, const Sizes &row, const Optional &weight,
                   const Optional &bias, const double &eps) {
    return run_forward({Kind::layer, eps, &row}, {x, weight, bias});
}

Results layer_norm_backward(const Required &diff_y, const Required &x, const Sizes &row,
                            const Required &mean, const Required &inv_std, const Optional &weight,
                            const Optional &bias, const OutputMask &wanted) {
    return run_backward({Kind::layer, usual_epsilon, &row}, {x, weight, bias, mean, inv_std},
                        diff_y, wanted);
}

Results group_norm(const Required &x, const Optional &weight, const Optional &bias,
                   const dim &samples, const dim &channels, const dim &space, const dim &groups,
                   const double &eps) {
    return run_forward(group(x, samples, channels, space, groups, eps), {x, weight, bias});
}

Results group_norm_backward(const Required &diff_y, const Required &x, const Required &mean,
                            const Required &inv_std, const Optional &weight, const dim &samples,
                            const dim &channels, const dim &space, const dim &groups,
                            const OutputMask &wanted) {
    return run_backward(group(x, samples, channels, space, groups, usual_epsilon),
                        {x, weight, {}, mean, inv_std}, diff_y, wanted);
}

Results rms_norm(const Required &x, const Sizes &row, const Optional &weight,
                 const std::optional<double> &eps) {
    return run_forward({Kind::rms, eps, &row}, {x, weight});
}

Results rms_norm_backward(const Required &diff_y, const Required &x, const Sizes &row,
                          const Required &inv_std, const Optional &weight,
                          const OutputMask &wanted) {
    return run_backward({Kind::rms, 0, &row}, {x, weight, {}, {}, inv_std}, diff_y, wanted);
}

template <auto kernel>
std::pair<BoxedKernel, nb::handle *> boxed() {
    return {Boxed<kernel>::run, &Boxed<kernel>::original};
}

LibraryHandle new_library() {
    LibraryHandle library = nullptr;
    check(abi.library_init_impl("aten", "CPU", "bnorm", 0, &library));
    return library;
}

}  // namespace

Registration::Registration(const nb::dict &originals)
    : library_(new_library(), abi.delete_library) {
    const std::map<std::string, std::pair<BoxedKernel, nb::handle *>> kernels{
        {"native_batch_norm", boxed<batch_norm<Optional>>()},
        {"_native_batch_norm_legit", boxed<batch_norm<Required>>()},
        {"_native_batch_norm_legit.no_stats", boxed<batch_norm_without_stats>()},
        {"native_batch_norm_backward", boxed<batch_norm_backward>()},
        {"native_layer_norm", boxed<layer_norm>()},
        {"native_layer_norm_backward", boxed<layer_norm_backward>()},
        {"native_group_norm", boxed<group_norm>()},
        {"native_group_norm_backward", boxed<group_norm_backward>()},
        {"_fused_rms_norm", boxed<rms_norm>()},
        {"_fused_rms_norm_backward", boxed<rms_norm_backward>()}};
    for (const auto [key, function] : originals) {
        const char *name = nb::cast<const char *>(key);
        const auto &[kernel, original] = kernels.at(name);
        std::exchange(*original, function.inc_ref()).dec_ref();
        check(abi.library_impl(library_.get(), name, kernel, abi_version));
    }
}

}  // namespace bnorm::python::torch
