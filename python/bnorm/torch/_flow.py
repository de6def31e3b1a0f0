"""Fusion as a model runs: a normalization is put off until we see what takes its result.

Each function means what its plain form does. It looks at the modules on every call, so a hook or
a replaced child is noticed at once.
"""

import operator
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.compiler import is_compiling

from bnorm.torch._abi import is_watched
from bnorm.torch._layers import CLASSES
from bnorm.torch._neighbours import activation_of, commutes_with, is_transparent, is_unobserved

# What a rewritten method may call.
__all__ = "add", "add_in_place", "add_to", "follow", "normalize", "normalize_sum", "resolve", "wait"


class Pending:
    """The value of `layer(x)`, or with a residual, of `add(layer(x), residual)`."""

    __slots__ = "add", "layer", "residual", "x"
    add: Callable[[Any, Any], Any]

    def __init__(self, layer: Any, x: Tensor) -> None:
        self.layer, self.x = layer, x
        self.residual: Tensor | None = None


def resolve(value: Any) -> Any:
    if type(value) is not Pending:
        return value
    if value.residual is None:
        return value.layer(value.x)
    y = value.layer._fuse(value.x, None, value.residual)
    return value.add(value.layer(value.x), value.residual) if y is None else y


def _may_fuse(layer: Any, x: object) -> bool:
    return (
        not is_watched()
        and type(layer) in CLASSES
        and type(x) is Tensor
        and layer._gains_by_fusing(x)
        and is_unobserved(layer)
    )


def _are_alike(x: Tensor, other: object) -> bool:
    return (
        type(other) is Tensor
        and (x.dtype, x.layout, x.is_nested) == (other.dtype, other.layout, other.is_nested)
        and x.is_cpu
        and not (x.is_nested or x.is_sparse)
        and (x.shape, x.stride()) == (other.shape, other.stride())
    )


def normalize(layer: Any, value: Any) -> Any:
    """`layer(value)`."""
    x = resolve(value)
    return Pending(layer, x) if _may_fuse(layer, x) else layer(x)


def normalize_sum(layer: Any, x: Any, other: Any) -> Any:
    """`layer(x + other)`."""
    if _may_fuse(layer, x) and layer._adds_before and _are_alike(x, other):
        y = layer._fuse(x, None, other)
        if y is not None:
            return y
    return normalize(layer, x + other)


def follow(function: Any, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`function(value, *args, **kwargs)`."""
    if type(value) is Pending:
        if activation := activation_of(function, *args, **kwargs):
            y = value.layer._fuse(value.x, activation, value.residual)
            if y is not None:
                return y
        elif not (args or kwargs) and is_transparent(function):
            return value
    return function(resolve(value), *args, **kwargs)


def _add(add: Callable[[Any, Any], Any], value: Any, other: Any) -> Any:
    is_open = type(value) is Pending and value.residual is None and value.layer._adds_after
    if is_open and _are_alike(value.x, other):
        value.add, value.residual = add, other
        return value
    return add(resolve(value), other)


def add(value: Any, other: Any) -> Any:
    """`value + other`."""
    return _add(operator.add, value, other)


def add_to(other: Any, value: Any) -> Any:
    """`other + value`."""
    return _add(lambda y, residual: residual + y, value, other)


def add_in_place(value: Any, other: Any) -> Any:
    """`value += other`."""
    return _add(operator.iadd, value, other)


def wait(value: Any, *modules: Any) -> Any:
    """`value`, which stays pending only if the modules may run before it."""
    if type(value) is Pending and all(commutes_with(m, value.layer) for m in modules):
        return value
    return resolve(value)


def run_in_turn(modules: nn.Sequential, value: Any) -> Any:
    """`modules(value)`."""
    fuses = not is_compiling()
    for module in modules:
        if fuses and type(module) in CLASSES:
            value = normalize(module, value)
        else:
            value = follow(module, value) if type(value) is Pending else module(value)
    return resolve(value)
