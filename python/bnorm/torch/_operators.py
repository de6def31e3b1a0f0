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
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.bnorm, packet), overload or "default")


_INPUTS = (
    "Tensor x, Tensor? weight, Tensor? bias, {} running_mean, {} running_var, "
    "Tensor? residual, Tensor? mask, bool saves"
)


def _forward_kernel(*given: Any) -> Any:
    return native.forward(given[8:], given[:7], given[7])


# Modes expect a tensor in each argument that is written, so there is an overload that writes none.
_forward = _define("normalize", _INPUTS.format("Tensor?", "Tensor?"), _forward_kernel)
_update = _define("normalize.update", _INPUTS.format("Tensor(a!)", "Tensor(b!)"), _forward_kernel)
_backward = _define(
    "normalize_backward",
    "Tensor?[] diffs_and_saved, bool[4] wanted",
    lambda tensors, wanted, *norm: native.backward(norm, tensors, wanted),
)


def forward(norm: Norm, inputs: Inputs, saves: bool) -> list[Any]:
    if not has_mode():
        return native.forward(norm, inputs, saves)
    updates = not norm.frozen and inputs[3] is not None and inputs[4] is not None
    outputs: list[Any] = (_update if updates else _forward)(*inputs, saves, *norm)
    return outputs


def backward(norm: Norm, tensors: Sequence[Tensor | None], wanted: Sequence[bool]) -> list[Any]:
    return (
        _backward(tensors, wanted, *norm) if has_mode() else native.backward(norm, tensors, wanted)
    )
