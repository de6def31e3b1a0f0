// The two passes of PyTorch's normalizations. Results have the types and strides that its own
// kernels give them. For whatever is unusual or wrong, a pass throws bnorm::error and writes
// nothing, so that PyTorch can have the call and raise its own error.
#pragma once

#include <optional>

#include "torch/tensor.hpp"

namespace bnorm::python::torch {

enum class Kind {
    batch,
    layer,
    group,
    instance,
    rms,
    // Those of language models keep the order of their input's axes.
    rms_scaling_last,   // The normalized value is rounded to the input's type, and then scaled.
    rms_scaling_first,  // It is scaled, and then rounded.
    rms_adding_one,     // The same, by 1 + weight.
};

struct Norm {
    Kind kind;
    std::optional<double> epsilon = 0;  // RMS has a default.
    const memory::dims *row = nullptr;  // The normalized shape.
    dim groups = 0;
    bool frozen = false;  // It uses the running statistics.
    double momentum = 0;
    Activation activation = {};
    bool takes_any_types = false;  // Otherwise parameters have the types that PyTorch allows.
};

// Whether a forward pass keeps what the backward one needs, and the type of those statistics.
enum class Saving { nothing, precisely, as_pytorch };

struct Inputs {
    Tensor x;
    Tensor weight = {};
    Tensor bias = {};
    Tensor running_mean = {};
    Tensor running_variance = {};
    Tensor residual = {};  // Batch normalization adds it to its result, and the others to x.
    Tensor mask = {};
};

struct Outputs {
    OwnedTensor y;
    OwnedTensor sum;
    OwnedTensor mean;
    OwnedTensor inv_std;
    OwnedTensor workspace;
};

Outputs forward(const Norm &norm, const Inputs &inputs, Saving saving);

struct Saved {
    Tensor x;  // Or the sum.
    Tensor weight;
    Tensor bias;
    Tensor mean;
    Tensor spread;  // The running variance if frozen, and else the inverse standard deviation.
    Tensor workspace = {};
    Tensor mask = {};
};

// Of x, the weight, the bias and batch normalization's residual.
using Wanted = std::array<bool, 4>;
using Gradients = std::array<OwnedTensor, 4>;

Gradients backward(const Norm &norm, const Saved &saved, const Tensor &diff_y,
                   const Tensor &diff_sum, const Wanted &wanted);

// Adds a tensor to a call, unless it is absent.
void add_input(Call &call, int argument, const Tensor &tensor);
void add_output(Call &call, int argument, const Tensor &tensor);

}  // namespace bnorm::python::torch
