from typing import Any

from numpy.typing import NDArray

from bnorm._native import Layout, Options, Tensors

version: str

class Primitive:
    def execute(self, tensors: Tensors, batch_weight: float, threads: int, /) -> None:
        """Runs without the GIL. With 0 threads, OpenMP decides."""

def forward(options: Options, training: bool, src: Layout, dst: Layout, /) -> Primitive: ...
def backward(options: Options, src: Layout, diff_dst: Layout, diff_src: Layout, /) -> Primitive: ...
def merge(shards: int, channels: int, /) -> Primitive: ...
def takes_strides(layout: Layout, /) -> bool: ...
def prefer_huge_pages(address: int, size: int, /) -> None: ...
def borrow(tensor: object, /) -> tuple[NDArray[Any], bool] | None:
    """A view of a CPU DLPack tensor, and whether its uint16 values are the bits of bf16."""
