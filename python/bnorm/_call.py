"""One execution on arrays: its arguments, and the two passes."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bnorm import _activations, _arrays, _native
from bnorm._arrays import Array, Operand

Axes = int | Sequence[int]


class Gradients(NamedTuple):
    diff_src: Any  # An array, or `out`.
    diff_scale: Array
    diff_shift: Array


class Call:
    """Collects the arguments of one execution, and keeps them alive."""

    stats_shape: tuple[int, ...]
    scale_shape: tuple[int, ...]
    channel_axes: tuple[int, ...]

    def __init__(self, x: object, eps: float, activation: object) -> None:
        self.src = _arrays.data(x, "x")
        self.shape = self.src.array.shape
        self.dtype = np.float64 if self.src.type == _native.F64 else np.float32
        real = _native.F64 if self.src.type == _native.F64 else _native.F32
        self.options = _native.Options(
            False, 0, float(eps), (), real, real, activation=_activations.post_op(activation)
        )
        self.operands = {_native.SRC: self.src}
        self.byte_type = 0  # That of a quantized result.

    def keep(self, kept: set[int]) -> None:
        reduced = tuple(a for a in range(len(self.shape)) if a not in kept)
        self.options = self.options._replace(axes=reduced)
        self.channel_axes = tuple(sorted(kept))
        self.stats_shape = self.scale_shape = tuple(self.shape[a] for a in sorted(kept))

    def over_channels(self, axis: Axes) -> "Call":
        self.keep(_settle_axes(axis, len(self.shape)))
        return self

    def over_rows(self, axis: Axes) -> "Call":
        self.keep(set(range(len(self.shape))) - _settle_axes(axis, len(self.shape)))
        self.options = self.options._replace(layer=True)
        self.scale_shape = tuple(self.shape[a] for a in self.options.axes)
        return self

    def over_groups(self, axis: int, groups: int | None) -> "Call":
        """Without `groups`, each channel is one."""
        self.keep({0} | _settle_axes(operator.index(axis), len(self.shape)))
        if len(self.stats_shape) < 2:
            raise ValueError(f"axis is {axis}; it may not be the first, which has the samples")
        samples, channels = self.stats_shape
        groups = channels if groups is None else groups
        if not 0 < groups <= channels:
            raise ValueError(f"groups is {groups}; it must be a divisor of the {channels} channels")
        self.options = self.options._replace(groups=groups)
        self.channel_axes = self.channel_axes[1:]
        self.stats_shape, self.scale_shape = (samples, groups), (channels,)
        return self

    def track(self, running_mean: object, running_variance: object, unbiased: bool) -> None:
        for argument, name, value in (
            (_native.RUNNING_MEAN, "running_mean", running_mean),
            (_native.RUNNING_VARIANCE, "running_variance", running_variance),
        ):
            if value is not None:
                running = self.operands[argument] = _arrays.output(value, name)
                self.options = self.options._replace(running_type=running.type)
                self.set_flag(_native.UNBIASED, unbiased)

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
        operand = (
            _arrays.empty_like(self.src, self.byte_type)
            if out is None
            else _arrays.output(out, "out", self.byte_type)
        )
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


def forward(
    call: Call,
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
    results = [dst]
    if _native.ROW_SCALES in call.operands:
        results.append(call.operands[_native.ROW_SCALES].array)
    if return_stats:
        results += [mean, variance]
    return tuple(results) if len(results) > 1 else dst


def backward(
    call: Call,
    diff_dst: object,
    mean: object,
    variance: object,
    scale: object,
    shift: object,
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
    if call.options.activation is not None:
        shift = np.zeros(call.scale_shape) if shift is None else shift
        call.read(_native.SHIFT, shift, "shift", call.scale_shape)
    gradients = Gradients(
        call.result(_native.DIFF_SRC, out),
        call.write(_native.DIFF_SCALE, call.scale_shape),
        call.write(_native.DIFF_SHIFT, call.scale_shape),
    )
    _native.run_backward(call.options, call.tensors())
    return gradients
