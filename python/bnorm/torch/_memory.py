"""Hooks on saved tensors, which drop a normalization's result and compute it again."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks

from bnorm.torch._abi import are_plain

# A function that packs, and one that unpacks.
Hooks = tuple[Callable[[Tensor], Any], Callable[[Any], Tensor]]

_SEES_HOOKS = hasattr(torch._C._autograd, "_top_saved_tensors_default_hooks")


def _innermost_hooks() -> Hooks | None:
    return torch._C._autograd._top_saved_tensors_default_hooks(False) if _SEES_HOOKS else None


class _Kept:
    """A saved tensor, with the check for changes that PyTorch leaves out under any hooks."""

    __slots__ = "is_source", "packed", "tensor", "unpack", "version"

    def __init__(self, tensor: Tensor, outer: Hooks | None = None) -> None:
        self.is_source = False  # Of a dropped tensor.
        self.unpack = None
        # A node that held its own output would never be freed.
        self.tensor = tensor.detach() if outer or tensor.grad_fn else tensor
        self.version = tensor._version
        if outer:
            self.packed, self.unpack = outer[0](tensor), outer[1]
            if are_plain(tensor):
                self.tensor.data = tensor.new_empty(0)  # It still shares the version.

    def has_changed(self) -> bool:
        return bool(self.tensor._version != self.version)

    def get(self) -> Tensor:
        if self.has_changed() and (self.is_source or not self.unpack):
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an "
                f"inplace operation: it is at version {self.tensor._version}, and was saved at "
                f"version {self.version}"
            )
        if not self.unpack:
            return self.tensor
        tensor = self.unpack(self.packed)
        if self.is_source:  # It has several readers, and a hook may unpack only once.
            self.packed, self.unpack = tensor, lambda unpacked: unpacked
        return tensor


class _Dropped:
    """A view of a normalization's result."""

    def __init__(self, view: Tensor, node: Any, sources: list[Any]) -> None:
        self.place = view.shape, view.stride(), view.storage_offset()
        self.compute, self.strides = node.bnorm_offer
        self.sources = sources
        for source in filter(None, sources):
            source.is_source = True

    def get(self) -> Tensor:
        with torch.no_grad():
            y: Tensor = self.compute(*(source and source.get() for source in self.sources))
            if y.stride() != self.strides:  # A hook gave x back in another layout.
                y = y.new_empty_strided(y.shape, self.strides).copy_(y)
            return y.as_strided(*self.place)


def is_saving() -> bool:
    hooks = _innermost_hooks()
    return hooks is not None and hooks[1] is _unpack


def offer(y: Any, compute: Callable[..., Tensor]) -> None:
    """Says that `compute` gives y from what y's node has saved."""
    y.grad_fn.bnorm_offer = compute, y.stride()
    # This marks its memory as copy-on-write. Any write clears the mark, even one that goes
    # through `data` or NumPy and so leaves the version alone.
    y._lazy_clone()


def _pack(outer: Hooks | None, tensor: Tensor) -> _Kept | _Dropped:
    y = tensor if tensor._base is None else tensor._base
    node: Any = y.grad_fn
    if (
        hasattr(node, "bnorm_offer")
        and are_plain(tensor)
        and tensor.dtype == y.dtype
        and y.output_nr == y._version == 0
        and torch._C._is_cow_tensor(tensor)  # type: ignore[attr-defined]
    ):
        sources = [saved.data for saved in node._raw_saved_tensors]
        # Otherwise x is dropped itself, or a backward pass has freed it.
        if type(sources[0]) is _Kept and not any(s and s.has_changed() for s in sources):
            return _Dropped(tensor, node, sources)
    return _Kept(tensor, outer)


def _unpack(saved: _Kept | _Dropped) -> Tensor:
    return saved.get()


@contextlib.contextmanager
def save_memory() -> Iterator[None]:
    """Within it, the layer after one of bnorm's does not keep its input for the backward pass.

    That input is computed again from what the normalization keeps anyway, with the same bits.
    Hooks on saved tensors that are active outside it get all other tensors.
    """
    if not _SEES_HOOKS:
        raise RuntimeError(
            f"bnorm.torch.save_memory() needs PyTorch 2.8 or later, and this is {torch.__version__}"
        )
    outer = _innermost_hooks()
    # A checkpoint keeps nothing anyway, and its two runs must save the same tensors.
    if is_saving() or (outer and is_from_checkpoint(outer[0])):
        yield
    else:
        with saved_tensors_hooks(partial(_pack, outer), _unpack):
            yield


def is_from_checkpoint(hook_or_mode: object) -> bool:
    return getattr(hook_or_mode, "__module__", None) == "torch.utils.checkpoint"


def saving_aside() -> contextlib.AbstractContextManager[Any]:
    """What is saved within it passes no hooks, so a checkpoint does not count it."""
    if not torch._C._autograd._saved_tensors_hooks_is_enabled():  # type: ignore[attr-defined]
        return contextlib.nullcontext()
    return saved_tensors_hooks(_Kept, _Kept.get)
