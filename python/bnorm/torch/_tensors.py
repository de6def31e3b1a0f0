"""Passes PyTorch's tensors to the library."""

import torch
from torch import Tensor

from bnorm import _core, _native

TYPES = {
    torch.float16: _native.F16,
    torch.bfloat16: _native.BF16,
    torch.float32: _native.F32,
    torch.float64: _native.F64,
    torch.uint8: _native.U8,
}

# NumPy's threshold for its own arrays.
HUGE_PAGES_FROM_BYTES = 4 << 20

# Arguments by their number. One that is None is left out.
Arguments = dict[int, Tensor | None]


def are_supported(*tensors: Tensor | None) -> bool:
    return all(
        t is None
        or (
            t.is_cpu
            and t.is_floating_point()
            and t.dtype in TYPES
            and t.layout == torch.strided
            and not t.is_nested
        )
        for t in tensors
    )


def format_of(x: Tensor) -> torch.memory_format:
    """The memory format that PyTorch's batch normalization would give its result."""
    if x.dim() not in (4, 5) or x.stride(1) != 1 or x.is_contiguous():
        return torch.contiguous_format
    return torch.channels_last if x.dim() == 4 else torch.channels_last_3d


def real_of(x: Tensor) -> torch.dtype:
    """The type of the statistics."""
    return torch.float64 if x.dtype == torch.float64 else torch.float32


def bind(arguments: Arguments) -> _native.Tensors:
    return {
        number: (t.data_ptr(), (TYPES[t.dtype], tuple(t.shape), t.stride()))
        for number, t in arguments.items()
        if t is not None
    }


def _prefer_huge_pages(*outputs: Tensor | None) -> None:
    """The page faults of a large new tensor take several times as long as normalizing it."""
    for t in outputs:
        if t is not None and t.nbytes >= HUGE_PAGES_FROM_BYTES:
            _core.prefer_huge_pages(t.data_ptr(), t.nbytes)


def options_for(
    tensors: _native.Tensors, flags: int, eps: float, row_rank: int = 0, phase: int = 0
) -> _native.Options:
    """Layer normalization over the last `row_rank` axes, or with none, batch normalization."""

    def type_among(*numbers: int) -> int:
        return next((tensors[number][1][0] for number in numbers if number in tensors), 0)

    rank = len(tensors[_native.SRC][1][1])
    return _native.Options(
        row_rank > 0,
        flags | _native.UNBIASED * (_native.RUNNING_MEAN in tensors),
        eps,
        tuple(range(rank - row_rank, rank)) if row_rank > 0 else (0, *range(2, rank)),
        type_among(_native.SCALE, _native.SHIFT, _native.DIFF_SHIFT),
        type_among(_native.MEAN),
        type_among(_native.RUNNING_MEAN),
        phase,
    )


def forward(
    arguments: Arguments,
    flags: int,
    eps: float,
    momentum: float = 0,
    row_rank: int = 0,
    phase: int = 0,
) -> None:
    _prefer_huge_pages(arguments.get(_native.DST))
    tensors = bind(arguments)
    _native.run_forward(
        options_for(tensors, flags, eps, row_rank, phase),
        tensors,
        momentum,
        torch.get_num_threads(),
    )


def backward(
    arguments: Arguments, flags: int, eps: float, row_rank: int = 0, phase: int = 0
) -> None:
    _prefer_huge_pages(arguments.get(_native.DIFF_SRC), arguments.get(_native.DIFF_SRC_1))
    tensors = bind(arguments)
    _native.run_backward(
        options_for(tensors, flags, eps, row_rank, phase), tensors, torch.get_num_threads()
    )


def empty_if(wanted: bool, like: Tensor | None) -> Tensor | None:
    return torch.empty_like(like) if wanted and like is not None else None
