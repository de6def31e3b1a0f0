"""torch.nn.functional's two normalizations."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bnorm import _native
from bnorm.torch import _operators, _tensors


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
    relu: bool = False,
) -> Tensor:
    """As torch.nn.functional.batch_norm. The same pass can add `residual` and apply a ReLU."""
    is_usual = (
        input.dim() >= 2 and 0 <= momentum <= 1 and (running_mean is None) == (running_var is None)
    )
    # PyTorch also has the errors for a batch of one value, and for missing statistics.
    if not (
        is_usual
        and _tensors.are_supported(input, running_mean, running_var, weight, bias)
        and (input.numel() > input.shape[1] if training else running_mean is not None)
    ):
        y = torch.nn.functional.batch_norm(
            input, running_mean, running_var, weight, bias, training, momentum, eps
        )
    elif residual is not None and not (
        _tensors.are_supported(residual) and residual.shape == input.shape
    ):
        y = batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)
    else:
        memory_format = _tensors.format_of(input)
        if residual is not None:
            residual = residual.to(torch.result_type(input, residual)).contiguous(
                memory_format=memory_format
            )
        flags = (0 if training else _native.GLOBAL_STATS) | (_native.FUSE_RELU if relu else 0)
        x = input.contiguous(memory_format=memory_format)
        parameters = weight, bias, running_mean, running_var
        return _operators.normalize(x, residual, parameters, flags, 0, momentum, eps)
    y = y if residual is None else y + residual
    return torch.relu(y) if relu else y


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """As torch.nn.functional.layer_norm."""
    row = tuple(normalized_shape)
    if not (
        _tensors.are_supported(input, weight, bias)
        and row
        and tuple(input.shape[-len(row) :]) == row
    ):
        return torch.nn.functional.layer_norm(input, row, weight, bias, eps)
    parameters = weight, bias, None, None
    return _operators.normalize(input.contiguous(), None, parameters, 0, len(row), 0.0, eps)
