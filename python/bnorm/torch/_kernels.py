"""Makes bnorm the CPU kernel of PyTorch's own operators."""

import atexit
import functools
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch

from bnorm.torch._abi import native

# instance_norm is made of native_batch_norm.
_OPERATORS = (
    "native_batch_norm",
    "_native_batch_norm_legit",
    "_native_batch_norm_legit.no_stats",
    "native_batch_norm_backward",
    "native_layer_norm",
    "native_layer_norm_backward",
    "native_group_norm",
    "native_group_norm_backward",
    "_fused_rms_norm",
)

_registration: object = None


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

    return _register({"_fused_rms_norm_backward": formula})


def _switch(on: bool) -> None:
    global _registration
    if not on:
        _registration = None
    elif _registration is None:
        _offer_rms_backward()
        _registration = _register({name: _original(name) for name in _OPERATORS})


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
