"""A normalization as one node of the autograd graph.

Its arguments alone decide whether there is such a node, what that saves and which bits it gives. A
checkpoint relies on that, because its second run may meet other modes than its first.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

from bnorm.torch import _formulas, _memory, _operators
from bnorm.torch._abi import are_plain, is_traced, native
from bnorm.torch._formulas import Inputs, Kind, Norm, Results

# Earlier versions have another default epsilon for 16-bit types, and keep any order of axes.
_HAS_FUSED_RMS = torch.__version__ >= "2.9.0.dev"


def normalize(norm: Norm, inputs: Inputs) -> Results:
    """In one pass if it can be, or else in steps, of which the normalization may still be ours."""
    if is_traced() or not are_plain(*inputs):
        return _formulas.compose(norm, inputs)
    if torch._C._are_functorch_transforms_active():
        with temporarily_clear_interpreter_stack():  # None of these tensors is transformed.
            return normalize(norm, inputs)
    if results := _run(norm, inputs):
        return results
    if norm.activation or inputs.residual is not None:
        return _formulas.compose(norm, inputs, lambda *alone: normalize(*alone)[0])
    return _formulas.normalize(norm, inputs), None


def _run(norm: Norm, inputs: Inputs) -> Results | None:
    x, weight, bias, mean, variance, residual, mask = inputs
    if not _HAS_FUSED_RMS and norm.kind == Kind.rms and not _is_rms_the_same(norm, x):
        return None
    if mask is not None:
        mask = _compact(mask, x.dim())
        inputs = inputs._replace(mask=mask)
    saves = False
    if torch.is_grad_enabled():
        if _needs_gradient(mean, variance):
            return None
        saves = _needs_gradient(x, weight, bias, residual)
    outputs = _operators.forward(norm, inputs, saves)
    if not (outputs and saves):
        return (outputs[0], outputs[1]) if outputs else None
    if norm.frozen and mean is not None and variance is not None:
        # A training step may move them before the backward pass.
        outputs[2:4] = mean.clone(), variance.clone()
    if norm.kind in (Kind.group, Kind.instance) and x.stride() != outputs[0].stride():
        # PyTorch saves a copy here too, so a program may go on to change its own x.
        x = torch.empty_like(outputs[0]).copy_(x)
    if bias is not None and norm.kind != Kind.layer:
        bias = bias.clone()  # PyTorch does not save it, so a program may change that too.
    y, total = _add_node(x, weight, bias, residual, (norm, mask, outputs))
    if x is inputs.x and (residual is None or total is not None) and _memory.is_saving():
        # A fused optimizer changes them and leaves their versions alone.
        parameters = [t if t is None else t.detach().clone() for t in (weight, bias)]
        _memory.offer(y, partial(_run_again, norm, *parameters))
    return y, total


def _run_again(norm: Norm, weight: Any, bias: Any, *saved: Any) -> Tensor:
    """It sums x again, because the result has more digits of the mean than were saved."""
    x, _, _, mean, spread, _, mask = saved
    if not norm.frozen:
        mean = spread = None
    inputs = Inputs(x, weight, bias, mean, spread, None, mask)
    y: Tensor = _operators.forward(norm, inputs, False)[0]
    return y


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
    def forward(ctx: Any, x: Tensor, weight: Any, bias: Any, residual: Any, run: Any) -> Results:
        ctx.norm, mask, (y, total, mean, spread, workspace) = run
        ctx.adds_after = residual is not None and total is None
        source = x if total is None else total
        ctx.save_for_backward(source, weight, bias, mean, spread, workspace, mask)
        ctx.set_materialize_grads(False)
        return y, total

    @staticmethod
    def backward(ctx: Any, diff_y: Tensor | None, diff_sum: Tensor | None) -> Any:
        of_x, of_weight, of_bias, of_residual, _ = ctx.needs_input_grad
        if diff_y is None:
            return diff_sum, None, None, diff_sum, None
        after = ctx.adds_after
        wanted = of_x or (of_residual and not after), of_weight, of_bias, of_residual and after
        tensors = diff_y, diff_sum, *ctx.saved_tensors
        gradients = []
        if not (torch.is_grad_enabled() or is_traced()) and are_plain(*tensors):
            gradients = _operators.backward(ctx.norm, tensors, wanted)
        diff_x, diff_weight, diff_bias, diff_residual = gradients or _differentiate_formula(
            ctx.norm, tensors, wanted
        )
        if of_residual and not after:
            diff_residual = diff_x
        return diff_x, diff_weight, diff_bias, diff_residual, None


_add_node: Callable[..., Results] = bnorm_normalize.apply


@torch._disable_dynamo
def _differentiate_formula(norm: Norm, tensors: Sequence[Any], wanted: Sequence[bool]) -> list[Any]:
    """The backward pass in PyTorch's operators, which can be traced and differentiated again."""
    diff_y, diff_sum, *sources, mean, spread, workspace, mask = tensors
    if workspace is not None:
        slope = _slope(norm, tensors[2:])
        # A closed gate stops even an infinite gradient.
        diff_y, norm = diff_y.masked_fill(slope == 0, 0) * slope, norm.alone()
    creates_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Aliases keep the gradients apart where one source depends on another.
        aliases: list[Any] = [t if t is None else t.view_as(t) for t in sources]
        # PyTorch's kernels lose digits in 16 bits.
        real = torch.promote_types(sources[0].dtype, torch.float32)
        given = *aliases, *((mean, spread) if norm.frozen else (None, None))
        wide: list[Any] = [t if t is None else t.to(real) for t in given]
        y, _ = _formulas.compose(norm, Inputs(*wide)._replace(mask=mask))
    targets = [t for t, is_wanted in zip(aliases, wanted, strict=False) if is_wanted]
    found = iter(
        targets and torch.autograd.grad(y, targets, diff_y.to(real), create_graph=creates_graph)
    )
    gradients: list[Any] = [next(found) if is_wanted else None for is_wanted in wanted[:3]]
    if wanted[0] and diff_sum is not None:
        gradients[0] = gradients[0] + diff_sum
    return [*gradients, diff_y if wanted[3] else None]


def _slope(norm: Norm, saved: Sequence[Any]) -> Tensor:
    """That of an activation after a residual. Only the workspace records it."""
    with torch._C._DisableFuncTorch(), torch._C._DisableTorchDispatch():
        tensors = torch.ones_like(saved[0]), None, *saved
    gradients = are_plain(*tensors) and native.backward(norm, tensors, (False, False, False, True))
    if not gradients:
        raise RuntimeError("a hook on saved tensors did not give back the tensors that bnorm saved")
    slope: Tensor = gradients[3]
    return slope
