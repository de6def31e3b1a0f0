"""One layer in PyTorch. It is no chain, because torch.compile would fuse the links."""

from dataclasses import replace

import torch
from torch import Tensor
from torch._inductor import config
from torch.nn import functional

from rivals.cases import EPSILON, Case, Inputs, Pair, Run, aligned

# Inductor's own probe fails with Debian's linker, and it then silently writes scalar code.
config.cpp.vec_isa_ok = True


def run_of(case: Case, inputs: Inputs, layout: str, compiles: bool) -> Run:
    def layer(x: Tensor, residual: Tensor, scale: Tensor, shift: Tensor) -> tuple[Tensor, ...]:
        if case.adds:
            x = x + residual
        if case.kind == "layer":
            y = functional.layer_norm(x, [case.channels], scale, shift, EPSILON)
        elif case.kind == "RMS":
            y = functional.rms_norm(x, [case.channels], scale, EPSILON)
        elif case.kind == "batch":
            y = functional.batch_norm(x, None, None, scale, shift, True, eps=EPSILON)
        else:
            y = functional.group_norm(x, case.groups, scale, shift, EPSILON)
        if case.activation:
            y = (functional.relu if case.activation == "ReLU" else functional.silu)(y, inplace=True)
        return (y, x) if case.keeps_sum else (y,)

    arrays = aligned(inputs.x, layout), inputs.residual, inputs.scale, inputs.shift
    tensors = [torch.from_numpy(array) for array in arrays]
    # Dynamo would try the guards of every earlier case, if they shared a code object.
    layer.__code__ = layer.__code__.replace()
    function = torch.compile(
        layer, fullgraph=True, dynamic=False, options={"cpp_wrapper": True}, disable=not compiles
    )
    return lambda: function(*tensors)[0].numpy()


def pytorch_pair(case: Case, inputs: Inputs, layout: str, compiles: bool) -> Pair:
    """The cost of a call is the time of the same layer on a tiny tensor."""
    tiny = replace(case, shape=(2, 64, 1, 2) if case.is_image else (1, 1, 32))
    return Pair(
        run_of(case, inputs, layout, compiles),
        run_of(tiny, Inputs(tiny), layout, compiles),
        links=1,
        extra_links=1,
    )
