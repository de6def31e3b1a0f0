"""What each normalization and fusion computes, in PyTorch's own operators."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from bnorm.torch._abi import native

Kind = native.Kind


class Norm(NamedTuple):
    kind: int
    eps: float | None
    row: Sequence[int] = ()
    groups: int = 0
    frozen: bool = False  # It uses the running statistics.
    momentum: float = 0.0
    activation: str = ""
    alpha: float = 0.0

    def alone(self) -> "Norm":
        return Norm(self.kind, self.eps, self.row, self.groups, self.frozen, self.momentum)


class Inputs(NamedTuple):
    x: Tensor
    weight: Tensor | None = None
    bias: Tensor | None = None
    running_mean: Tensor | None = None
    running_var: Tensor | None = None
    residual: Tensor | None = None  # Batch normalization adds it to its result, and others to x.
    mask: Tensor | None = None


# y, and the sum of x and a residual if there is one.
Results = tuple[Tensor, Tensor | None]

_ACTIVATIONS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "relu": lambda y, _: functional.relu(y),
    "relu6": lambda y, _: functional.relu6(y),
    "leaky_relu": lambda y, slope: functional.leaky_relu(y, slope),
    "elu": lambda y, alpha: functional.elu(y, alpha),
    "silu": lambda y, _: functional.silu(y),
    "gelu": lambda y, _: functional.gelu(y),
    "gelu_tanh": lambda y, _: functional.gelu(y, approximate="tanh"),
    "hardswish": lambda y, _: functional.hardswish(y),
    "mish": lambda y, _: functional.mish(y),
}


def normalize(norm: Norm, inputs: Inputs) -> Tensor:
    """The normalization alone, with any mask."""
    x, weight, bias, mean, variance, _, mask = inputs
    if norm.kind == Kind.rms or norm.eps is None:
        return functional.rms_norm(x, list(norm.row), weight, norm.eps)
    if mask is not None:
        return _masked(norm, norm.eps, inputs, mask.expand_as(x))
    if norm.kind < Kind.rms and _are_mixed(x, weight, bias, mean, variance):
        return _in_one_type(norm, inputs)
    if norm.kind == Kind.layer:
        return functional.layer_norm(x, list(norm.row), weight, bias, norm.eps)
    if norm.kind == Kind.group:
        return functional.group_norm(x, norm.groups, weight, bias, norm.eps)
    if norm.kind in (Kind.batch, Kind.instance):
        function = functional.batch_norm if norm.kind == Kind.batch else functional.instance_norm
        return function(x, mean, variance, weight, bias, not norm.frozen, norm.momentum, norm.eps)
    assert weight is not None
    wide = x.float()
    unit = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + norm.eps)
    if norm.kind == Kind.rms_scaling_last:
        return weight * unit.to(x.dtype)
    scale = 1 + weight.float() if norm.kind == Kind.rms_adding_one else weight.float()
    return (unit * scale).to(x.dtype)


def _are_mixed(x: Tensor, *vectors: Tensor | None) -> bool:
    types = {t.dtype for t in (x, *vectors) if isinstance(t, Tensor)}
    return len(types) > 1 and all(dtype.is_floating_point for dtype in types)


def _in_one_type(norm: Norm, inputs: Inputs) -> Tensor:
    """PyTorch's operators take few mixes of types."""
    real = torch.float32
    for t in inputs:
        real = real if t is None else torch.promote_types(real, t.dtype)
    wide: list[Any] = [t if t is None else t.to(real) for t in inputs]
    y = normalize(norm, Inputs(*wide))
    for running, moved in zip(inputs[3:5], wide[3:5], strict=True):
        if running is not None and running.dtype != real and not norm.frozen:
            running.copy_(moved)
    return y.to(inputs.x.dtype)


def compose(
    norm: Norm, inputs: Inputs, normalize: Callable[[Norm, Inputs], Tensor] = normalize
) -> Results:
    """A fusion as separate steps."""
    x, weight, bias, mean, variance, residual, mask = inputs
    total = None
    if residual is not None and norm.kind != Kind.batch:
        x = total = x + residual
    y = normalize(norm.alone(), Inputs(x, weight, bias, mean, variance, None, mask))
    if residual is not None and norm.kind == Kind.batch:
        y = y + residual
    if norm.activation:
        y = _ACTIVATIONS[norm.activation](y, norm.alpha)
    return y, total


def _masked(norm: Norm, eps: float, inputs: Inputs, valid: Tensor) -> Tensor:
    x, weight, bias, running_mean, running_var, _, _ = inputs

    def along_channels(vector: Tensor) -> Tensor:
        return vector.view(x.shape[1], *[1] * (x.dim() - 2))

    def total(terms: Tensor) -> Tensor:
        """Over what shares each channel's statistics."""
        sums = terms.reshape(*x.shape[:2], -1).sum(2)
        if norm.kind == Kind.batch:
            sums = sums.sum(0, keepdim=True)
        elif norm.kind == Kind.group:
            groups = sums.unflatten(1, (norm.groups, -1))
            sums = groups.sum(2, keepdim=True).expand_as(groups).flatten(1)
        return sums.view(*sums.shape, *[1] * (x.dim() - 2))

    values = x.masked_fill(~valid, 0).to(torch.promote_types(x.dtype, torch.float32))
    if norm.frozen:
        if running_mean is None or running_var is None:
            raise ValueError("running_mean or running_var is None; inference needs both")
        mean, variance = along_channels(running_mean), along_channels(running_var)
    else:
        count = total(valid)
        mean = total(values) / count.clamp(min=1)
        squares = total((values - mean).masked_fill(~valid, 0).square())
        variance = squares / count.clamp(min=1)
        _track(running_mean, mean, count, norm.momentum)
        _track(running_var, squares / (count - 1).clamp(min=1), count, norm.momentum)
    y = (values - mean) * torch.rsqrt(variance + eps)
    if weight is not None:
        y = y * along_channels(weight)
    if bias is not None:
        y = y + along_channels(bias)
    return y.masked_fill(~valid, 0).to(x.dtype)


def _track(running: Tensor | None, statistic: Tensor, count: Tensor, momentum: float) -> None:
    """Moves towards the average of the samples that have any valid element."""
    if running is not None:
        samples = (count > 0).sum(0).flatten()
        average = statistic.detach().sum(0).flatten() / samples.clamp(min=1)
        running.copy_(torch.where(samples > 0, running + (average - running) * momentum, running))
