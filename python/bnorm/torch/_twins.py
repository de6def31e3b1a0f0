"""Modules that share their state but differ in their class."""

import types
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.fx import Proxy


def plain_forward(original: type[nn.Module]) -> Any:
    """Its forward under another name, because TorchScript goes by a function's own."""
    forward: Any = original.forward
    return like(forward, forward.__code__, "_plain_forward")


def like(function: types.FunctionType, code: types.CodeType, name: str) -> types.FunctionType:
    made = types.FunctionType(
        code, function.__globals__, name, function.__defaults__, function.__closure__
    )
    made.__kwdefaults__, made.__annotations__ = function.__kwdefaults__, function.__annotations__
    made.__doc__ = function.__doc__
    made.__dict__.update(function.__dict__)
    return made


def replaces(ours: Any, original: type[nn.Module]) -> None:
    """Completes a layer class. Its forward keeps the name that the original gives its argument."""
    ours._original, ours._plain_forward = original, plain_forward(original)
    forward = ours.forward
    code = forward.__code__
    names = ("self", original.forward.__code__.co_varnames[1], *code.co_varnames[2:])
    if names != code.co_varnames:
        ours.forward = like(forward, code.replace(co_varnames=names), "forward")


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
        original.__name__, (*bases, original), None, lambda ns: ns.update(members)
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
