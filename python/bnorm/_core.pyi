from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

from numpy.typing import NDArray

from bnorm._native import Layout

version: str

def set_verbose(level: int, /) -> None: ...
def takes_strides(layout: Layout, /) -> bool: ...
def borrow(tensor: object, /) -> tuple[NDArray[Any], bool] | None:
    """A view of a CPU DLPack tensor, and whether its uint16 values are the bits of bf16."""

class Operation(Enum):
    batch = 0
    layer = 1
    group = 2
    merge = 3

class Activation:
    def __init__(self, algorithm: int, alpha: float, beta: float, /) -> None: ...

class Settings:
    operation: Operation
    flags: int
    epsilon: float
    groups: int
    reduced_axes: int
    phase: int
    normalized_type: int
    row_bound: float
    activation: Activation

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
    """A submodule. Its passes take and return tensors or None, and return None to decline."""

    @staticmethod
    def load(
        address_of: Callable[[str], int],
        to_handles: object,
        to_tensors: object,
        get_num_threads: Callable[[], int],
        /,
    ) -> None: ...
    @staticmethod
    def forward(
        norm: tuple[Any, ...], activation: Activation | None, saves: bool, inputs: Sequence[Any], /
    ) -> list[Any] | None:
        """Returns y and the sum; and if it saves, the mean, the inverse sd and the workspace."""
    @staticmethod
    def backward(
        norm: tuple[Any, ...],
        activation: Activation | None,
        wanted: Sequence[bool],
        diffs_and_saved: Sequence[Any],
        /,
    ) -> list[Any] | None:
        """The gradients are of x, the weight, the bias and batch normalization's residual."""
    @staticmethod
    def execute(settings: Settings, arguments: dict[int, Any], batch_weight: float, /) -> None: ...

    class Registration:
        """While it lives, it replaces the kernels that `originals` run."""
        def __init__(self, originals: dict[str, Callable[..., Any]], /) -> None: ...
