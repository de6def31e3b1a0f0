"""Calls the library on plain tensors, as one node of the autograd graph."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from bnorm._activations import Activation, post_op
from bnorm.torch import _formulas
from bnorm.torch._abi import are_plain, is_watched, native
from bnorm.torch._formulas import Inputs, Kind, Norm, Results

# Earlier versions have another default epsilon for 16-bit types, and keep any order of axes.
_HAS_FUSED_RMS = torch.__version__ >= "2.9.0.dev"


def run(norm: Norm, activation: Activation, inputs: Inputs) -> Results | None:
    """Returns None, having changed nothing, for a call that PyTorch's operators must make."""
    if is_watched() or not are_plain(*inputs):
        return None
    x, weight, bias, mean, variance, residual, mask = inputs
    if norm.kind == Kind.RMS and not (_HAS_FUSED_RMS or _is_rms_the_same(norm, x)):
        return None
    if mask is not None:
        inputs = inputs._replace(mask=_compact(mask, x.dim()))
    saves = False
    if torch.is_grad_enabled():
        if _needs_gradient(mean, variance):
            return None
        saves = _needs_gradient(x, weight, bias, residual)
    fused = None if activation is None else post_op(activation)
    outputs = native.forward(norm, fused, saves, inputs)
    if outputs is None:
        return None
    if not saves:
        return outputs[0], outputs[1]
    finished = norm, activation, fused, inputs, outputs
    return _add_node(x, weight, bias, residual, finished)


def _is_rms_the_same(norm: Norm, x: Tensor) -> bool:
    return x.is_contiguous() and (norm.eps is not None or x.element_size() >= 4)


def _needs_gradient(*tensors: Tensor | None) -> bool:
    for t in tensors:  # noqa: SIM110 (a generator takes twice as long)
        if t is not None and t.requires_grad:
            return True
    return False


def _compact(mask: Tensor, rank: int) -> Tensor:
    """Of that rank, and with size 1 along the axes that were only expanded."""
    unexpanded = (slice(1 if stride == 0 else None) for stride in mask.stride())
    return mask[(*[None] * (rank - mask.dim()), *unexpanded)].contiguous()


class bnorm_normalize(torch.autograd.Function):  # The name is what profiles and errors show.
    """The forward pass has run before this, because it may decline."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Any, bias: Any, _: Any, finished: Any) -> Results:
        ctx.norm, ctx.activation, ctx.fused, inputs, outputs = finished
        y, total, mean, spread, workspace = outputs
        if ctx.norm.frozen:
            mean, spread = inputs.running_mean, inputs.running_var
        ctx.adds_after = inputs.residual is not None and total is None
        ctx.save_for_backward(
            x if total is None else total, weight, bias, mean, spread, workspace, inputs.mask
        )
        ctx.set_materialize_grads(False)
        return y, total

    @staticmethod
    def backward(ctx: Any, diff_y: Tensor | None, diff_sum: Tensor | None) -> Any:
        of_x, of_weight, of_bias, of_residual, _ = ctx.needs_input_grad
        if diff_y is None:
            return diff_sum, None, None, diff_sum, None
        after = ctx.adds_after
        wanted = of_x or (of_residual and not after), of_weight, of_bias, of_residual and after
        saved = ctx.saved_tensors
        tensors = diff_y, diff_sum, *saved
        gradients = None
        if not (torch.is_grad_enabled() or is_watched()) and are_plain(*tensors):
            gradients = native.backward(ctx.norm, ctx.fused, wanted, tensors)
        if gradients is None:
            gradients = _differentiate_formula(ctx, wanted, diff_y, diff_sum, saved)
        diff_x, diff_weight, diff_bias, diff_residual = gradients
        if of_residual and not after:
            diff_residual = diff_x
        return diff_x, diff_weight, diff_bias, diff_residual, None


_add_node: Callable[..., Results] = bnorm_normalize.apply


@torch._disable_dynamo
def _differentiate_formula(
    ctx: Any, wanted: Sequence[bool], diff_y: Tensor, diff_sum: Tensor | None, saved: Sequence[Any]
) -> list[Any]:
    """The backward pass in PyTorch's operators, which can be watched and differentiated again."""
    *sources, mean, spread, _, mask = saved
    activation = ctx.activation
    if ctx.adds_after and activation is not None:
        diff_y, activation = diff_y * _slope(ctx, saved), None
    creates_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Aliases keep the gradients apart where one source depends on another.
        aliases: list[Any] = [t if t is None else t.view_as(t) for t in sources]
        x, weight, bias = aliases
        if not ctx.norm.frozen:
            mean = spread = None
        y, _ = _formulas.compose(
            ctx.norm, activation, Inputs(x, weight, bias, mean, spread, None, mask)
        )
    targets = [t for t, is_wanted in zip(aliases, wanted, strict=False) if is_wanted]
    found = iter(targets and torch.autograd.grad(y, targets, diff_y, create_graph=creates_graph))
    gradients: list[Any] = [next(found) if is_wanted else None for is_wanted in wanted[:3]]
    if wanted[0] and diff_sum is not None:
        gradients[0] = gradients[0] + diff_sum
    return [*gradients, diff_y if wanted[3] else None]


def _slope(ctx: Any, saved: Sequence[Any]) -> Tensor:
    """That of a piecewise linear activation after a residual. Only the workspace records it."""
    with torch._C._DisableFuncTorch(), torch._C._DisableTorchDispatch():
        tensors = torch.ones_like(saved[0]), None, *saved
    wanted = False, False, False, True
    gradients = are_plain(*tensors) and native.backward(ctx.norm, ctx.fused, wanted, tensors)
    if not gradients:
        raise RuntimeError("a hook on saved tensors did not give back the tensors that bnorm saved")
    slope: Tensor = gradients[3]
    return slope
