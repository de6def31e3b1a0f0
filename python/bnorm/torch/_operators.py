"""The passes as PyTorch operators, which autograd and torch.compile can see.

An operator with a gradient may change no input and may return no None. So the running statistics
come back as a new tensor, and an absent result is an empty one. The backward operator has no
gradient of its own, which makes a second derivative raise.
"""

from typing import Any

import torch
from torch import Tensor

from bnorm import _native
from bnorm.torch import _tensors

Outputs = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]
Gradients = tuple[Tensor, Tensor, Tensor, Tensor]


def _mask_bytes(x: Tensor) -> int:
    """Enough for a bit an element, however the library pads its rows to bytes."""
    return x.numel() // 7 + x.shape[0] * (x.shape[1] if x.dim() > 2 else 1) + 8


def _allocate_outputs(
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
) -> Outputs:
    """dst; the saved mean and inverse sd; the mask; and the new running statistics."""
    is_frozen = bool(flags & _native.GLOBAL_STATS)
    stats_shape = x.shape[: x.dim() - row_rank] if row_rank else (0 if is_frozen else x.shape[1],)
    return (
        torch.empty_like(x if residual is None else residual),
        x.new_empty(stats_shape, dtype=_tensors.real_of(x)),
        x.new_empty(stats_shape, dtype=_tensors.real_of(x)),
        x.new_empty(_mask_bytes(x) if flags & _native.FUSE_RELU else 0, dtype=torch.uint8),
        x.new_empty(0)
        if is_frozen or mean is None or variance is None
        else torch.stack((mean, variance)),
    )


@torch.library.custom_op("bnorm::forward", mutates_args=(), device_types="cpu")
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
) -> Outputs:
    """`mean` and `variance` are the running statistics, which GLOBAL_STATS makes the ones to use."""
    outputs = _allocate_outputs(
        x, residual, weight, bias, mean, variance, flags, row_rank, momentum, eps
    )
    dst, saved_mean, inv_std, mask, running = outputs
    arguments = {
        _native.SRC: x,
        _native.SRC_1: residual,
        _native.DST: dst,
        _native.SCALE: weight,
        _native.SHIFT: bias,
    }
    if flags & _native.GLOBAL_STATS:
        arguments |= {_native.MEAN: mean, _native.VARIANCE: variance}
    else:
        arguments |= {_native.MEAN: saved_mean, _native.INV_STD: inv_std}
    if running.dim() > 1:
        arguments |= {_native.RUNNING_MEAN: running[0], _native.RUNNING_VARIANCE: running[1]}
    if flags & _native.FUSE_RELU:
        arguments[_native.WORKSPACE] = mask
    _tensors.forward(arguments, flags, eps, momentum, row_rank)
    return outputs


def _allocate_gradients(
    diff_dst: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    spread: Tensor,
    mask: Tensor,
    wanted: list[bool],
    flags: int,
    row_rank: int,
    eps: float,
) -> Gradients:
    """Of x, the residual, the weight and the bias."""

    def like(index: int, tensor: Tensor | None) -> Tensor:
        return torch.empty_like(tensor) if wanted[index] and tensor is not None else x.new_empty(0)

    return like(0, x), like(1, diff_dst), like(2, weight), like(3, bias)


@torch.library.custom_op("bnorm::backward", mutates_args=(), device_types="cpu")
def backward(
    diff_dst: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    spread: Tensor,
    mask: Tensor,
    wanted: list[bool],
    flags: int,
    row_rank: int,
    eps: float,
) -> Gradients:
    """`spread` is the variance with GLOBAL_STATS, and else the inverse sd."""
    gradients = _allocate_gradients(
        diff_dst, x, weight, bias, mean, spread, mask, wanted, flags, row_rank, eps
    )
    numbers = _native.DIFF_SRC, _native.DIFF_SRC_1, _native.DIFF_SCALE, _native.DIFF_SHIFT
    arguments: _tensors.Arguments = {
        number: gradients[i] for i, number in enumerate(numbers) if wanted[i]
    }
    arguments |= {
        _native.SRC: x,
        _native.DIFF_DST: diff_dst,
        _native.SCALE: weight,
        _native.MEAN: mean,
        _native.WORKSPACE: mask,
    }
    arguments[_native.VARIANCE if flags & _native.GLOBAL_STATS else _native.INV_STD] = spread
    _tensors.backward(arguments, flags, eps, row_rank)
    return gradients


def _save(ctx: Any, inputs: tuple[Any, ...], output: Outputs) -> None:
    x, _, weight, bias, mean, variance, ctx.flags, ctx.row_rank, _, ctx.eps = inputs
    statistics = (mean, variance) if ctx.flags & _native.GLOBAL_STATS else output[1:3]
    ctx.save_for_backward(x, weight, bias, *statistics, output[3])
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _differentiate(
    ctx: Any, diff_dst: Tensor | None, *_: Tensor | None
) -> tuple[Tensor | None, ...]:
    wanted = list(ctx.needs_input_grad[:4])
    if diff_dst is None or not any(wanted):
        return (None,) * 10
    x, *saved = ctx.saved_tensors
    memory_format = torch.contiguous_format if ctx.row_rank else _tensors.format_of(x)
    gradients = backward(
        diff_dst.contiguous(memory_format=memory_format),
        x,
        *saved,
        wanted,
        ctx.flags,
        ctx.row_rank,
        ctx.eps,
    )
    return *(g if w else None for g, w in zip(gradients, wanted, strict=True)), *(None,) * 6


forward.register_fake(_allocate_outputs)
backward.register_fake(_allocate_gradients)
forward.register_autograd(_differentiate, setup_context=_save)
