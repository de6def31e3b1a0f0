"""Prints the largest error of a training pass's dst in bnorm, oneDNN and PyTorch, against f64."""

import argparse
from ctypes import c_float
from functools import partial

import numpy as np
import torch
from c_api import DST, MEAN, SRC, TRAINING, VARIANCE, Array, Library, arguments_of

SHAPE = (32, 16, 56, 56)
EPSILON = 1e-5


def by_library(library: Library, x: Array) -> Array:
    mean, variance = np.empty((2, x.shape[1]), np.float32)
    arrays = {SRC: x, DST: np.empty_like(x), MEAN: mean, VARIANCE: variance}
    data = library.describe(x)
    name = "batch_normalization_forward_primitive_desc_create"
    desc = library.create(name, library.engine, TRAINING, data, data, c_float(EPSILON), 0, None)
    primitive = library.create("primitive_create", desc)
    arguments = arguments_of({number: library.wrap(array) for number, array in arrays.items()})
    library.call("primitive_execute", primitive, library.stream, len(arguments), arguments)
    library.call("stream_wait", library.stream)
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
        partial(by_library, Library(paths.libbnorm, "bnorm")),
        partial(by_library, Library(paths.libdnnl, "dnnl")),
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
