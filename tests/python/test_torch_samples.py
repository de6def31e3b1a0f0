"""PyTorch's own samples of its operators and modules."""

import contextlib
import copy

import bnorm.torch as bt
import pytest
import torch
from torch import Tensor
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.utils._pytree import tree_leaves, tree_map_only
from torch_steps import WAYS, assert_same, needs_enable, on_bnorm, strides, wave

FUNCTIONS = {
    f"nn.functional.{kind}_norm": getattr(bt, f"{kind}_norm")
    for kind in ("batch", "layer", "group", "instance", "rms")
}
NATIVE = {"native_batch_norm", "_native_batch_norm_legit", "native_layer_norm", "native_group_norm"}
OPERATORS = [op for op in op_db if op.name in {*FUNCTIONS, *NATIVE} and not op.variant_test_name]
MODULES = [info for info in module_db if info.module_cls.__name__ in bt.__all__]
TOLERANCES = {torch.float64: 1e-9, torch.float32: 3e-4}


def outcome(function, *args, **kwargs):
    """The results, their strides, the gradients and the inputs afterwards; or the error."""
    args, kwargs = tree_map_only(Tensor, copy.deepcopy, (args, kwargs))
    tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, Tensor)]
    try:
        results = tree_leaves(function(*args, **kwargs))
    except (RuntimeError, ValueError) as error:
        return type(error), str(error)
    sources = [t for t in tensors if t.requires_grad]
    if isinstance(function, torch.nn.Module):
        sources += function.parameters()
        tensors += function.buffers()
    y, gradients = results[0], ()
    if y.requires_grad and y.numel():
        gradients = torch.autograd.grad(y, sources, wave(y), allow_unused=True)
    return [results, [strides(t) for t in results], gradients, tensors]


def check(actual, expected, dtype):
    if isinstance(expected, tuple):
        assert actual == expected
    else:
        assert_same(actual, expected, TOLERANCES[dtype])


def samples(op, dtype):
    for sample in op.reference_inputs("cpu", dtype, requires_grad=True):
        for each in (sample, sample.noncontiguous()):
            yield tree_map_only(
                Tensor, lambda t: t.detach().requires_grad_(t.requires_grad), each_call(each)
            )
    for error in op.error_inputs("cpu") if op.error_inputs_func else ():
        yield each_call(error.sample_input)


def each_call(sample):
    return (sample.input, *sample.args), sample.kwargs


@needs_enable
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.name)
def test_an_operator(op, dtype, executions):
    for args, kwargs in samples(op, dtype):
        with bt.enable():
            actual = outcome(op.op, *args, **kwargs)
        check(actual, outcome(op.op, *args, **kwargs), dtype)
    assert executions()


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize(
    "op", [op for op in OPERATORS if op.name in FUNCTIONS], ids=lambda op: op.name
)
def test_a_function(op, dtype, executions):
    for args, kwargs in samples(op, dtype):
        actual = outcome(FUNCTIONS[op.name], *args, **kwargs)
        check(actual, outcome(op.op, *args, **kwargs), dtype)
    assert executions()


@pytest.mark.parametrize("way", WAYS[::2])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("info", MODULES, ids=lambda info: info.name)
def test_a_module(info, training, way, executions):
    for sample in info.module_inputs_func(info, "cpu", torch.float64, True, training):
        made, called = sample.constructor_input, sample.forward_input
        getattr(bt, info.module_cls.__name__)(*made.args, **made.kwargs)
        theirs = info.module_cls(*made.args, **made.kwargs).double().train(training)
        with on_bnorm(way, theirs) as ours:
            actual = outcome(ours, *called.args, **called.kwargs)
        check(actual, outcome(theirs, *called.args, **called.kwargs), torch.float64)
    assert executions()


def opcheck_cases():
    aten = torch.ops.aten
    for dtype in (torch.float32, torch.bfloat16):
        for memory_format in (torch.contiguous_format, torch.channels_last):
            x = torch.randn(2, 4, 3, 4, dtype=dtype).contiguous(memory_format=memory_format)
            weight, bias, mean, variance = (torch.rand(4, dtype=dtype) for _ in range(4))
            x, weight, bias = (t.requires_grad_() for t in (x, weight, bias))
            yield (
                aten._native_batch_norm_legit.default,
                (x, weight, bias, mean, variance, True, 0.1, 1e-5),
            )
            yield aten.native_layer_norm.default, (x, [4], weight, bias, 1e-5)
            yield aten.native_group_norm.default, (x, weight, bias, 2, 4, 12, 2, 1e-5)
            yield aten._fused_rms_norm.default, (x, [4], weight, 1e-5)


@needs_enable
def test_opcheck_finds_no_fault_that_pytorchs_kernels_lack():
    checks = "test_schema", "test_autograd_registration", "test_faketensor"
    passed = 0
    for op, args in opcheck_cases():
        verdicts = []
        for switch in (contextlib.nullcontext, bt.enable):
            with switch():
                found = torch.library.opcheck(op, args, test_utils=checks, raise_exception=False)
            verdicts.append({name for name, verdict in found.items() if verdict == "SUCCESS"})
        assert verdicts[0] <= verdicts[1], op
        passed += len(verdicts[1])
    assert passed >= 32
