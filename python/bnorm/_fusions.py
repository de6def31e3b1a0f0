"""The arguments that fuse a neighbour into a call: an add, a quantization or a mask."""

from functools import partial

import numpy as np

from bnorm import _arrays, _core
from bnorm._arrays import Operand
from bnorm._call import Call

_FLOATS = {"f16": _core.F16, "bf16": _core.BF16, "f32": _core.F32}
_BYTES = {"s8": _core.S8, "f8_e4m3": _core.F8_E4M3, "f8_e5m2": _core.F8_E5M2}


def _type_named(value: str, name: str, types: dict[str, int]) -> int:
    if value not in types:
        raise ValueError(f"{name} is {value!r}; it must be None or one of {', '.join(types)}")
    return types[value]


def add(call: Call, residual: object, bias: object, sum_out: object, unrounded: bool) -> None:
    if residual is None:
        if bias is not None or sum_out is not None or unrounded:
            raise ValueError("residual is None; bias, sum_out and unrounded_sum need one")
        return
    rank = len(call.shape)
    call.operands[_core.RESIDUAL] = _arrays.broadcasting(residual, "residual", rank)
    if bias is not None:
        call.operands[_core.BIAS] = _arrays.broadcasting(bias, "bias", rank)
    if sum_out is not None:
        call.operands[_core.SUM] = _arrays.output(sum_out, "sum_out")
    call.set_flag(_core.UNROUNDED_SUM, unrounded)


def add_gradient(call: Call, diff_sum: object) -> None:
    if diff_sum is not None:
        call.operands[_core.DIFF_SUM] = _arrays.data(diff_sum, "diff_sum")


def round_normalized(call: Call, normalized_type: str | None) -> None:
    if normalized_type is not None:
        call.settings.normalized_type = _type_named(normalized_type, "normalized_type", _FLOATS)


def quantize(
    call: Call, to: str | None, out_scale: float | None, upper_bound: float | None
) -> None:
    if upper_bound is not None and (to is None or out_scale is not None):
        raise ValueError(f"upper_bound is {upper_bound}; it needs quantize, and no out_scale")
    if to is not None:
        call.byte_type = _type_named(to, "quantize", _BYTES)
    if out_scale is not None:
        call.operands[_core.DST_SCALE] = _arrays.vector(out_scale, "out_scale", (1,), np.float32)
    elif to is not None:
        call.operands[_core.ROW_SCALES] = _arrays.made_by(
            partial(np.zeros, call.stats_shape, np.float32)
        )
        call.settings.row_bound = np.inf if upper_bound is None else float(upper_bound)


def mask(call: Call, value: object) -> None:
    if value is None:
        return
    valid = _arrays.view(value, "mask")
    if valid.array.dtype.kind not in "biu" or valid.is_bf16:
        raise TypeError("mask has a float dtype; it must have a boolean or an integer one")
    array = np.asarray(valid.array, bool, "C")
    if array.ndim + len(call.channel_axes) == len(call.shape):
        array = np.expand_dims(array, call.channel_axes)
    call.operands[_core.MASK] = Operand(array, byte_type=_core.U8, source=value)
