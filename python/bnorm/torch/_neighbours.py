"""What we know of the modules and functions around a normalization."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.nn.modules import module as hooks

from bnorm._activations import Activation
from bnorm.torch._layers import CLASSES


def _gelu(approximate: str = "none") -> Activation:
    return {"none": "gelu", "tanh": "gelu_tanh"}.get(approximate)


_MODULES: dict[type, Callable[[Any], Activation]] = {
    nn.ReLU: lambda _: "relu",
    nn.ReLU6: lambda m: "relu6" if (m.min_val, m.max_val) == (0, 6) else None,
    nn.LeakyReLU: lambda m: ("leaky_relu", m.negative_slope),
    nn.ELU: lambda m: ("elu", m.alpha),
    nn.SiLU: lambda _: "silu",
    nn.GELU: lambda m: _gelu(m.approximate),
    nn.Hardswish: lambda _: "hardswish",
    nn.Mish: lambda _: "mish",
}

# Each takes the function's other arguments.
FUNCTIONS: dict[Any, Callable[..., Activation]] = {
    torch.relu: lambda: "relu",
    torch.relu_: lambda: "relu",
    functional.relu: lambda inplace=False: "relu",
    functional.relu6: lambda inplace=False: "relu6",
    functional.leaky_relu: lambda negative_slope=0.01, inplace=False: (
        "leaky_relu",
        negative_slope,
    ),
    functional.elu: lambda alpha=1.0, inplace=False: ("elu", alpha),
    functional.silu: lambda inplace=False: "silu",
    functional.gelu: _gelu,
    functional.hardswish: lambda inplace=False: "hardswish",
    functional.mish: lambda inplace=False: "mish",
}
_FUNCTIONS_BY_ID = {id(function): name for function, name in FUNCTIONS.items()}

_DROPOUTS = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)
MAY_BE_TRANSPARENT = (nn.Identity, *_DROPOUTS)
_PURE = {nn.Identity, nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.AvgPool2d, nn.MaxPool2d}


def is_unobserved(module: nn.Module) -> bool:
    """Whether calling it does no more than its class's forward."""
    return not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or hooks._global_forward_hooks
        or hooks._global_forward_pre_hooks
        or hooks._global_backward_hooks
        or hooks._global_backward_pre_hooks
        or module._compiled_call_impl
        or "forward" in module.__dict__
    )


def activation_of(function: Any, *args: Any, **kwargs: Any) -> Activation:
    """It is None unless `function(y, *args, **kwargs)` is an activation that we can fuse."""
    if name := _MODULES.get(type(function)):
        return name(function) if is_unobserved(function) and not (args or kwargs) else None
    if name := _FUNCTIONS_BY_ID.get(id(function)):
        return name(*args, **kwargs)
    return None


def is_transparent(module: Any) -> bool:
    """Whether it returns its argument."""
    if type(module) in _DROPOUTS:
        return (module.p == 0 or not module.training) and is_unobserved(module)
    return type(module) is nn.Identity and is_unobserved(module)


def commutes_with(module: Any, layer: object) -> bool:
    """Whether running it first can change neither the layer nor the layer's input."""
    kind = type(module)
    if kind is nn.Sequential:
        return is_unobserved(module) and all(commutes_with(child, layer) for child in module)
    is_other_layer = kind in CLASSES and module is not layer and not module._modules
    return (kind in _PURE or is_other_layer) and is_unobserved(module)
