"""The two native passes, which a mode sees as operators of PyTorch's dispatcher.

Both return an empty list, having changed nothing, for a call that the library does not take.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from bnorm.torch._abi import has_mode, native
from bnorm.torch._formulas import Inputs, Norm

library = torch.library.Library("bnorm", "FRAGMENT")


def _define(name: str, arguments: str, kernel: Any) -> Any:
    norm = (
        "int kind, float? eps, int[] row, int groups, bool frozen, float momentum, "
        "str activation, float alpha"
    )
    library.define(f"{name}({arguments}, {norm}) -> Tensor?[]")
    library.impl(name, kernel, "CPU")
    # The caller adds the node, which then is the same with a mode and without.
    library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    return getattr(torch.ops.bnorm, name).default


def _forward_kernel(x: Tensor, weight: Any, bias: Any, running: Any, *rest: Any) -> Any:
    residual, mask, saves, *norm = rest
    inputs = x, weight, bias, *(running or [None, None]), residual, mask
    return native.forward(tuple(norm), inputs, saves)


# Modes expect a tensor in each argument that is written, so the running statistics are a list.
_forward = _define(
    "normalize",
    "Tensor x, Tensor? weight, Tensor? bias, Tensor(a!)[] running, Tensor? residual, Tensor? mask, "
    "bool saves",
    _forward_kernel,
)
_backward = _define(
    "normalize_backward",
    "Tensor?[] diffs_and_saved, bool[4] wanted",
    lambda tensors, wanted, *norm: native.backward(norm, tensors, wanted),
)


def forward(norm: Norm, inputs: Inputs, saves: bool) -> list[Any]:
    x, weight, bias, mean, variance, residual, mask = inputs
    if not has_mode() or (mean is None) != (variance is None):
        return native.forward(norm, inputs, saves)
    running = [] if mean is None else [mean, variance]
    outputs: list[Any] = _forward(x, weight, bias, running, residual, mask, saves, *norm)
    return outputs


def backward(norm: Norm, tensors: Sequence[Tensor | None], wanted: Sequence[bool]) -> list[Any]:
    return (
        _backward(tensors, wanted, *norm) if has_mode() else native.backward(norm, tensors, wanted)
    )
