"""Turns what a caller passes into arrays that the library can take, copying only if it must."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bnorm import _core

Array = NDArray[Any]

# A data type, dims, and strides in elements.
Layout = tuple[int, tuple[int, ...], tuple[int, ...]]
TYPES = {2: _core.F16, 4: _core.F32, 8: _core.F64}
# NumPy has no 8-bit floats, so those are arrays of their bits.
BYTE_DTYPES = {_core.S8: "int8", _core.F8_E4M3: "uint8", _core.F8_E5M2: "uint8"}
ALIGNMENT = 64
ALIGNED_FROM_BYTES = 64 << 10


@dataclass(frozen=True)
class Operand:
    array: Array
    is_bf16: bool = False  # NumPy has no such type, so the array holds the bits.
    byte_type: int = 0  # What the bytes of an array of them are.
    source: object = None  # The caller's value, of which it is a view or a copy.
    make: Callable[[], Array] | None = None  # Allocates another result like this one.

    @property
    def type(self) -> int:
        return self.byte_type or (_core.BF16 if self.is_bf16 else TYPES[self.array.itemsize])

    @property
    def layout(self) -> Layout:
        array = self.array
        strides = (
            0 if n == 1 else s // array.itemsize
            for n, s in zip(array.shape, array.strides, strict=True)
        )
        return self.type, array.shape, tuple(strides)

    @property
    def address(self) -> int:
        return address_of(self.array)

    def is_usable(self) -> bool:
        array = self.array
        return array.dtype.isnative and array.flags.aligned and _core.takes_strides(self.layout)


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def view(value: object, name: str) -> Operand:
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array; its mask would be ignored")
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        # DLPack shares the memory of PyTorch's lazily negated tensors, and loses the sign.
        if getattr(value, "is_neg", bool)():
            raise TypeError(f"{name} is a negated view; call its resolve_neg() first")
        borrowed = _core.borrow(value)
        if borrowed is None:
            raise TypeError(
                f"{name} is a {type(value).__name__} of dtype {getattr(value, 'dtype', 'unknown')} "
                "that DLPack cannot share; it must be on the CPU, in bf16 or a type that NumPy has"
            )
        return Operand(*borrowed, source=value)
    array = np.asarray(value)
    return (
        Operand(array.view(np.uint16), True, source=value)
        if array.dtype.type.__name__ == "bfloat16"
        else Operand(array, source=value)
    )


def is_float(operand: Operand) -> bool:
    return operand.is_bf16 or (operand.array.dtype.kind == "f" and operand.array.itemsize in TYPES)


def numbers(value: object, name: str) -> Operand:
    """Integers and booleans become f64, as in NumPy's own arithmetic."""
    operand = view(value, name)
    if operand.array.dtype.kind in "biu" and not operand.is_bf16:
        return replace(operand, array=operand.array.astype(np.float64))
    if not is_float(operand):
        raise TypeError(
            f"{name} has dtype {operand.array.dtype}; it must be real, of at most 64 bits"
        )
    return operand


def data(value: object, name: str) -> Operand:
    operand = numbers(value, name)
    if operand.array.ndim == 0:
        raise ValueError(f"{name} is a scalar; it must have at least one axis")
    return usable(operand)


def usable(operand: Operand) -> Operand:
    if operand.is_usable():
        return operand
    return replace(operand, array=operand.array.astype(operand.array.dtype.newbyteorder("=")))


def vector(value: object, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Operand:
    """Parameters are small, so they are simply converted."""
    operand = numbers(value, name)
    array = operand.array
    # The library judges the number of elements, but would take a transposed shape.
    if array.size == np.prod(shape) and array.squeeze().shape not in (
        (array.size,),
        tuple(n for n in shape if n != 1),
    ):
        raise ValueError(f"{name} has shape {array.shape}; it must be {shape}")
    if operand.is_bf16:
        array = (array.astype(np.uint32) << 16).view(np.float32)
    return Operand(np.require(array, dtype, ("C", "A")), source=value)


def broadcasting(value: object, name: str, rank: int) -> Operand:
    """With leading axes of size 1, as in NumPy's own arithmetic."""
    operand = numbers(value, name)
    missing = max(rank - operand.array.ndim, 0)
    return usable(replace(operand, array=operand.array[(None,) * missing]))


def output(value: object, name: str, byte_type: int = 0) -> Operand:
    if not hasattr(value, "__dlpack__"):
        raise TypeError(
            f"{name} is a {type(value).__name__}; it must be an array or a DLPack tensor"
        )
    if getattr(value, "requires_grad", False):
        raise ValueError(f"{name} requires a gradient; autograd would not know that it was written")
    operand = view(value, name)
    # Two exports that are alive at once have the same address, unless they are copies.
    if operand.array.size > 0 and view(value, name).address != operand.address:
        raise ValueError(f"{name} is exported as a copy; it must share its own memory")
    if byte_type:
        if operand.array.dtype != BYTE_DTYPES[byte_type]:
            raise TypeError(
                f"{name} has dtype {operand.array.dtype}; it must have {BYTE_DTYPES[byte_type]}"
            )
        operand = replace(operand, byte_type=byte_type)
    elif not is_float(operand):
        raise TypeError(f"{name} has dtype {operand.array.dtype}; it must have a float one")
    if not operand.array.flags.writeable:
        raise ValueError(f"{name} is read-only")
    if not operand.is_usable():
        raise ValueError(
            f"{name} has strides {operand.array.strides} and dtype {operand.array.dtype.str}; "
            "it must be aligned, in native byte order, and without negative or overlapping strides"
        )
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        # A backward pass that saved its old values then fails, as after any operation in place.
        torch.autograd.graph.increment_version(value)
    return operand


def made_by(make: Callable[[], Array], byte_type: int = 0) -> Operand:
    return Operand(make(), byte_type=byte_type, make=make)


def empty_like(operand: Operand, byte_type: int = 0) -> Operand:
    """In the same order of axes, and aligned so that large results can bypass the cache."""
    like = operand.array
    dtype = np.dtype(np.float32) if operand.is_bf16 else like.dtype
    if byte_type:
        dtype = np.dtype(BYTE_DTYPES[byte_type])
    size = like.size * dtype.itemsize
    if size < ALIGNED_FROM_BYTES and like.flags.c_contiguous:
        return made_by(partial(np.empty, like.shape, dtype), byte_type)
    order = sorted(range(like.ndim), key=lambda axis: -like.strides[axis])
    if 0 in like.strides:
        order.sort()
    shape, axes = [like.shape[axis] for axis in order], np.argsort(order).tolist()

    def make() -> Array:
        raw = np.empty(size + ALIGNMENT, np.uint8)
        return np.ndarray(shape, dtype, raw, -address_of(raw) % ALIGNMENT).transpose(axes)

    return made_by(make, byte_type)
