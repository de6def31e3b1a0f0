"""One execution on arrays: its arguments, and the two passes."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bnorm import _activations, _arrays, _core, _replays
from bnorm._arrays import Array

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
        self.dtype = np.float64 if self.src.type == _core.F64 else np.float32
        self.settings = _core.Settings()
        self.settings.epsilon = float(eps)
        self.has_activation = activation is not None
        self.settings.set_activation(*_activations.name_and_alpha(activation))
        self.batch_weight = 0.0
        self.operands = {_core.SRC: self.src}
        self.unused: object = None  # An argument that plays no part.
        self.byte_type = 0  # That of a quantized result.

    def keep(self, kept: set[int]) -> None:
        self.settings.reduced_axes = sum(1 << a for a in range(len(self.shape)) if a not in kept)
        self.channel_axes = tuple(sorted(kept))
        self.stats_shape = self.scale_shape = tuple(self.shape[a] for a in sorted(kept))

    def over_channels(self, axis: Axes) -> "Call":
        self.keep(_settle_axes(axis, len(self.shape)))
        return self

    def over_rows(self, axis: Axes) -> "Call":
        row = _settle_axes(axis, len(self.shape))
        self.keep(set(range(len(self.shape))) - row)
        self.settings.operation = _core.Operation.layer
        self.scale_shape = tuple(self.shape[a] for a in sorted(row))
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
        self.settings.operation, self.settings.groups = _core.Operation.group, groups
        self.channel_axes = self.channel_axes[1:]
        self.stats_shape, self.scale_shape = (samples, groups), (channels,)
        return self

    def track(
        self, running_mean: object, running_variance: object, batch_weight: float, unbiased: bool
    ) -> None:
        self.batch_weight = float(batch_weight)
        for argument, name, value in (
            (_core.RUNNING_MEAN, "running_mean", running_mean),
            (_core.RUNNING_VARIANCE, "running_variance", running_variance),
        ):
            if value is not None:
                self.operands[argument] = _arrays.output(value, name)
                self.set_flag(_core.UNBIASED, unbiased)

    def set_flag(self, flag: int, wanted: bool) -> None:
        self.settings.flags |= flag * bool(wanted)

    def read(self, argument: int, value: object, name: str, shape: tuple[int, ...]) -> None:
        if value is not None:
            self.operands[argument] = _arrays.vector(value, name, shape, self.dtype)

    def read_statistics(self, mean: object, variance: object) -> None:
        """They stay in f64 if they are, because rounding a large mean would move every result."""
        given = {_core.MEAN: (mean, "mean"), _core.VARIANCE: (variance, "variance")}
        given = {argument: pair for argument, pair in given.items() if pair[0] is not None}
        is_wide = any(_arrays.numbers(*pair).type == _core.F64 for pair in given.values())
        for argument, (value, name) in given.items():
            dtype = np.float64 if is_wide else self.dtype
            self.operands[argument] = _arrays.vector(value, name, self.stats_shape, dtype)

    def make(self, argument: int, shape: tuple[int, ...], value: float = 0) -> Array:
        """Gives an argument a new array, which is full of `value`."""
        make = partial(np.full, shape, value) if value else partial(np.zeros, shape)
        self.operands[argument] = _arrays.made_by(partial(make, self.dtype))
        return self.operands[argument].array

    def result(self, argument: int, out: object) -> Any:
        operand = (
            _arrays.empty_like(self.src, self.byte_type)
            if out is None
            else _arrays.output(out, "out", self.byte_type)
        )
        self.operands[argument] = operand
        return operand.array if out is None else out

    def run(self, results: list[Any], pack: Callable[[list[Any]], object]) -> Any:
        """Returns the only result, or all of them packed."""
        native = _core.Call(self.settings)
        native.batch_weight = self.batch_weight
        for argument, operand in self.operands.items():
            native.add(argument, operand.address, operand.layout)
        native.run()
        _replays.record(native, list(self.operands.values()), self.unused, results, pack)
        return pack(results) if len(results) > 1 else results[0]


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
) -> Any:
    call.read(_core.SCALE, scale, "scale", call.scale_shape)
    call.read(_core.SHIFT, shift, "shift", call.scale_shape)
    if mean is not None or variance is not None:
        if return_stats:
            raise ValueError(
                "return_stats is True; there are none to compute with mean or variance given"
            )
        call.set_flag(_core.GLOBAL_STATS, True)
        call.read_statistics(mean, variance)
    elif (
        return_stats
        or _core.RUNNING_MEAN in call.operands
        or _core.RUNNING_VARIANCE in call.operands
    ):
        # What the library does not write is the mean of RMS, or the statistics of an empty batch.
        unwritten = np.nan if call.src.array.size == 0 or _core.MASK in call.operands else 0
        is_layer = call.settings.operation == _core.Operation.layer
        mean = call.make(_core.MEAN, call.stats_shape, 0 if is_layer else unwritten)
        variance = call.make(_core.VARIANCE, call.stats_shape, unwritten)
    results = [call.result(_core.DST, out)]
    if _core.ROW_SCALES in call.operands:
        results.append(call.operands[_core.ROW_SCALES].array)
    if return_stats:
        results += [mean, variance]
    return call.run(results, tuple)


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
    call.set_flag(_core.GLOBAL_STATS, frozen)
    call.operands[_core.DIFF_DST] = _arrays.data(diff_dst, "diff_dst")
    call.read_statistics(mean, variance)
    call.read(_core.SCALE, scale, "scale", call.scale_shape)
    if scale is None:
        call.make(_core.SCALE, call.scale_shape, 1)
    if not call.has_activation:
        call.unused = shift
    elif shift is None:
        call.make(_core.SHIFT, call.scale_shape)
    else:
        call.read(_core.SHIFT, shift, "shift", call.scale_shape)
    results = [
        call.result(_core.DIFF_SRC, out),
        call.make(_core.DIFF_SCALE, call.scale_shape),
        call.make(_core.DIFF_SHIFT, call.scale_shape),
    ]
    gradients: Gradients = call.run(results, Gradients._make)
    return gradients
