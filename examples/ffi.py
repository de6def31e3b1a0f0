"""Normalizes two rows through the C ABI, with only ctypes. Give it the path of libbnorm.so."""

import ctypes
import sys
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p

CPU, IN_ORDER, F32, ROW_MAJOR, INFERENCE, SRC, DST = 1, 1, 3, 3, 96, 1, 17

library = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libbnorm.so.0")
library.bnorm_get_last_error.restype = ctypes.c_char_p


class Argument(ctypes.Structure):
    _fields_ = (("arg", c_int), ("memory", c_void_p))


def call(name: str, *args: object) -> None:
    if library[f"bnorm_{name}"](*args) != 0:
        raise RuntimeError(library.bnorm_get_last_error().decode())


def create(name: str, *args: object) -> c_void_p:
    handle = c_void_p()
    call(name, byref(handle), *args)
    return handle


values = (c_float * 8)(1, 2, 3, 4, 40001, 40002, 40003, 40004)
engine = create("engine_create", CPU, c_size_t(0))
stream = create("stream_create", engine, IN_ORDER)
rows = create("memory_desc_create_with_tag", 2, (c_int64 * 2)(2, 4), F32, ROW_MAJOR)
memory = create("memory_create", rows, engine, values)
desc = create(
    "layer_normalization_forward_primitive_desc_create",
    engine,
    INFERENCE,
    rows,
    rows,
    None,
    c_float(1e-5),
    0,
    None,
)
primitive = create("primitive_create", desc)

arguments = (Argument * 2)(Argument(SRC, memory), Argument(DST, memory))
call("primitive_execute", primitive, stream, len(arguments), arguments)
call("stream_wait", stream)
print(*(f"{value:.3f}" for value in values))

for kind, handle in (
    ("primitive", primitive),
    ("primitive_desc", desc),
    ("memory", memory),
    ("memory_desc", rows),
    ("stream", stream),
    ("engine", engine),
):
    call(f"{kind}_destroy", handle)
