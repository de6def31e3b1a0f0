"""The normalizations on NumPy arrays and DLPack tensors."""

import operator
from typing import Any

from bnorm import _core, _fusions
from bnorm._activations import Activation
from bnorm._call import Axes, Call, Gradients, backward, forward
from bnorm._replays import replayed


@replayed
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
    mask: object = None,
    out: object = None,
    return_stats: bool = False,
) -> Any:
    """Normalizes each channel of `x`. The channels lie along `axis`; all other axes are reduced.

    With `mean` and `variance` it uses those. Otherwise it uses the batch's, and moves
    `running_mean` and `running_variance` towards them in place, by `batch_weight`.

    `activation` follows in the same pass. It is "relu", "relu6", "leaky_relu", "elu", "silu",
    "gelu", "gelu_tanh", "hardswish" or "mish"; or `("leaky_relu", slope)` or `("elu", alpha)`.

    `mask` has the shape of `x` without the channels, or with size 1 along them and any other axes.
    Where it is false, an element plays no part and its result is 0.

    Returns the result, which is `out` if that is given; or with `return_stats`, the result, the
    mean and the biased variance.
    """
    call = Call(x, eps, activation).over_channels(axis)
    call.track(running_mean, running_variance, batch_weight, unbiased)
    _fusions.mask(call, mask)
    return forward(call, scale, shift, mean, variance, out, return_stats)


@replayed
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
    mask: object = None,
    out: object = None,
) -> Gradients:
    """The gradients of `batch_norm`. `frozen` says that it was given its statistics.

    The input of an activation is computed again from `x`, so that needs any `shift` too.
    """
    call = Call(x, eps, activation).over_channels(axis)
    _fusions.mask(call, mask)
    return backward(call, diff_dst, mean, variance, scale, shift, frozen, out)


@replayed
def layer_norm(
    x: object,
    scale: object = None,
    shift: object = None,
    *,
    eps: float = 1e-5,
    axis: Axes = -1,
    rms: bool = False,
    activation: Activation = None,
    residual: object = None,
    bias: object = None,
    sum_out: object = None,
    unrounded_sum: bool = False,
    add_one_to_scale: bool = False,
    normalized_type: str | None = None,
    quantize: str | None = None,
    out_scale: float | None = None,
    upper_bound: float | None = None,
    out: object = None,
    return_stats: bool = False,
) -> Any:
    """Normalizes each row of `x`. A row lies along `axis`, which is the shape of scale and shift.

    With `rms` the mean is taken as 0. It returns what `batch_norm` does.

    With a `residual` it normalizes `x + residual + bias`, which broadcast as in NumPy, and writes
    that to any `sum_out`, which may be the residual. The sum is first rounded to the type of
    `sum_out`, or else of `x`, unless `unrounded_sum` is set.

    `add_one_to_scale` multiplies by `1 + scale`. `normalized_type` is "f16", "bf16" or "f32", and
    rounds each normalized value to that type before the scale.

    `quantize` is "s8", "f8_e4m3" or "f8_e5m2". The result is then int8, or uint8 with the bits of
    the 8-bit floats, and is divided by `out_scale`. Without that, each row has a scale of its own,
    from its largest magnitude or a smaller `upper_bound`. Those are returned after the result.
    """
    call = Call(x, eps, activation).over_rows(axis)
    call.set_flag(_core.RMS_NORM, rms)
    call.set_flag(_core.ADD_ONE_TO_SCALE, add_one_to_scale)
    _fusions.add(call, residual, bias, sum_out, unrounded_sum)
    _fusions.round_normalized(call, normalized_type)
    _fusions.quantize(call, quantize, out_scale, upper_bound)
    return forward(call, scale, shift, None, None, out, return_stats)


@replayed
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
    diff_sum: object = None,
    add_one_to_scale: bool = False,
    out: object = None,
) -> Gradients:
    """The gradients of `layer_norm`, as `batch_norm_backward` gives them.

    After a residual, `x` is the sum. Its own gradient, `diff_sum`, is added to that of `x`.
    """
    call = Call(x, eps, activation).over_rows(axis)
    call.set_flag(_core.RMS_NORM, rms)
    call.set_flag(_core.ADD_ONE_TO_SCALE, add_one_to_scale and scale is not None)
    _fusions.add_gradient(call, diff_sum)
    return backward(call, diff_dst, mean, variance, scale, shift, False, out)


@replayed
def group_norm(
    x: object,
    groups: int,
    scale: object = None,
    shift: object = None,
    *,
    eps: float = 1e-5,
    axis: int = 1,
    activation: Activation = None,
    residual: object = None,
    bias: object = None,
    sum_out: object = None,
    unrounded_sum: bool = False,
    mask: object = None,
    out: object = None,
    return_stats: bool = False,
) -> Any:
    """Normalizes each sample's channels in `groups` equal groups.

    The samples lie along the first axis, and the channels along `axis`. Scale and shift have a
    value for each channel. It returns what `batch_norm` does, with statistics of samples by groups.

    It takes a residual as `layer_norm` does, or a mask as `batch_norm` does.
    """
    call = Call(x, eps, activation).over_groups(axis, operator.index(groups))
    _fusions.add(call, residual, bias, sum_out, unrounded_sum)
    _fusions.mask(call, mask)
    return forward(call, scale, shift, None, None, out, return_stats)


@replayed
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
    diff_sum: object = None,
    mask: object = None,
    out: object = None,
) -> Gradients:
    """The gradients of `group_norm`, as `layer_norm_backward` gives them."""
    call = Call(x, eps, activation).over_groups(axis, operator.index(groups))
    _fusions.add_gradient(call, diff_sum)
    _fusions.mask(call, mask)
    return backward(call, diff_dst, mean, variance, scale, shift, False, out)


@replayed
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
    mask: object = None,
    out: object = None,
    return_stats: bool = False,
) -> Any:
    """`group_norm` with a group for each channel.

    It moves `running_mean` and `running_variance` towards the average of the samples' statistics,
    as PyTorch does. To infer with those, give them to `batch_norm`.
    """
    call = Call(x, eps, activation).over_groups(axis, None)
    call.track(running_mean, running_variance, batch_weight, unbiased)
    _fusions.mask(call, mask)
    return forward(call, scale, shift, None, None, out, return_stats)


@replayed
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
    mask: object = None,
    out: object = None,
) -> Gradients:
    """The gradients of `instance_norm`, as `batch_norm_backward` gives them."""
    call = Call(x, eps, activation).over_groups(axis, None)
    _fusions.mask(call, mask)
    return backward(call, diff_dst, mean, variance, scale, shift, False, out)
