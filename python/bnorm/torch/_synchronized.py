"""Batch normalization over the shards of a process group."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from bnorm import _core, _native
from bnorm.torch import _tensors


def _whole_moments(x: Tensor, group: Any) -> Tensor:
    shards, channels = dist.get_world_size(group), x.shape[1]
    own = x.new_empty(3, channels, dtype=torch.float64)
    _tensors.forward({_native.SRC: x, _native.MOMENTS: own}, 0, 0, phase=_native.PHASE_REDUCE)
    gathered = own.new_empty(shards, 3, channels)
    dist.all_gather(list(gathered), own, group)
    _core.merge(shards, channels).execute(
        _tensors.bind({_native.SHARD_MOMENTS: gathered, _native.MOMENTS: own}), 0, 0
    )
    return own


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
        momentum: float,
        eps: float,
        group: Any,
    ) -> Tensor:
        dst = torch.empty_like(x)
        mean, inv_std = x.new_empty(2, x.shape[1], dtype=_tensors.real_of(x))
        arguments = {
            _native.SRC: x,
            _native.DST: dst,
            _native.SCALE: weight,
            _native.SHIFT: bias,
            _native.MEAN: mean,
            _native.INV_STD: inv_std,
            _native.RUNNING_MEAN: running_mean,
            _native.RUNNING_VARIANCE: running_var,
            _native.MOMENTS: _whole_moments(x, group),
        }
        _tensors.forward(arguments, 0, eps, momentum, phase=_native.PHASE_APPLY)
        ctx.save_for_backward(x, weight, bias, mean, inv_std)
        ctx.eps, ctx.group = eps, group
        return dst

    @staticmethod
    def backward(ctx: Any, diff_dst: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "bnorm.torch.SyncBatchNorm has no second derivative, which create_graph asks for"
            )
        x, weight, bias, mean, inv_std = ctx.saved_tensors
        diff_src, diff_weight, diff_bias = map(
            _tensors.empty_if, ctx.needs_input_grad, (x, weight, bias)
        )
        sums = x.new_empty(3, x.shape[1], dtype=torch.float64)
        shared = {
            _native.SRC: x,
            _native.DIFF_DST: diff_dst.contiguous(memory_format=_tensors.format_of(x)),
            _native.SCALE: weight,
            _native.MEAN: mean,
            _native.INV_STD: inv_std,
            _native.GRADIENT_SUMS: sums,
        }
        parameters = {_native.DIFF_SCALE: diff_weight, _native.DIFF_SHIFT: diff_bias}
        _tensors.backward(shared | parameters, 0, ctx.eps, phase=_native.PHASE_REDUCE)
        if diff_src is not None:
            dist.all_reduce(sums, group=ctx.group)
            _tensors.backward(
                shared | {_native.DIFF_SRC: diff_src}, 0, ctx.eps, phase=_native.PHASE_APPLY
            )
        return diff_src, diff_weight, diff_bias, None, None, None, None, None
