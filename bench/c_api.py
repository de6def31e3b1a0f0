"""bnorm or oneDNN through ctypes. Their C APIs differ only in the prefix."""

import ctypes
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
CPU, IN_ORDER, F32 = 1, 1, 3
TRAINING, INFERENCE = 64, 96
SRC, SRC_1, DST, MEAN, VARIANCE, SCALE, SHIFT = 1, 2, 17, 49, 50, 51, 52


class Argument(ctypes.Structure):
    _fields_ = (("id", c_int), ("memory", c_void_p))


class Library:
    """Handles are never released."""

    def __init__(self, path: str, prefix: str) -> None:
        self.library, self.prefix = ctypes.CDLL(path), prefix
        self.engine = self.create("engine_create", CPU, c_size_t(0))
        self.stream = self.create("stream_create", self.engine, IN_ORDER)

    def function(self, name: str) -> "ctypes._NamedFuncPointer":
        return self.library[f"{self.prefix}_{name}"]

    def call(self, name: str, *arguments: object) -> None:
        if self.function(name)(*arguments) != 0:
            raise RuntimeError(f"{self.prefix}_{name} failed")

    def create(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    def describe(self, array: Array) -> c_void_p:
        dims = (c_int64 * 12)(*array.shape)
        strides = (c_int64 * 12)(*(stride // array.itemsize for stride in array.strides))
        return self.create("memory_desc_create_with_strides", array.ndim, dims, F32, strides)

    def wrap(self, array: Array, desc: c_void_p | None = None) -> c_void_p:
        """The memory does not keep the array alive."""
        address = c_void_p(array.ctypes.data)
        return self.create("memory_create", desc or self.describe(array), self.engine, address)


def arguments_of(memories: dict[int, c_void_p]) -> "ctypes.Array[Argument]":
    return (Argument * len(memories))(*(Argument(*pair) for pair in memories.items()))
