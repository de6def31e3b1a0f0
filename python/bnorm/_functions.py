"""The normalizations on NumPy arrays and DLPack tensors."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bnorm import _arrays, _native
from bnorm._arrays import Array, Operand

Axes = int | Sequence[int]


class Gradients(NamedTuple):
    diff_src: Any  # An array, or `out`.
    diff_scale: Array
    diff_shift: Array


class _Call:
    """Collects the arguments of one execution, and keeps them alive."""

    def __init__(self, x: object, layer: bool, axis: Axes, eps: float) -> None:
        self.src = _arrays.data(x, "x")
        shape = self.src.array.shape
        named = _settle_axes(axis, len(shape))
        reduced = tuple(a for a in range(len(shape)) if (a in named) == layer)
        self.stats_shape = tuple(n for a, n in enumerate(shape) if a not in reduced)
        self.scale_shape = tuple(shape[a] for a in reduced) if layer else self.stats_shape
        self.dtype = np.float64 if self.src.type == _native.F64 else np.float32
        real = _native.F64 if self.src.type == _native.F64 else _native.F32
        self.options = _native.Options(layer, 0, float(eps), reduced, real, real)
        self.operands = {_native.SRC: self.src}

    def set_flag(self, flag: int, wanted: bool) -> None:
        self.options = self.options._replace(flags=self.options.flags | flag * bool(wanted))

    def read(self, argument: int, value: object, name: str, shape: tuple[int, ...]) -> None:
        if value is not None:
            self.operands[argument] = _arrays.vector(value, name, shape, self.dtype)

    def write(self, argument: int, shape: tuple[int, ...], fill: float = 0) -> Array:
        array = np.full(shape, fill, self.dtype)
        self.operands[argument] = Operand(array)
        return array

    def result(self, argument: int, out: object) -> Any:
        operand = _arrays.empty_like(self.src) if out is None else _arrays.output(out, "out")
        self.operands[argument] = operand
        return operand.array if out is None else out

    def tensors(self) -> _native.Tensors:
        return {argument: operand.binding for argument, operand in self.operands.items()}


def _settle_axes(axis: Axes, rank: int) -> set[int]:
    given = [operator.index(a) for a in np.atleast_1d(np.asarray(axis, object))]
    axes = {a % rank for a in given if -rank <= a < rank}
    if len(axes) != len(given):
        raise ValueError(
            f"axis is {axis}; each must be from {-rank} to {rank - 1}, and appear once"
        )
    return axes


def _forward(
    call: _Call,
    scale: object,
    shift: object,
    mean: object,
    variance: object,
    out: object,
    return_stats: bool,
    batch_weight: float = 0,
) -> Any:
    call.read(_native.SCALE, scale, "scale", call.scale_shape)
    call.read(_native.SHIFT, shift, "shift", call.scale_shape)
    if mean is not None or variance is not None:
        if return_stats:
            raise ValueError(
                "return_stats is True; there are none to compute with mean or variance given"
            )
        call.set_flag(_native.GLOBAL_STATS, True)
        call.read(_native.MEAN, mean, "mean", call.stats_shape)
        call.read(_native.VARIANCE, variance, "variance", call.stats_shape)
    elif (
        return_stats
        or _native.RUNNING_MEAN in call.operands
        or _native.RUNNING_VARIANCE in call.operands
    ):
        # What the library does not write is the mean of RMS, or the statistics of an empty batch.
        mean = call.write(_native.MEAN, call.stats_shape, 0 if call.options.layer else np.nan)
        variance = call.write(_native.VARIANCE, call.stats_shape, np.nan)
    dst = call.result(_native.DST, out)
    _native.run_forward(call.options, call.tensors(), batch_weight)
    return (dst, mean, variance) if return_stats else dst


def _backward(
    call: _Call,
    diff_dst: object,
    mean: object,
    variance: object,
    scale: object,
    frozen: bool,
    out: object,
) -> Gradients:
    call.set_flag(_native.GLOBAL_STATS, frozen)
    call.operands[_native.DIFF_DST] = _arrays.data(diff_dst, "diff_dst")
    call.read(_native.MEAN, mean, "mean", call.stats_shape)
    call.read(_native.VARIANCE, variance, "variance", call.stats_shape)
    call.read(
        _native.SCALE,
        np.ones(call.scale_shape) if scale is None else scale,
        "scale",
        call.scale_shape,
    )
    gradients = Gradients(
        call.result(_native.DIFF_SRC, out),
        call.write(_native.DIFF_SCALE, call.scale_shape),
        call.write(_native.DIFF_SHIFT, call.scale_shape),
    )
    _native.run_backward(call.options, call.tensors())
    return gradients


def batch_norm(
    x: object,
    scale: object = None,
    shift: object = None,
    *,
    mean: object = None,
    variance: object = None,
    eps: float = 1e-5,
    axis: Axes = 1,
    running_mean: object = None,
    running_variance: object = None,
    batch_weight: float = 0.1,
    unbiased: bool = True,
    out: object = None,
    return_stats: bool = False,
) -> Any:
    """Normalizes each channel of `x`. The channels lie along `axis`; all other axes are reduced.

    With `mean` and `variance` it uses those. Otherwise it uses the batch's, and moves
    `running_mean` and `running_variance` towards them in place, by `batch_weight`.

    Returns the result, which is `out` if that is given; or with `return_stats`, the result, the
    mean and the biased variance.
    """
    call = _Call(x, False, axis, eps)
    for argument, name, value in (
        (_native.RUNNING_MEAN, "running_mean", running_mean),
        (_native.RUNNING_VARIANCE, "running_variance", running_variance),
    ):
        if value is not None:
            running = call.operands[argument] = _arrays.output(value, name)
            call.options = call.options._replace(running_type=running.type)
            call.set_flag(_native.UNBIASED, unbiased)
    return _forward(call, scale, shift, mean, variance, out, return_stats, batch_weight)


def batch_norm_backward(
    diff_dst: object,
    x: object,
    mean: object,
    variance: object,
    scale: object = None,
    *,
    eps: float = 1e-5,
    axis: Axes = 1,
    frozen: bool = False,
    out: object = None,
) -> Gradients:
    """The gradients of `batch_norm`. `frozen` says that it was given its statistics."""
    return _backward(_Call(x, False, axis, eps), diff_dst, mean, variance, scale, frozen, out)


def layer_norm(
    x: object,
    scale: object = None,
    shift: object = None,
    *,
    eps: float = 1e-5,
    axis: Axes = -1,
    rms: bool = False,
    out: object = None,
    return_stats: bool = False,
) -> Any:
    """Normalizes each row of `x`. A row lies along `axis`, which is the shape of scale and shift.

    With `rms` the mean is taken as 0. It returns what `batch_norm` does.
    """
    call = _Call(x, True, axis, eps)
    call.set_flag(_native.RMS_NORM, rms)
    return _forward(call, scale, shift, None, None, out, return_stats)


def layer_norm_backward(
    diff_dst: object,
    x: object,
    mean: object,
    variance: object,
    scale: object = None,
    *,
    eps: float = 1e-5,
    axis: Axes = -1,
    rms: bool = False,
    out: object = None,
) -> Gradients:
    """The gradients of `layer_norm`."""
    call = _Call(x, True, axis, eps)
    call.set_flag(_native.RMS_NORM, rms)
    return _backward(call, diff_dst, mean, variance, scale, False, out)
