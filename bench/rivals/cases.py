"""The cases, and what a contender must compute for each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from c_api import Array

EPSILON = 1e-5
TIMES = "\N{MULTIPLICATION SIGN}"

# Computes a chain of links, each a case's layer on the result before it, and returns the last.
Run = Callable[[], Any]


@dataclass(frozen=True)
class Pair:
    """Two runs in which the call itself costs the same, so that their difference leaves it out."""

    long: Run
    short: Run
    links: int  # Of the long one.
    extra_links: int  # That the short one lacks.


@dataclass(frozen=True)
class Case:
    """A forward pass in f32 that finds its own statistics, with a scale. RMS has no shift."""

    model: str
    kind: Literal["layer", "RMS", "group", "instance", "batch"]
    shape: tuple[int, ...]
    adds: bool = False  # It normalizes x + residual.
    keeps_sum: bool = False  # That sum is the next link's residual, as in a decoder.
    activation: Literal["", "ReLU", "SiLU"] = ""

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 4

    @property
    def channels(self) -> int:
        return self.shape[1 if self.is_image else -1]

    @property
    def groups(self) -> int:
        return 32 if self.kind == "group" else self.channels

    @property
    def layouts(self) -> tuple[str, ...]:
        return ("nchw", "nhwc") if self.is_image else ("rows",)

    def __str__(self) -> str:
        steps = ["add"] * self.adds + [self.kind] + [self.activation] * bool(self.activation)
        sizes = self.shape if self.is_image else self.shape[1:]
        return f"{self.model}: {' + '.join(steps)}, {TIMES.join(map(str, sizes))}"


CASES = (
    Case("GPT-2", "layer", (1, 1, 768)),
    Case("Llama 3", "RMS", (1, 1, 4096)),
    Case("Llama 3", "RMS", (1, 1, 4096), adds=True, keeps_sum=True),
    Case("Llama 3", "RMS", (1, 512, 4096), adds=True, keeps_sum=True),
    Case("Qwen3's heads", "RMS", (1, 4096, 128)),
    Case("BERT", "layer", (1, 128, 768), adds=True),
    Case("ViT-B", "layer", (1, 1576, 768)),
    Case("Swin-T", "layer", (1, 3136, 96)),
    Case("Stable Diffusion", "group", (2, 320, 64, 64), activation="SiLU"),
    Case("Stable Diffusion", "group", (2, 1280, 16, 16)),
    Case("CycleGAN", "instance", (1, 256, 64, 64), activation="ReLU"),
    Case("ResNet-50 in training", "batch", (16, 64, 56, 56), activation="ReLU"),
)


def pair_of_chains(case: Case, chain: Callable[[int], Run]) -> Pair:
    """The long chain has enough links that the noise in the cost of a call is small beside them."""
    links = 65 if math.prod(case.shape) < 10_000 else 9
    return Pair(chain(links), chain(1), links, links - 1)


def aligned(values: Array, layout: str = "") -> Array:
    """A copy that starts on a cache line, as the tensors of every runtime do.

    A blocked layout splits the axis of the channels in two.
    """
    if layout == "nhwc":
        return aligned(values.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    if layout.startswith("nChw"):
        blocks = values.reshape(len(values), -1, int(layout[4:-1]), *values.shape[2:])
        return np.moveaxis(aligned(np.moveaxis(blocks, 2, -1)), -1, 2)
    spare = np.empty(values.size + 16, np.float32)
    start = -spare.ctypes.data % 64 // spare.itemsize
    copy = spare[start : start + values.size].reshape(values.shape)
    copy[...] = values
    return copy


class Inputs:
    def __init__(self, case: Case) -> None:
        random = np.random.default_rng(0)
        self.x, self.residual = (aligned(random.standard_normal(case.shape, "f")) for _ in range(2))
        # A long chain multiplies by the scale many times, and must not reach the denormals.
        self.scale = aligned(random.uniform(0.95, 1.05, case.channels).astype(np.float32))
        self.shift = aligned(random.uniform(-0.1, 0.1, case.channels).astype(np.float32))


def expected(case: Case, inputs: Inputs, links: int) -> Any:
    """The result of a chain, in f64."""
    x, residual = inputs.x.astype(np.float64), inputs.residual.astype(np.float64)
    each_channel = (-1, 1, 1) if case.is_image else (-1,)
    for _ in range(links):
        if case.adds:
            x = x + residual
        if case.keeps_sum:
            residual = x
        if case.is_image:
            x = x.reshape(case.shape[0], case.groups, -1)
        axes = (0, 2) if case.kind == "batch" else 2
        if case.kind != "RMS":
            x = x - x.mean(axes, keepdims=True)
        x = x / np.sqrt(np.square(x).mean(axes, keepdims=True) + EPSILON)
        x = x.reshape(case.shape) * inputs.scale.reshape(each_channel)
        if case.kind != "RMS":
            x += inputs.shift.reshape(each_channel)
        if case.activation:
            x = np.maximum(x, 0) if case.activation == "ReLU" else x / (1 + np.exp(-x))
    return x
