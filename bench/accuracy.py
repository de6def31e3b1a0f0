"""Prints the largest error of a training pass's dst in bnorm, oneDNN and PyTorch, against f64."""

import argparse
import ctypes
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p

import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[np.float32]
SHAPE = (32, 16, 56, 56)
EPSILON = 1e-5
CPU, IN_ORDER, F32, TRAINING = 1, 1, 3, 64
SRC, DST, MEAN, VARIANCE = 1, 17, 49, 50


class Argument(ctypes.Structure):
    _fields_ = (("id", c_int), ("memory", c_void_p))


class Library:
    """bnorm or oneDNN, which differ only in their prefix. Handles are never released."""

    def __init__(self, path: str, prefix: str) -> None:
        self.library, self.prefix = ctypes.CDLL(path), prefix
        self.engine = self.create("engine_create", CPU, c_size_t(0))
        self.stream = self.create("stream_create", self.engine, IN_ORDER)

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"{self.prefix}_{name}")(*arguments) != 0:
            raise RuntimeError(f"{self.prefix}_{name} failed")

    def create(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    def describe(self, array: Array) -> c_void_p:
        dims = (c_int64 * 12)(*array.shape)
        strides = (c_int64 * 12)(*(stride // array.itemsize for stride in array.strides))
        return self.create("memory_desc_create_with_strides", array.ndim, dims, F32, strides)

    def normalize(self, x: Array) -> Array:
        mean, variance = np.empty((2, x.shape[1]), np.float32)
        arrays = {SRC: x, DST: np.empty_like(x), MEAN: mean, VARIANCE: variance}
        data = self.describe(x)
        name = "batch_normalization_forward_primitive_desc_create"
        desc = self.create(name, self.engine, TRAINING, data, data, c_float(EPSILON), 0, None)
        arguments = (Argument * len(arrays))()
        for i, (number, array) in enumerate(arrays.items()):
            address = c_void_p(array.ctypes.data)
            memory = self.create("memory_create", self.describe(array), self.engine, address)
            arguments[i] = Argument(number, memory)
        primitive = self.create("primitive_create", desc)
        self.call("primitive_execute", primitive, self.stream, len(arrays), arguments)
        self.call("stream_wait", self.stream)
        return arrays[DST]


def by_pytorch(x: Array) -> Array:
    return torch.nn.functional.batch_norm(
        torch.from_numpy(x), None, None, training=True, eps=EPSILON
    ).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libbnorm")
    parser.add_argument("libdnnl")
    paths = parser.parse_args()
    contenders = (
        Library(paths.libbnorm, "bnorm").normalize,
        Library(paths.libdnnl, "dnnl").normalize,
        by_pytorch,
    )
    noise = np.random.default_rng(0).standard_normal(SHAPE)
    print("| Mean | sd | Layout | bnorm | oneDNN | PyTorch |\n|---|---|---|---|---|---|")
    for mean, sd in ((0, 1), (1e2, 1), (1e4, 1), (0, 1e30)):
        nchw = (mean + sd * noise).astype(np.float32)
        nhwc = nchw.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)
        wide = nchw.astype(np.float64)
        deviation = wide - wide.mean((0, 2, 3), keepdims=True)
        exact = deviation / np.sqrt(np.square(deviation).mean((0, 2, 3), keepdims=True) + EPSILON)
        for layout, x in (("nchw", nchw), ("nhwc", nhwc)):
            errors = (f"{np.abs(normalize(x) - exact).max():.0e}" for normalize in contenders)
            print(f"| {mean:g} | {sd:g} | {layout} | {' | '.join(errors)} |")


if __name__ == "__main__":
    main()
