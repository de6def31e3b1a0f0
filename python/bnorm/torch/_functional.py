"""torch.nn.functional's normalizations, with what can be fused into them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from bnorm._activations import Activation, name_and_alpha
from bnorm.torch._formulas import Inputs, Kind, Norm
from bnorm.torch._node import normalize


def _check_mask(mask: Tensor | None, input: Tensor) -> None:
    if mask is None or isinstance(mask, torch.fx.Proxy):
        return
    if mask.dtype != torch.bool:
        raise TypeError(f"mask has dtype {mask.dtype}; it must have torch.bool")
    sizes = zip(mask.shape[::-1], input.shape[::-1], strict=False)
    if mask.dim() > input.dim() or any(own != 1 and own != whole for own, whole in sizes):
        raise ValueError(
            f"mask has shape {tuple(mask.shape)}; it must broadcast to {tuple(input.shape)}"
        )


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    residual: Tensor | None = None,
    activation: Activation = None,
    mask: Tensor | None = None,
) -> Tensor:
    """As torch.nn.functional.batch_norm. The same pass can add `residual`, and then activate.

    `activation` is as for `bnorm.batch_norm`.

    `mask` is boolean, and broadcasts against the input. Where it is false, an element plays no
    part in the statistics, and normalizes to 0.
    """
    _check_mask(mask, input)
    norm = Norm(Kind.batch, eps, (), 0, not training, momentum, *name_and_alpha(activation))
    inputs = Inputs(input, weight, bias, running_mean, running_var, residual, mask)
    return normalize(norm, inputs)[0]


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    activation: Activation = None,
    mask: Tensor | None = None,
) -> Tensor:
    """As torch.nn.functional.instance_norm, with the activation and mask of `batch_norm`."""
    _check_mask(mask, input)
    norm = Norm(
        Kind.instance, eps, (), 0, not use_input_stats, momentum, *name_and_alpha(activation)
    )
    inputs = Inputs(input, weight, bias, running_mean, running_var, None, mask)
    return normalize(norm, inputs)[0]


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    activation: Activation = None,
    mask: Tensor | None = None,
) -> Tensor:
    """As torch.nn.functional.group_norm, with the activation and mask of `batch_norm`."""
    _check_mask(mask, input)
    norm = Norm(Kind.group, eps, (), num_groups, False, 0.0, *name_and_alpha(activation))
    return normalize(norm, Inputs(input, weight, bias, None, None, None, mask))[0]


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    activation: Activation = None,
    residual: Tensor | None = None,
) -> Any:
    """As torch.nn.functional.layer_norm, with the activation of `batch_norm`.

    With a `residual` it normalizes `input + residual`, and returns the result and that sum.
    """
    inputs = Inputs(input, weight, bias, None, None, residual)
    norm = Norm(Kind.layer, eps, normalized_shape, 0, False, 0.0, *name_and_alpha(activation))
    results = normalize(norm, inputs)
    return results[0] if residual is None else results


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    activation: Activation = None,
    residual: Tensor | None = None,
) -> Any:
    """As torch.nn.functional.rms_norm, with the activation and residual of `layer_norm`."""
    inputs = Inputs(input, weight, None, None, None, residual)
    norm = Norm(Kind.rms, eps, normalized_shape, 0, False, 0.0, *name_and_alpha(activation))
    results = normalize(norm, inputs)
    return results[0] if residual is None else results
