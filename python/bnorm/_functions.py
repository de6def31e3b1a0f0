"""The normalizations on NumPy arrays and DLPack tensors."""

import operator
from typing import Any

from bnorm import _native
from bnorm._activations import Activation
from bnorm._call import Axes, Call, Gradients, backward, forward


def batch_norm(
    x: object,
    scale: object = None,
    shift: object = None,
    *,
    mean: object = None,
    variance: object = None,
    eps: float = 1e-5,
    axis: Axes = 1,
    running_mean: object = None,
    running_variance: object = None,
    batch_weight: float = 0.1,
    unbiased: bool = True,
    activation: Activation = None,
    out: object = None,
    return_stats: bool = False,
) -> Any:
    """Normalizes each channel of `x`. The channels lie along `axis`; all other axes are reduced.

    With `mean` and `variance` it uses those. Otherwise it uses the batch's, and moves
    `running_mean` and `running_variance` towards them in place, by `batch_weight`.

    `activation` follows in the same pass. It is "relu", "relu6", "leaky_relu", "elu", "silu",
    "gelu", "gelu_tanh", "hardswish" or "mish"; or `("leaky_relu", slope)` or `("elu", alpha)`.

    Returns the result, which is `out` if that is given; or with `return_stats`, the result, the
    mean and the biased variance.
    """
    call = Call(x, eps, activation).over_channels(axis)
    call.track(running_mean, running_variance, unbiased)
    return forward(call, scale, shift, mean, variance, out, return_stats, batch_weight)


def batch_norm_backward(
    diff_dst: object,
    x: object,
    mean: object,
    variance: object,
    scale: object = None,
    shift: object = None,
    *,
    eps: float = 1e-5,
    axis: Axes = 1,
    frozen: bool = False,
    activation: Activation = None,
    out: object = None,
) -> Gradients:
    """The gradients of `batch_norm`. `frozen` says that it was given its statistics.

    The input of an activation is computed again from `x`, so that needs any `shift` too.
    """
    return backward(
        Call(x, eps, activation).over_channels(axis),
        diff_dst,
        mean,
        variance,
        scale,
        shift,
        frozen,
        out,
    )


def layer_norm(
    x: object,
    scale: object = None,
    shift: object = None,
    *,
    eps: float = 1e-5,
    axis: Axes = -1,
    rms: bool = False,
    activation: Activation = None,
    out: object = None,
    return_stats: bool = False,
) -> Any:
    """Normalizes each row of `x`. A row lies along `axis`, which is the shape of scale and shift.

    With `rms` the mean is taken as 0. It returns what `batch_norm` does.
    """
    call = Call(x, eps, activation).over_rows(axis)
    call.set_flag(_native.RMS_NORM, rms)
    return forward(call, scale, shift, None, None, out, return_stats)


def layer_norm_backward(
    diff_dst: object,
    x: object,
    mean: object,
    variance: object,
    scale: object = None,
    shift: object = None,
    *,
    eps: float = 1e-5,
    axis: Axes = -1,
    rms: bool = False,
    activation: Activation = None,
    out: object = None,
) -> Gradients:
    """The gradients of `layer_norm`, as `batch_norm_backward` gives them."""
    call = Call(x, eps, activation).over_rows(axis)
    call.set_flag(_native.RMS_NORM, rms)
    return backward(call, diff_dst, mean, variance, scale, shift, False, out)


def group_norm(
    x: object,
    groups: int,
    scale: object = None,
    shift: object = None,
    *,
    eps: float = 1e-5,
    axis: int = 1,
    activation: Activation = None,
    out: object = None,
    return_stats: bool = False,
) -> Any:
    """Normalizes each sample's channels in `groups` equal groups.

    The samples lie along the first axis, and the channels along `axis`. Scale and shift have a
    value for each channel. It returns what `batch_norm` does, with statistics of samples by groups.
    """
    call = Call(x, eps, activation).over_groups(axis, operator.index(groups))
    return forward(call, scale, shift, None, None, out, return_stats)


def group_norm_backward(
    diff_dst: object,
    x: object,
    groups: int,
    mean: object,
    variance: object,
    scale: object = None,
    shift: object = None,
    *,
    eps: float = 1e-5,
    axis: int = 1,
    activation: Activation = None,
    out: object = None,
) -> Gradients:
    """The gradients of `group_norm`, as `batch_norm_backward` gives them."""
    call = Call(x, eps, activation).over_groups(axis, operator.index(groups))
    return backward(call, diff_dst, mean, variance, scale, shift, False, out)


def instance_norm(
    x: object,
    scale: object = None,
    shift: object = None,
    *,
    eps: float = 1e-5,
    axis: int = 1,
    running_mean: object = None,
    running_variance: object = None,
    batch_weight: float = 0.1,
    unbiased: bool = True,
    activation: Activation = None,
    out: object = None,
    return_stats: bool = False,
) -> Any:
    """`group_norm` with a group for each channel.

    It moves `running_mean` and `running_variance` towards the average of the samples' statistics,
    as PyTorch does. To infer with those, give them to `batch_norm`.
    """
    call = Call(x, eps, activation).over_groups(axis, None)
    call.track(running_mean, running_variance, unbiased)
    return forward(call, scale, shift, None, None, out, return_stats, batch_weight)


def instance_norm_backward(
    diff_dst: object,
    x: object,
    mean: object,
    variance: object,
    scale: object = None,
    shift: object = None,
    *,
    eps: float = 1e-5,
    axis: int = 1,
    activation: Activation = None,
    out: object = None,
) -> Gradients:
    """The gradients of `instance_norm`, as `batch_norm_backward` gives them."""
    call = Call(x, eps, activation).over_groups(axis, None)
    return backward(call, diff_dst, mean, variance, scale, shift, False, out)
