"""The passes under autograd: as operators wherever PyTorch is watching, and else called directly.

Tracers, torch.compile and tensor subclasses need operators, but dispatching one from Python takes
longer than normalizing a small tensor.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from bnorm import _native
from bnorm.torch import _passes, _tensors

Outputs = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


def _is_watched(*inputs: object) -> bool:
    return (
        torch.compiler.is_compiling()
        or is_in_torch_dispatch_mode()
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
        or any(
            isinstance(t, Tensor) and type(t) not in (Tensor, torch.nn.Parameter) for t in inputs
        )
    )


def _copy_running(x: Tensor, mean: Tensor | None, variance: Tensor | None, flags: int) -> Tensor:
    if flags & _native.GLOBAL_STATS or mean is None or variance is None:
        return x.new_empty(0)
    return torch.stack((mean, variance))


@torch.library.custom_op("bnorm::forward", mutates_args=(), device_types="cpu")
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
) -> Outputs:
    """An operator with a gradient may change no input, so the running statistics come back last."""
    running = _copy_running(x, mean, variance, flags)
    if running.dim() > 1:
        mean, variance = running
    return *_passes.forward(
        x, residual, weight, bias, mean, variance, flags, row_rank, momentum, eps
    ), running


@_forward.register_fake
def _(*inputs: Any) -> Outputs:
    x, residual, _, _, mean, variance, flags, row_rank, _, _ = inputs
    outputs = _passes.allocate_outputs(x, residual, flags, row_rank)
    return *outputs, _copy_running(x, mean, variance, flags)


# It has no gradient of its own, which makes a second derivative raise.
_backward = torch.library.custom_op(
    "bnorm::backward", _passes.backward, mutates_args=(), device_types="cpu"
)
_backward.register_fake(lambda *inputs: _passes.allocate_gradients(*inputs[:5]))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, _, weight, bias, mean, variance, ctx.flags, ctx.row_rank, _, ctx.eps = inputs
    statistics = (mean, variance) if ctx.flags & _native.GLOBAL_STATS else output[1:3]
    ctx.save_for_backward(x, weight, bias, *statistics, output[3])
    ctx.set_materialize_grads(False)


def _save_operator(ctx: Any, inputs: tuple[Any, ...], output: Outputs) -> None:
    _save(ctx, inputs, output)
    ctx.mark_non_differentiable(*output[1:])


def _differentiate(
    ctx: Any, diff_dst: Tensor | None, *_: Tensor | None
) -> tuple[Tensor | None, ...]:
    wanted = list(ctx.needs_input_grad[:4])
    if diff_dst is None or not any(wanted):
        return (None,) * 10
    x, *saved = ctx.saved_tensors
    memory_format = torch.contiguous_format if ctx.row_rank else _tensors.format_of(x)
    backward: Callable[..., tuple[Tensor, ...]] = (
        _backward if torch.is_grad_enabled() or _is_watched(diff_dst, x) else _passes.backward
    )
    gradients = backward(
        wanted,
        diff_dst.contiguous(memory_format=memory_format),
        x,
        *saved,
        ctx.flags,
        ctx.row_rank,
        ctx.eps,
    )
    return *(g if w else None for g, w in zip(gradients, wanted, strict=True)), *(None,) * 6


_forward.register_autograd(_differentiate, setup_context=_save_operator)


class bnorm_normalize(torch.autograd.Function):  # The name is what profiles and errors show.
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        outputs = _passes.forward(*inputs)
        _save(ctx, inputs, outputs)
        return outputs[0]

    backward = staticmethod(_differentiate)


def normalize(
    x: Tensor, residual: Tensor | None, parameters: tuple[Tensor | None, ...], *options: float
) -> Tensor:
    """Takes what _passes.forward does, with its four vectors as one tuple, and returns dst."""
    dst: Tensor
    is_packed = all(t is None or t.is_contiguous() for t in parameters)
    if is_packed and not _is_watched(x, residual, *parameters):
        dst = bnorm_normalize.apply(x, residual, *parameters, *options)  # type: ignore[no-untyped-call]
        return dst
    packed = [None if t is None else t.contiguous() for t in parameters]
    dst, _, _, _, running = _forward(x, residual, *packed, *options)
    for i, statistic in enumerate(parameters[2:]):
        if running.dim() > 1 and statistic is not None:
            statistic.copy_(running[i])
    return dst
