"""Gives a module a class whose methods fuse its normalizations with their neighbours."""

import functools
import inspect
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from bnorm.torch import _flow, _layers, _neighbours, _rewriter, _twins
from bnorm.torch._rewriter import Roles


def _forward_in_turn(self: nn.Sequential, input: Tensor) -> Tensor:
    if torch.jit.is_scripting():
        for module in self:
            input = module(input)
    else:
        input = _flow.run_in_turn(self, input)
    return input


def _has_neighbours(sequence: nn.Sequential) -> bool:
    follows_norm = False
    for module in sequence:
        if follows_norm and _neighbours.activation_of(module):
            return True
        if type(module) not in _neighbours.MAY_BE_TRANSPARENT:
            follows_norm = type(module) in _layers.CLASSES
    return False


def _roles(block: nn.Module) -> Roles:
    attributes = {**vars(block), **block._modules}.items()
    return Roles(
        tuple(name for name, value in attributes if type(value) in _layers.CLASSES),
        tuple(name for name, value in attributes if _neighbours.activation_of(value)),
        tuple(name for name, value in attributes if type(value) in _neighbours.MAY_BE_TRANSPARENT),
    )


def _rewritten_methods(original: type[nn.Module], roles: Roles) -> dict[str, FunctionType]:
    methods = {}
    for name in dir(original):
        method = inspect.getattr_static(original, name)
        if (
            isinstance(method, FunctionType)
            and not name.startswith("__")
            and not str(method.__module__).startswith("torch.")
            and not set(roles.norms).isdisjoint(method.__code__.co_names)
            and (new := _rewriter.rewrite(method, roles))
        ):
            methods[name] = new
    return methods


@functools.cache
def block_class(original: type[nn.Module], *roles: tuple[str, ...]) -> Any:
    """It is `original` if there is nothing to fuse. Pickles name this function."""
    members: dict[str, Any]
    if original.forward is nn.Sequential.forward:
        members = {"forward": _forward_in_turn}
    else:
        members = _rewritten_methods(original, Roles(*roles))
    if not members:
        return original
    members |= {**_rewriter.HELPERS, "_get_name": lambda _: f"bnorm.{original.__name__}"}
    return _twins.subclass(original, (), (block_class, original, *roles), **members)


def is_fused(block: nn.Module) -> bool:
    return _rewriter.HELPERS.keys() <= vars(type(block)).keys()


def fuse(block: nn.Module) -> None:
    original: Any = vars(type(block))["_original"] if is_fused(block) else type(block)
    if isinstance(block, nn.Sequential) and original.forward is nn.Sequential.forward:
        if _has_neighbours(block):
            block.__class__ = block_class(original)
    elif (roles := _roles(block)).norms and not nn.utils.parametrize.is_parametrized(block):
        block.__class__ = block_class(original, *roles)
