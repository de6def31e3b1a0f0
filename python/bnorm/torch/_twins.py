"""Modules that share their state but differ in their class."""

import inspect
import types
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.fx import Proxy


def _copy(function: Any, name: str, **changes: Any) -> types.FunctionType:
    code = function.__code__.replace(**changes)
    made = types.FunctionType(
        code, function.__globals__, name, function.__defaults__, function.__closure__
    )
    made.__qualname__, made.__annotations__ = function.__qualname__, function.__annotations__
    return made


def plain_forward(original: type[nn.Module]) -> Any:
    """Its forward for TorchScript, which goes by a function's own name."""
    forward = original.forward
    return _copy(forward, "_plain_forward") if isinstance(forward, types.FunctionType) else None


def replaces(ours: Any, original: type[nn.Module]) -> None:
    """Completes a layer class."""
    ours._original, ours._plain_forward = original, plain_forward(original)


def keep_argument_name(ours: Any) -> None:
    """Callers may pass the input by the name that the original gives it."""
    name = list(inspect.signature(ours._original.forward).parameters)[1]
    ours.forward = _copy(ours.forward, "forward", co_varnames=("self", name))


def original_of(module: nn.Module) -> Any:
    return getattr(type(module), "_original", type(module))


class _Unannounced:
    """It keeps a base's `__init_subclass__` from taking our class for a new one of the user's."""

    def __init_subclass__(cls, **options: Any) -> None:
        if _Unannounced not in cls.__bases__:
            super().__init_subclass__(**options)


def subclass(
    original: type[nn.Module], bases: tuple[type, ...], recipe: tuple[Any, ...], **members: Any
) -> Any:
    """It has the original's name, by which libraries know their layers.

    So pickle cannot find it, and stores `recipe`: a function that returns it, and its arguments.
    """

    def reduce(self: Any, protocol: int) -> Any:
        if type(self) is not made:
            return object.__reduce_ex__(self, protocol)
        return new_instance, recipe, self.__getstate__()

    members |= {"__module__": original.__module__, "__qualname__": original.__qualname__}
    members |= {"__doc__": original.__doc__, "__reduce_ex__": reduce, "_original": original}
    made = types.new_class(
        original.__name__, (_Unannounced, *bases, original), None, lambda ns: ns.update(members)
    )
    return made


def new_instance(make_class: Any, *arguments: Any) -> Any:
    """Pickles name this function."""
    return object.__new__(make_class(*arguments))


def twin(module: Any, kind: type[nn.Module], **replaced: Any) -> Any:
    """Without anything replaced, a change to either module shows in both."""
    other = object.__new__(kind)
    other.__dict__ = module.__dict__ | replaced if replaced else module.__dict__
    return other


def record_as_leaf(layer: Any, x: Proxy) -> Tensor | None:
    """FX keeps PyTorch's own layers whole. This gives it the graph that the plain model would."""
    tracer: Any = x.tracer
    if not isinstance(tracer, torch.fx.Tracer) or not tracer.submodule_paths:
        return None
    path = tracer.path_of_module(layer)
    plain = twin(layer, layer._original)
    is_subclass = "_original" not in vars(type(layer))
    if not path or is_subclass or not tracer.is_leaf_module(plain, path):
        return None
    tracer.root = _with_submodule(tracer.root, path.split("."), plain)
    return record_call(layer, x)


def record_call(layer: Any, x: Proxy, *others: Any) -> Tensor:
    """The result is a proxy, which stands for a tensor."""
    tracer: Any = x.tracer
    path = tracer.path_of_module(layer)
    if layer._forward_hooks or layer._forward_pre_hooks:
        # They are in the graph already.
        module = tracer.create_proxy("get_attr", path, (), {})
        call = "call_method", "forward", (module, x, *others)
    else:
        call = "call_module", path, (x, *others)
    return cast(Tensor, tracer.create_proxy(*call, {}))


def _with_submodule(root: Any, path: list[str], leaf: nn.Module) -> Any:
    """Copies only the modules along the path."""
    if not path:
        return leaf
    child = _with_submodule(root._modules[path[0]], path[1:], leaf)
    return twin(root, type(root), _modules=root._modules | {path[0]: child})
