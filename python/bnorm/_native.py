"""The library's constants, and its primitives from a bounded cache."""

from functools import lru_cache
from typing import NamedTuple

from bnorm import _core

# A data type, dims, and strides in elements.
Layout = tuple[int, tuple[int, ...], tuple[int, ...]]
# An address and a layout, by argument.
Tensors = dict[int, tuple[int, Layout]]

F16, BF16, F32, S8, U8, F64, F8_E5M2, F8_E4M3 = 1, 2, 3, 5, 6, 7, 9, 10
GLOBAL_STATS, USE_SCALE, USE_SHIFT, FUSE_RELU, RMS_NORM = 0x1, 0x2, 0x4, 0x8, 0x20
FUSE_ADD, USE_INV_STD, UPDATE_RUNNING, UNBIASED = 0x10000, 0x20000, 0x40000, 0x80000
ADD_ONE_TO_SCALE, UNROUNDED_SUM = 0x200000, 0x400000
PHASE_REDUCE, PHASE_APPLY = 0x4000, 0x4001

SRC, SRC_1, DST, MEAN, VARIANCE, SCALE, SHIFT, WORKSPACE = 1, 2, 17, 49, 50, 51, 52, 64
DIFF_SRC, DIFF_SRC_1, DIFF_DST, DIFF_SCALE, DIFF_SHIFT = 129, 130, 145, 255, 256
INV_STD, RUNNING_MEAN, RUNNING_VARIANCE = 0x40000001, 0x40000002, 0x40000003
MOMENTS, SHARD_MOMENTS, GRADIENT_SUMS = 0x40000005, 0x40000006, 0x40000007
BIAS, RESIDUAL, SUM, DIFF_SUM = 41, 0x4000000A, 0x4000000B, 0x4000000C
ROW_SCALES, MASK, DST_SCALE = 0x4000000D, 0x4000000E, 4096 | DST

# Of each direction. A primitive holds scratch of about 2% of its tensor at most.
CACHE_SIZE = 256


class Options(NamedTuple):
    layer: bool
    flags: int
    epsilon: float
    axes: tuple[int, ...]  # The reduced ones, none negative.
    scale_shift_type: int
    stats_type: int
    running_type: int = 0
    phase: int = 0
    groups: int | None = None
    activation: tuple[int, float, float] | None = None  # An algorithm, alpha and beta.
    residual: Layout | None = None
    bias: Layout | None = None
    sum: Layout | None = None
    mask: Layout | None = None
    normalized_type: int = 0
    row_bound: float | None = None  # Asks for row scales.
    scales_dst: bool = False


forward = lru_cache(CACHE_SIZE)(_core.forward)
backward = lru_cache(CACHE_SIZE)(_core.backward)


def flags_for(tensors: Tensors) -> int:
    """The flags that follow from which arguments are present."""
    return (
        USE_SCALE * (SCALE in tensors)
        | USE_SHIFT * (SHIFT in tensors or DIFF_SHIFT in tensors)
        | FUSE_ADD * (SRC_1 in tensors or DIFF_SRC_1 in tensors)
        | USE_INV_STD * (INV_STD in tensors)
        | UPDATE_RUNNING * (RUNNING_MEAN in tensors or RUNNING_VARIANCE in tensors)
    )


def run_forward(
    options: Options, tensors: Tensors, batch_weight: float = 0, threads: int = 0
) -> None:
    """It is training if there is an output other than dst."""
    options = options._replace(flags=options.flags | flags_for(tensors))
    writes_stats = (VARIANCE in tensors or INV_STD in tensors) and not options.flags & GLOBAL_STATS
    src = tensors[SRC][1]
    dst = tensors[DST][1] if DST in tensors else src
    forward(options, writes_stats or WORKSPACE in tensors, src, dst).execute(
        tensors, batch_weight, threads
    )


def run_backward(options: Options, tensors: Tensors, threads: int = 0) -> None:
    options = options._replace(flags=options.flags | flags_for(tensors))
    src = tensors[SRC][1]
    diff_src = tensors[DIFF_SRC][1] if DIFF_SRC in tensors else src
    backward(options, src, tensors[DIFF_DST][1], diff_src).execute(tensors, 0, threads)
