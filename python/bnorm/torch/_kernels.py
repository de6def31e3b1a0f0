"""Makes bnorm the CPU kernel of PyTorch's own operators."""

import atexit
import functools
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch

from bnorm.torch._abi import native

# The schemas that our kernels were written for. instance_norm is made of native_batch_norm.
_SCHEMAS = """
native_batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean,
    Tensor? running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor);
_native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean,
    Tensor running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor);
_native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, bool training,
    float momentum, float eps) -> (Tensor, Tensor, Tensor);
native_batch_norm_backward(Tensor grad_out, Tensor input, Tensor? weight, Tensor? running_mean,
    Tensor? running_var, Tensor? save_mean, Tensor? save_invstd, bool train, float eps,
    bool[3] output_mask) -> (Tensor, Tensor, Tensor);
native_layer_norm(Tensor input, int[] normalized_shape, Tensor? weight, Tensor? bias, float eps)
    -> (Tensor, Tensor, Tensor);
native_layer_norm_backward(Tensor grad_out, Tensor input, int[] normalized_shape, Tensor mean,
    Tensor rstd, Tensor? weight, Tensor? bias, bool[3] output_mask) -> (Tensor, Tensor, Tensor);
native_group_norm(Tensor input, Tensor? weight, Tensor? bias, int N, int C, int HxW, int group,
    float eps) -> (Tensor, Tensor, Tensor);
native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, Tensor? weight,
    int N, int C, int HxW, int group, bool[3] output_mask) -> (Tensor, Tensor, Tensor);
_fused_rms_norm(Tensor input, int[] normalized_shape, Tensor? weight, float? eps)
    -> (Tensor, Tensor);
_fused_rms_norm_backward(Tensor grad_out, Tensor input, int[] normalized_shape, Tensor rstd,
    Tensor? weight, bool[2] output_mask) -> (Tensor, Tensor)
"""
_RMS, _RMS_BACKWARD = "_fused_rms_norm", "_fused_rms_norm_backward"

_registration: object = None


def _signature(schema: torch.FunctionSchema) -> object:
    return [(a.name, a.type) for a in schema.arguments], [r.type for r in schema.returns]


@functools.cache
def _known_operators() -> set[str]:
    """Our kernels take their arguments by position, so one with another schema is left alone."""
    known = set()
    for text in _SCHEMAS.split(";"):
        ours = torch._C.parse_schema(f"aten::{' '.join(text.split())}")
        for theirs in torch._C._jit_get_schemas_for_operator(ours.name):
            if (theirs.overload_name, _signature(theirs)) == (ours.overload_name, _signature(ours)):
                known.add(text.partition("(")[0].strip())
    # Our forward kernel for RMS needs our backward one.
    return known if _RMS_BACKWARD in known else known - {_RMS}


def _register(originals: dict[str, Callable[..., Any]]) -> object:
    """PyTorch warns of a replaced kernel on stderr, or through Python from within its functions."""
    made = []

    def register(value: float) -> float:
        made.append(native.Registration(originals))
        return value

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with torch._C._DisableTorchDispatch():
            torch.zeros(1, device="cpu").apply_(register)
    return made.pop()


def _original(name: str) -> Callable[..., Any]:
    kernel = torch.library.get_kernel(f"aten::{name}", "CPU")
    return functools.partial(kernel.call_boxed, torch.DispatchKeySet(torch.DispatchKey.CPU))


@functools.cache
def _offer_rms_backward() -> object:
    """PyTorch has none on the CPU. It stays, for the graphs that outlive `disable()`."""

    def formula(*arguments: Any) -> Any:
        return torch._decomp.decomposition_table[torch.ops.aten._fused_rms_norm_backward.default](
            *arguments
        )

    return _register({_RMS_BACKWARD: formula})


def _switch(on: bool) -> None:
    global _registration
    if not on:
        _registration = None
    elif _registration is None:
        known = _known_operators()
        if _RMS in known:
            _offer_rms_backward()
        _registration = _register({name: _original(name) for name in known - {_RMS_BACKWARD}})


class _Switched(AbstractContextManager[None, None]):
    def __init__(self, on: bool) -> None:
        self._was_on = is_enabled()
        _switch(on)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _switch(self._was_on)


def enable() -> AbstractContextManager[None, None]:
    """Makes bnorm PyTorch's CPU kernel for batch, layer, group, instance and RMS normalization.

    It holds for the whole process, so call it while no other thread runs PyTorch. In a `with`
    statement, it holds until the block ends.
    """
    if torch.__version__ < "2.10.0.dev":
        raise RuntimeError(
            f"bnorm.torch.enable() needs PyTorch 2.10 or later, and this is {torch.__version__}; "
            "bnorm.torch.convert(model) works here"
        )
    return _Switched(True)


def disable() -> AbstractContextManager[None, None]:
    """Gives PyTorch its own kernels back. In a `with` statement, it does so for the block."""
    return _Switched(False)


def is_enabled() -> bool:
    """Whether `enable()` holds."""
    return _registration is not None


# A kernel that declines a call needs the interpreter.
atexit.register(disable)
