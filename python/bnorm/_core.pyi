from collections.abc import Callable, Sequence
from enum import Enum, IntEnum
from typing import Any

from numpy.typing import NDArray

from bnorm._arrays import Layout

version: str
USUAL_ALPHAS: dict[str, float]  # By the name of each activation.
F16: int
BF16: int
F32: int
F64: int
S8: int
U8: int
F8_E5M2: int
F8_E4M3: int
GLOBAL_STATS: int
FUSE_RELU: int
RMS_NORM: int
UNBIASED: int
ADD_ONE_TO_SCALE: int
UNROUNDED_SUM: int
PHASE_REDUCE: int
PHASE_APPLY: int
SRC: int
DST: int
MEAN: int
VARIANCE: int
INV_STD: int
SCALE: int
SHIFT: int
DIFF_SRC: int
DIFF_DST: int
DIFF_SCALE: int
DIFF_SHIFT: int
RUNNING_MEAN: int
RUNNING_VARIANCE: int
MOMENTS: int
SHARD_MOMENTS: int
GRADIENT_SUMS: int
BIAS: int
RESIDUAL: int
SUM: int
DIFF_SUM: int
ROW_SCALES: int
MASK: int
DST_SCALE: int

def set_verbose(level: int, /) -> None: ...
def takes_strides(layout: Layout, /) -> bool: ...
def borrow(tensor: object, /) -> tuple[NDArray[Any], bool] | None:
    """A view of a CPU DLPack tensor, and whether its uint16 values are the bits of bf16."""

class Operation(Enum):
    batch = 0
    layer = 1
    group = 2
    merge = 3

class Settings:
    operation: Operation
    flags: int
    epsilon: float
    groups: int
    reduced_axes: int
    phase: int
    normalized_type: int
    row_bound: float
    def set_activation(self, name: str, alpha: float, /) -> None: ...

class Call:
    batch_weight: float
    def __init__(self, settings: Settings, /) -> None: ...
    def add(self, argument: int, address: int, layout: Layout, /) -> None: ...
    def run(self) -> None: ...

class Replay:
    def __init__(
        self,
        call: Call,
        makers: Sequence[tuple[Callable[..., NDArray[Any]], int | None]],
        operand_slots: Sequence[int],
        result_slots: Sequence[int],
        pack: Callable[[list[Any]], object],
        /,
    ) -> None: ...

class Replays:
    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any], /) -> Any:
        """Returns None if no recorded call had such arguments."""
    def remember(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], replay: Replay, /
    ) -> None: ...

class torch:
    """A submodule. Its passes take and return tensors or None, and return nothing to decline."""

    class Kind(IntEnum):
        batch = ...
        layer = ...
        group = ...
        instance = ...
        rms = ...
        rms_scaling_last = ...
        rms_scaling_first = ...
        rms_adding_one = ...

    @staticmethod
    def load(
        address_of: Callable[[str], int],
        to_handles: object,
        to_tensors: object,
        get_num_threads: Callable[[], int],
        /,
    ) -> None: ...
    @staticmethod
    def forward(norm: tuple[Any, ...], inputs: Sequence[Any], saves: bool, /) -> list[Any]:
        """Returns y and the sum; and if it saves, the mean, the inverse sd and the workspace."""
    @staticmethod
    def backward(
        norm: tuple[Any, ...], diffs_and_saved: Sequence[Any], wanted: Sequence[bool], /
    ) -> list[Any]:
        """The gradients are of x, the weight, the bias and batch normalization's residual."""
    @staticmethod
    def execute(settings: Settings, arguments: dict[int, Any], batch_weight: float, /) -> None: ...

    class Registration:
        """While it lives, it replaces the kernels that `originals` run."""
        def __init__(self, originals: dict[str, Callable[..., Any]], /) -> None: ...
