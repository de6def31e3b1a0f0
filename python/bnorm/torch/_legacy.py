"""The operators `bnorm::forward` and `bnorm::backward`, for stored programs that name them.

Nothing records them now. They are made of PyTorch's own operators, which `enable()` speeds up.
"""

import torch
from torch import Tensor

from bnorm import _core
from bnorm.torch._operators import library

aten = torch.ops.aten


def _widen(x: Tensor, *tensors: Tensor | None) -> list[Tensor | None]:
    """Copies in the type of the statistics, because these operators take any mix of types."""
    real = torch.promote_types(x.dtype, torch.float32)
    return [t if t is None else t.to(real, copy=t.dim() == 1) for t in (x, *tensors)]


def _forward(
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
) -> tuple[Tensor, ...]:
    """Returns y, the mean, the inverse sd, the ReLU's mask and the new running statistics."""
    wide, scale, shift, *running = _widen(x, weight, bias, mean, variance)
    training = not flags & _core.GLOBAL_STATS
    if row_rank:
        y, *saved = aten.native_layer_norm(wide, x.shape[-row_rank:], scale, shift, eps)
        saved = [t.reshape(x.shape[:-row_rank]) for t in saved]
    else:
        y, *saved = aten.native_batch_norm(wide, scale, shift, *running, training, momentum, eps)
    if residual is not None:
        y = y + residual
    mask = x.new_empty(0, dtype=torch.uint8)
    if flags & _core.FUSE_RELU:
        y, mask = torch.relu(y), (y > 0).to(torch.uint8)
    moved = x.new_empty(0)
    if training and mean is not None:
        moved = aten.stack(running).to(mean.dtype)
    dtype = x.dtype if residual is None else residual.dtype
    return y.to(dtype), *(t.detach() for t in saved), mask, moved


def _backward(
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
) -> tuple[Tensor, ...]:
    """Returns the gradients of x, the residual, the weight and the bias, each maybe empty."""
    if flags & _core.FUSE_RELU:
        diff_dst = diff_dst.masked_fill(mask == 0, 0)
    wide, diff, scale, shift, *stats = _widen(x, diff_dst, weight, bias, mean, spread)
    own = [wanted[0], wanted[2], wanted[3]]
    if row_rank:
        row = x.shape[-row_rank:]
        found = aten.native_layer_norm_backward(diff, wide, row, *stats, scale, shift, own)
    else:
        training = not flags & _core.GLOBAL_STATS
        found = aten.native_batch_norm_backward(
            diff, wide, scale, *stats, *stats, training, eps, own
        )
    gradients = found[0], diff_dst.clone(), found[1], found[2]
    return tuple(
        gradient.to(like.dtype) if is_wanted and like is not None else x.new_empty(0)
        for gradient, like, is_wanted in zip(
            gradients, (x, diff_dst, weight, bias), wanted, strict=True
        )
    )


library.define(
    "forward(Tensor x, Tensor? residual, Tensor? weight, Tensor? bias, Tensor? mean, "
    "Tensor? variance, SymInt flags, SymInt row_rank, float momentum, float eps) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor)"
)
library.define(
    "backward(bool[] wanted, Tensor diff_dst, Tensor x, Tensor? weight, Tensor? bias, "
    "Tensor mean, Tensor spread, Tensor mask, SymInt flags, SymInt row_rank, float eps) "
    "-> (Tensor, Tensor, Tensor, Tensor)"
)
library.impl("forward", _forward, "CompositeImplicitAutograd")
library.impl("backward", _backward, "CompositeImplicitAutograd")
