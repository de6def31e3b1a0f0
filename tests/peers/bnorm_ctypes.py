"""The forward pass on NumPy arrays, straight through the C ABI. BNORM_LIBRARY names the library."""

import contextlib
import ctypes
import os
from ctypes import byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p

import numpy as np

CPU, F32, IN_ORDER, IMPL_INFO = 1, 3, 1, 8
TRAINING, INFERENCE = 64, 96
GLOBAL_STATS, USE_SCALE, USE_SHIFT = 1, 2, 4
SRC, DST, MEAN, VARIANCE, SCALE, SHIFT = 1, 17, 49, 50, 51, 52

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
        assert array.dtype == np.float32
        sizes = c_int64 * array.ndim
        strides = sizes(*(stride // array.itemsize for stride in array.strides))
        args = array.ndim, sizes(*array.shape), F32, strides
        return self.create("memory_desc", *args, function="memory_desc_create_with_strides")


def batch_norm(src, scale, shift, epsilon, statistics=None):
    """Returns dst, mean and variance. With `statistics` it is inference, and else training.

    Fails unless a vector implementation does the work.
    """
    dst = np.full_like(src, np.nan)
    mean, variance = statistics or (np.full_like(scale, np.nan), np.full_like(scale, np.nan))
    arrays = {SRC: src, DST: dst, MEAN: mean, VARIANCE: variance, SCALE: scale, SHIFT: shift}
    with Handles() as handles:
        engine = handles.create("engine", CPU, c_size_t(0))
        stream = handles.create("stream", engine, IN_ORDER)
        desc = handles.create(
            "primitive_desc",
            engine,
            INFERENCE if statistics else TRAINING,
            handles.describe(src),
            handles.describe(dst),
            c_float(epsilon),
            USE_SCALE | USE_SHIFT | (GLOBAL_STATS if statistics else 0),
            None,
            function="batch_normalization_forward_primitive_desc_create",
        )
        implementation = c_char_p()
        call("primitive_desc_query", desc, IMPL_INFO, 0, byref(implementation))
        assert implementation.value.startswith(b"simd:"), implementation.value

        args = (ExecArg * len(arrays))()
        for arg, (role, array) in zip(args, arrays.items(), strict=True):
            data = c_void_p(array.ctypes.data)
            arg.arg = role
            arg.memory = handles.create("memory", handles.describe(array), engine, data)
        call("primitive_execute", handles.create("primitive", desc), stream, len(args), args)
        call("stream_wait", stream)
    return dst, mean, variance
