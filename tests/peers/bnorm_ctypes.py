"""Normalizations of NumPy arrays, straight through the C ABI. BNORM_LIBRARY names the library."""

import contextlib
import ctypes
import os
from ctypes import byref, c_char_p, c_double, c_float, c_int, c_int64, c_size_t, c_void_p

import numpy as np

CPU, IN_ORDER, IMPL_INFO = 1, 1, 8
TYPES = {np.dtype(np.float32): 3, np.dtype(np.float64): 7}
TRAINING, INFERENCE, BACKWARD = 64, 96, 128
GLOBAL_STATS, USE_SCALE, USE_SHIFT, RMS_NORM = 1, 2, 4, 0x20
USE_INV_STD, UPDATE_RUNNING, UNBIASED = 0x20000, 0x40000, 0x80000
ARGUMENTS = {
    "src": 1,
    "dst": 17,
    "mean": 49,
    "variance": 50,
    "scale": 51,
    "shift": 52,
    "diff_src": 129,
    "diff_dst": 145,
    "diff_scale": 255,
    "diff_shift": 256,
    "inv_std": 0x40000001,
    "running_mean": 0x40000002,
    "running_variance": 0x40000003,
    "batch_weight": 0x40000004,
}

library = ctypes.CDLL(os.environ["BNORM_LIBRARY"])
library.bnorm_get_last_error.restype = c_char_p


class ExecArg(ctypes.Structure):
    _fields_ = (("arg", c_int), ("memory", c_void_p))


def call(name, *args):
    if getattr(library, f"bnorm_{name}")(*args) != 0:
        raise RuntimeError(library.bnorm_get_last_error().decode())


class Handles(contextlib.ExitStack):
    """Creates handles, and destroys them on exit."""

    def create(self, kind, *args, function=None):
        handle = c_void_p()
        call(function or f"{kind}_create", byref(handle), *args)
        self.callback(call, f"{kind}_destroy", handle)
        return handle

    def describe(self, array):
        sizes = c_int64 * array.ndim
        strides = sizes(*(stride // array.itemsize for stride in array.strides))
        args = array.ndim, sizes(*array.shape), TYPES[array.dtype], strides
        return self.create("memory_desc", *args, function="memory_desc_create_with_strides")


def blank(like):
    return np.full_like(like, np.nan)


def normalize(kind, prop_kind, flags, epsilon, axes=None, groups=None, **arrays):
    """Runs one pass of "batch", "layer" or "group" normalization. The arrays include the outputs.

    Fails unless a vector implementation does the work.
    """
    backward = prop_kind == BACKWARD
    with Handles() as handles:
        engine = handles.create("engine", CPU, c_size_t(0))
        stream = handles.create("stream", engine, IN_ORDER)
        attr = handles.create("primitive_attr")
        call("primitive_attr_set_epsilon_f64", attr, c_double(epsilon))
        if axes is not None:
            call("primitive_attr_set_reduced_axes", attr, len(axes), (c_int * len(axes))(*axes))
        tensors = ("diff_src", "diff_dst", "src") if backward else ("src", "dst")
        direction = "backward" if backward else "forward"
        desc = handles.create(
            "primitive_desc",
            engine,
            prop_kind,
            *(handles.describe(arrays[name]) for name in tensors),
            *([None] if kind == "layer" else []),  # stat_desc
            *([c_int64(groups)] if kind == "group" else []),
            c_float(epsilon),
            flags | (USE_SCALE * ("scale" in arrays)) | (USE_SHIFT * ("shift" in arrays)),
            *([None] if backward else []),  # hint_fwd_pd
            attr,
            function=f"{kind}_normalization_{direction}_primitive_desc_create",
        )
        implementation = c_char_p()
        call("primitive_desc_query", desc, IMPL_INFO, 0, byref(implementation))
        assert implementation.value.startswith(b"simd:"), implementation.value

        args = (ExecArg * len(arrays))()
        for arg, (name, array) in zip(args, arrays.items(), strict=True):
            data = c_void_p(array.ctypes.data)
            arg.arg = ARGUMENTS[name]
            arg.memory = handles.create("memory", handles.describe(array), engine, data)
        call("primitive_execute", handles.create("primitive", desc), stream, len(args), args)
        call("stream_wait", stream)


def batch_norm(src, scale, shift, epsilon, statistics=None):
    """Returns dst, mean and variance. With `statistics` it is inference, and else training."""
    dst = blank(src)
    mean, variance = statistics or (blank(scale), blank(scale))
    pass_and_flags = (INFERENCE, GLOBAL_STATS) if statistics else (TRAINING, 0)
    arrays = dict(src=src, dst=dst, mean=mean, variance=variance, scale=scale, shift=shift)
    normalize("batch", *pass_and_flags, epsilon, **arrays)
    return dst, mean, variance
