"""Gives a Sequential a class that fuses its normalizations with the activations after them."""

import functools
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from bnorm.torch import _layers, _neighbours, _twins
from bnorm.torch._abi import is_traced


def _forward(self: nn.Sequential, input: Tensor) -> Tensor:
    if not torch.jit.is_scripting():
        return _run(self, input)  # type: ignore[no-any-return]
    for module in self:
        input = module(input)
    return input


def _followers(modules: list[Any], place: int) -> list[nn.Module]:
    """Those that the module at that place could absorb."""
    layer = modules[place]
    if type(layer) not in _layers.CLASSES or not layer._takes_followers:
        return []
    return _neighbours.up_to_activation(islice(modules, place + 1, None))


def _run(sequence: nn.Sequential, value: Any) -> Any:
    """It looks at the modules on every call, so a hook or a replaced child is noticed at once."""
    original = _twins.original_of(sequence)
    if is_traced() or _neighbours.is_patched(original):
        return original.forward(sequence, value)
    modules: list[Any] = list(sequence)
    place = 0
    while place < len(modules):
        module, followers = modules[place], _followers(modules, place)
        if not (followers and module._takes(value)):
            value, followers = module(value), []
        elif not _neighbours.is_observed(module) and (own := _neighbours.activation_of(followers)):
            value = module._compute(value, own)
        else:
            value = _neighbours.run_unfused(followers, module(value))
        place += 1 + len(followers)
    return value


@functools.cache
def block_class(original: type[nn.Module], *roles: object) -> Any:
    """Pickles name this function. Those of 3.13.0 give `roles` unless it is a Sequential."""
    if roles:
        return original
    members = {"forward": _forward, "_get_name": lambda _: f"bnorm.{original.__name__}"}
    return _twins.subclass(original, (), (block_class, original), **members)


def is_fused(block: nn.Module) -> bool:
    return vars(type(block)).get("forward") is _forward


def fuse(block: nn.Module) -> None:
    kind: Any = type(block)
    # A metaclass would notice a subclass.
    if (
        kind.forward is nn.Sequential.forward
        and type(kind) is type
        and "forward" not in vars(block)
    ):
        modules = list(block._modules.values())
        if any(_followers(modules, place) for place in range(len(modules))):
            block.__class__ = block_class(kind)
