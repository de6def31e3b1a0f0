"""Batch normalization over the shards of a process group."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from bnorm import _core
from bnorm.torch._abi import are_plain, native
from bnorm.torch._formulas import Inputs, Norm

# By their number. One that is None is left out.
Arguments = dict[int, Tensor | None]


def _execute(phase: int, x: Tensor, norm: Norm, arguments: Arguments) -> None:
    settings = _core.Settings()
    settings.phase, settings.epsilon = phase, norm.eps or 0.0
    settings.reduced_axes = (1 << x.dim()) - 1 & ~0b10
    if arguments.get(_core.RUNNING_VARIANCE) is not None:
        settings.flags = _core.UNBIASED
    native.execute(settings, {_core.SRC: x, **arguments}, norm.momentum)


def _whole_moments(x: Tensor, norm: Norm, group: Any) -> Tensor:
    own = x.new_empty(3, x.shape[1], dtype=torch.float64)
    _execute(_core.PHASE_REDUCE, x, norm, {_core.MOMENTS: own})
    gathered = own.new_empty(dist.get_world_size(group), *own.shape)
    dist.all_gather(list(gathered), own, group)
    settings = _core.Settings()
    settings.operation = _core.Operation.merge
    native.execute(settings, {_core.SHARD_MOMENTS: gathered, _core.MOMENTS: own}, 0)
    return own


def _dense_like(tensor: Tensor, x: Tensor) -> Tensor:
    """In the memory format that PyTorch's batch normalization would give the result of x."""
    tensor = tensor.resolve_neg()
    if x.dim() not in (4, 5) or x.stride(1) != 1 or x.is_contiguous():
        return tensor.contiguous()
    return tensor.contiguous(
        memory_format=torch.channels_last if x.dim() == 4 else torch.channels_last_3d
    )


@torch._disable_dynamo
def normalize(norm: Norm, inputs: Inputs, group: Any) -> Tensor:
    x, weight, bias, running_mean, running_var, _, _ = inputs
    x = _dense_like(x, x)
    if not are_plain(x, weight, bias, running_mean, running_var):
        raise TypeError("bnorm.torch.SyncBatchNorm needs plain tensors to synchronize on the CPU")
    add_node: Callable[..., Tensor] = Synchronized.apply
    return add_node(x, weight, bias, running_mean, running_var, norm, group)


class Synchronized(torch.autograd.Function):
    """As in PyTorch's own, the parameters' gradients are this shard's part, for DDP to combine."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        norm: Norm,
        group: Any,
    ) -> Tensor:
        dst = torch.empty_like(x)
        real = torch.promote_types(x.dtype, torch.float32)
        mean, inv_std = x.new_empty(2, x.shape[1], dtype=real)
        arguments = {
            _core.DST: dst,
            _core.SCALE: weight,
            _core.SHIFT: bias,
            _core.MEAN: mean,
            _core.INV_STD: inv_std,
            _core.RUNNING_MEAN: running_mean,
            _core.RUNNING_VARIANCE: running_var,
            _core.MOMENTS: _whole_moments(x, norm, group),
        }
        _execute(_core.PHASE_APPLY, x, norm, arguments)
        ctx.save_for_backward(x, weight, bias, mean, inv_std)
        ctx.norm, ctx.group = norm, group
        return dst

    @staticmethod
    def backward(ctx: Any, diff_dst: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "bnorm.torch.SyncBatchNorm has no second derivative, which create_graph asks for"
            )
        x, weight, bias, mean, inv_std = ctx.saved_tensors
        diff_src, diff_weight, diff_bias = (
            torch.empty_like(t) if is_wanted else None
            for t, is_wanted in zip((x, weight, bias), ctx.needs_input_grad, strict=False)
        )
        sums = x.new_empty(3, x.shape[1], dtype=torch.float64)
        shared = {
            _core.DIFF_DST: _dense_like(diff_dst, x),
            _core.SCALE: weight,
            _core.MEAN: mean,
            _core.INV_STD: inv_std,
            _core.GRADIENT_SUMS: sums,
        }
        parameters = {_core.DIFF_SCALE: diff_weight, _core.DIFF_SHIFT: diff_bias}
        _execute(_core.PHASE_REDUCE, x, ctx.norm, shared | parameters)
        if diff_src is not None:
            dist.all_reduce(sums, group=ctx.group)
            _execute(_core.PHASE_APPLY, x, ctx.norm, shared | {_core.DIFF_SRC: diff_src})
        return diff_src, diff_weight, diff_bias, None, None, None, None
