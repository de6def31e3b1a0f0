"""What we know of the modules after a normalization, and how they run with it."""

import functools
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType
from typing import Any

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules import module as hooks
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from bnorm._activations import Activation
from bnorm.torch import _memory
from bnorm.torch._abi import has_mode


def gelu(approximate: str) -> Activation:
    return {"none": "gelu", "tanh": "gelu_tanh"}.get(approximate)


def clip(min_val: float, max_val: float) -> Activation:
    return "relu6" if (min_val, max_val) == (0, 6) else None


# By each class, the function that it calls and the activation that a module of it is.
_ACTIVATIONS: dict[type, tuple[str, Callable[[Any], Activation]]] = {
    nn.ReLU: ("relu", lambda _: "relu"),
    nn.ReLU6: ("hardtanh", lambda m: clip(m.min_val, m.max_val)),
    nn.LeakyReLU: ("leaky_relu", lambda m: ("leaky_relu", m.negative_slope)),
    nn.ELU: ("elu", lambda m: ("elu", m.alpha)),
    nn.SiLU: ("silu", lambda _: "silu"),
    nn.GELU: ("gelu", lambda m: gelu(m.approximate)),
    nn.Hardswish: ("hardswish", lambda _: "hardswish"),
    nn.Mish: ("mish", lambda _: "mish"),
}
_DROPOUTS = nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d


def is_patched(kind: Any, function: str = "") -> bool:
    """Whether someone has replaced its forward, or that function of torch.nn.functional."""
    return _is_patch(kind, kind.forward, getattr(functional, function) if function else None)


@functools.lru_cache(1024)
def _is_patch(kind: type, forward: Any, function: Any) -> bool:
    def home(code: Any) -> object:
        return getattr(code, "__globals__", {}).get("__name__")  # A wrapper copies __module__.

    is_theirs = isinstance(function, BuiltinFunctionType) or home(function) == functional.__name__
    return (function is not None and not is_theirs) or not any(
        home(forward) == base.__module__ and forward.__qualname__ == f"{base.__qualname__}.forward"
        for base in kind.__mro__
    )


def is_observed(module: nn.Module) -> bool:
    """Whether calling it does more than its class was written to."""
    kind = type(module)
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or module._compiled_call_impl
        or "forward" in module.__dict__
        or is_patched(kind, _ACTIVATIONS[kind][0] if kind in _ACTIVATIONS else "")
    )


def _is_all_observed() -> bool:
    return bool(
        hooks._global_forward_hooks
        or hooks._global_forward_pre_hooks
        or hooks._global_backward_hooks
        or hooks._global_backward_pre_hooks
        or nn.Module.__call__ is not nn.Module._wrapped_call_impl
        # A selective checkpoint needs the same operators in both runs, whatever their hooks.
        or (has_mode() and any(map(_memory.is_from_checkpoint, _get_current_dispatch_mode_stack())))
    )


def up_to_activation(modules: Iterable[Any]) -> list[nn.Module]:
    """The first of them, if they are an activation after any that do nothing. Or else none."""
    found = []
    for module in modules:
        found.append(module)
        kind = type(module)
        if kind in _ACTIVATIONS and _ACTIVATIONS[kind][1](module):
            return found
        if not (kind is nn.Identity or (kind in _DROPOUTS and not (module.training and module.p))):
            break
    return []


def activation_of(followers: list[nn.Module]) -> Activation:
    """What `up_to_activation` found, unless other code could tell if those modules did not run."""
    if _is_all_observed() or any(map(is_observed, followers)):
        return None
    last = followers[-1]
    return _ACTIVATIONS[type(last)][1](last)


def run_unfused(followers: list[nn.Module], y: Tensor) -> Tensor:
    """A checkpoint sees the same saved tensors as if they were fused, as its other run may be."""
    with _memory.saving_aside():
        for module in followers:
            y = module(y)
    return y
