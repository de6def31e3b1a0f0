"""Group and instance normalization and the activations, against PyTorch in f64."""

import bnorm
import numpy as np
import pytest
import torch
from torch.nn import functional as F

rng = np.random.default_rng(0)

ACTIVATIONS = {
    None: lambda y: y,
    "relu": F.relu,
    "relu6": F.relu6,
    "leaky_relu": F.leaky_relu,
    ("leaky_relu", 0.2): lambda y: F.leaky_relu(y, 0.2),
    "elu": F.elu,
    ("elu", 0.5): lambda y: F.elu(y, 0.5),
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda y: F.gelu(y, approximate="tanh"),
    "hardswish": F.hardswish,
    "mish": F.mish,
}
# Ours forward and backward, any arguments after x, and PyTorch's.
NORMALIZATIONS = {
    "batch": (
        bnorm.batch_norm,
        bnorm.batch_norm_backward,
        (),
        lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True),
    ),
    "layer": (
        bnorm.layer_norm,
        bnorm.layer_norm_backward,
        (),
        lambda x, w, b: F.layer_norm(x, (12,), w, b),
    ),
    "group": (
        bnorm.group_norm,
        bnorm.group_norm_backward,
        (3,),
        lambda x, w, b: F.group_norm(x, 3, w, b),
    ),
    "instance": (
        bnorm.instance_norm,
        bnorm.instance_norm_backward,
        (),
        lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
    ),
}


def random(*shape):
    return rng.normal(1, 2, shape).astype(np.float32)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected.detach().numpy(), rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("name", NORMALIZATIONS)
def test_both_passes(name, activation):
    forward, backward, groups, theirs = NORMALIZATIONS[name]
    x, scale, shift, diff_dst = random(2, 12, 3, 12), random(12), random(12), random(2, 12, 3, 12)
    leaves = [torch.from_numpy(a).double().requires_grad_() for a in (x, scale, shift)]
    expected = ACTIVATIONS[activation](theirs(*leaves))
    expected.backward(torch.from_numpy(diff_dst))
    y, *stats = forward(x, *groups, scale, shift, activation=activation, return_stats=True)
    close(y, expected)
    gradients = backward(diff_dst, x, *groups, *stats, scale, shift, activation=activation)
    for gradient, leaf in zip(gradients, leaves, strict=True):
        close(gradient, leaf.grad)


def test_channels_may_be_last():
    x, scale = random(2, 5, 7, 6), random(6)
    expected = F.group_norm(torch.from_numpy(x).movedim(-1, 1), 2, torch.from_numpy(scale))
    close(bnorm.group_norm(x, 2, scale, axis=-1), expected.movedim(1, -1))


def test_running_statistics_are_pytorchs():
    x, mean, variance = random(4, 3, 9), np.zeros(3, np.float32), np.ones(3, np.float32)
    layer = torch.nn.InstanceNorm1d(3, track_running_stats=True)
    close(
        bnorm.instance_norm(x, running_mean=mean, running_variance=variance),
        layer(torch.from_numpy(x)),
    )
    close(mean, layer.running_mean)
    close(variance, layer.running_var)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: bnorm.group_norm(x, 4), "groups is 4"),
        (lambda x: bnorm.group_norm(x, -1, return_stats=True), "groups is -1"),
        (lambda x: bnorm.group_norm(x, 2, axis=0), "axis is 0"),
        (lambda x: bnorm.instance_norm(x, np.ones(5)), "BNORM_ARG_SCALE"),
        (lambda x: bnorm.layer_norm(x, activation="swiglu"), "activation is 'swiglu'"),
        (lambda x: bnorm.batch_norm(x, activation=("silu", 2)), "activation is"),
    ],
)
def test_a_wrong_request_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(random(2, 6, 3))
