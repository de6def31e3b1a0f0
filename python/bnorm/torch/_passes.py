"""The two passes on PyTorch's tensors, with no autograd. An absent result is an empty tensor."""

import torch
from torch import Tensor

from bnorm import _native
from bnorm.torch import _tensors

Results = tuple[Tensor, Tensor, Tensor, Tensor]


def _mask_bytes(x: Tensor) -> int:
    """Enough for a bit an element, however the library pads its rows to bytes."""
    lines = x.shape[0] * x.shape[1] if x.dim() > 2 else x.shape[0] + x.shape[1]
    return x.numel() // 7 + lines + 8


def allocate_outputs(x: Tensor, residual: Tensor | None, flags: int, row_rank: int) -> Results:
    """dst; the saved mean and inverse sd; and the mask."""
    is_frozen = bool(flags & _native.GLOBAL_STATS)
    stats_shape = x.shape[: x.dim() - row_rank] if row_rank else (0 if is_frozen else x.shape[1],)
    real = _tensors.real_of(x)
    return (
        torch.empty_like(x if residual is None else residual),
        x.new_empty(stats_shape, dtype=real),
        x.new_empty(stats_shape, dtype=real),
        x.new_empty(_mask_bytes(x) if flags & _native.FUSE_RELU else 0, dtype=torch.uint8),
    )


def forward(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    flags: int,
    row_rank: int,
    momentum: float,
    eps: float,
) -> Results:
    """`mean` and `variance` are the running statistics: used with GLOBAL_STATS, else updated."""
    dst, saved_mean, inv_std, mask = outputs = allocate_outputs(x, residual, flags, row_rank)
    arguments = {
        _native.SRC: x,
        _native.SRC_1: residual,
        _native.DST: dst,
        _native.SCALE: weight,
        _native.SHIFT: bias,
        _native.WORKSPACE: mask if flags & _native.FUSE_RELU else None,
    }
    if flags & _native.GLOBAL_STATS:
        arguments |= {_native.MEAN: mean, _native.VARIANCE: variance}
    else:
        arguments |= {_native.MEAN: saved_mean, _native.INV_STD: inv_std}
        arguments |= {_native.RUNNING_MEAN: mean, _native.RUNNING_VARIANCE: variance}
    _tensors.forward(arguments, flags, eps, momentum, row_rank)
    return outputs


def allocate_gradients(
    wanted: list[bool], diff_dst: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None
) -> Results:
    """Of x, the residual, the weight and the bias."""

    def like(index: int, tensor: Tensor | None) -> Tensor:
        return torch.empty_like(tensor) if wanted[index] and tensor is not None else x.new_empty(0)

    return like(0, x), like(1, diff_dst), like(2, weight), like(3, bias)


def backward(
    wanted: list[bool],
    diff_dst: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    spread: Tensor,
    mask: Tensor,
    flags: int,
    row_rank: int,
    eps: float,
) -> Results:
    """`spread` is the variance with GLOBAL_STATS, and else the inverse sd."""
    gradients = allocate_gradients(wanted, diff_dst, x, weight, bias)
    numbers = _native.DIFF_SRC, _native.DIFF_SRC_1, _native.DIFF_SCALE, _native.DIFF_SHIFT
    arguments: _tensors.Arguments = {
        number: gradients[i] for i, number in enumerate(numbers) if wanted[i]
    }
    arguments |= {
        _native.SRC: x,
        _native.DIFF_DST: diff_dst,
        _native.SCALE: weight,
        _native.MEAN: mean,
        _native.VARIANCE if flags & _native.GLOBAL_STATS else _native.INV_STD: spread,
        _native.WORKSPACE: mask if flags & _native.FUSE_RELU else None,
    }
    _tensors.backward(arguments, flags, eps, row_rank)
    return gradients
