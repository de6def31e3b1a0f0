"""Connects the native module to PyTorch, and tells when it may touch a tensor's memory."""

import ctypes

import torch
from torch import Tensor
from torch.autograd import forward_ad

from bnorm import _core

native = _core.torch

# A lookup in this module also searches the libraries that it needs.
_library = ctypes.CDLL(torch._C.__file__)
native.load(
    lambda name: ctypes.cast(getattr(_library, name, 0), ctypes.c_void_p).value or 0,
    torch._C._aoti.unsafe_alloc_void_ptrs_from_tensors,
    torch._C._aoti.alloc_tensors_by_stealing_from_void_ptrs,
    torch.get_num_threads,
)


def _key_bits(*names: str) -> int:
    first, *others = (torch.DispatchKeySet(getattr(torch.DispatchKey, name)) for name in names)
    for other in others:
        first |= other
    return first.raw_repr()


# Any other dispatch key means another device or layout, a wrapper, or a lazy sign or zero.
_PLAIN_KEYS = (
    _key_bits("CPU", "AutocastCPU", "ADInplaceOrView", "AutogradCPU"),
    _key_bits("CPU", "AutocastCPU"),  # Made in inference mode.
)
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_TRACING_MODES = [
    getattr(torch._C._TorchDispatchModeKey, key) for key in ("PROXY", "FAKE", "FUNCTIONAL")
]


def are_plain(*tensors: Tensor | None) -> bool:
    """Whether each is absent, or is just the values in its CPU memory."""
    for t in tensors:
        if t is not None and (
            type(t) not in _PLAIN_TYPES
            or torch._C._dispatch_keys(t).raw_repr() not in _PLAIN_KEYS
            or (forward_ad._current_level >= 0 and forward_ad.unpack_dual(t).tangent is not None)
        ):
            return False
    return True


def has_mode() -> bool:
    """Whether a dispatch mode or a function mode is active."""
    return bool(torch._C._len_torch_dispatch_stack() or torch._C._is_torch_function_mode_enabled())


def is_traced() -> bool:
    """Whether a compiler or a tracer is recording a program, which must not depend on bnorm."""
    if torch.compiler.is_compiling() or torch._C._is_tracing():
        return True
    return has_mode() and (
        any(torch._C._get_dispatch_mode(key) is not None for key in _TRACING_MODES)
        or torch._ops._len_torch_dispatch_stack_pre_dispatch() > 0
    )
