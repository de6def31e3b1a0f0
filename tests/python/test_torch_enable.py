"""Switching PyTorch's kernels."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import bnorm.torch as bt
import pytest
import torch
from torch import nn
from torch_steps import HAS_ENABLE, assert_same, images, needs_enable, run_python, small_model, step


@pytest.mark.parametrize("modules", ["bnorm, torch, bnorm.torch", "torch, bnorm.torch"])
def test_either_order_of_imports(modules):
    code = f"import {modules}; bnorm.torch.LayerNorm(999)(torch.ones(999, 999)).sum().backward()"
    assert run_python(code) == (0, "", "")


@pytest.mark.skipif(HAS_ENABLE, reason="this PyTorch has what enable() needs")
def test_an_old_pytorch_says_so():
    with pytest.raises(RuntimeError, match=r"needs PyTorch 2\.10 or later.*convert"):
        bt.enable()
    assert not bt.is_enabled()


@needs_enable
def test_it_prints_nothing_and_may_last_until_exit():
    code = "import torch, bnorm.torch; bnorm.torch.enable(); torch.nn.RMSNorm(3)(torch.ones(3))"
    assert run_python(code) == (0, "", "")


@needs_enable
def test_blocks_nest(executions):
    def is_ours():
        nn.functional.layer_norm(torch.ones(2, 3), (3,))
        return bt.is_enabled(), len(executions())

    assert is_ours() == (False, 0)
    with bt.enable():
        with bt.enable():
            with bt.disable():
                assert is_ours() == (False, 0)
            assert is_ours() == (True, 1)
        assert is_ours() == (True, 1)
    assert is_ours() == (False, 0)
    bt.enable()
    assert is_ours() == (True, 1)
    bt.disable()
    assert is_ours() == (False, 0)


@needs_enable
@pytest.mark.parametrize("forward_is_ours", [True, False])
def test_a_graph_outlives_a_switch(forward_is_ours):
    model, x = small_model(), images().requires_grad_()
    expected = torch.autograd.grad(model(x).sin().sum(), x)
    with bt.enable() if forward_is_ours else bt.disable():
        loss = model(x).sin().sum()
    with bt.disable() if forward_is_ours else bt.enable():
        assert_same(torch.autograd.grad(loss, x), expected)


@needs_enable
def test_no_python_runs_in_a_call():
    x, calls = torch.randn(4, 3), []
    with bt.enable():
        sys.setprofile(lambda frame, event, _: calls.append(frame) if event == "call" else None)
        torch.layer_norm(x, (3,))
        sys.setprofile(None)
    assert not calls


@needs_enable
def test_threads_share_the_kernels():
    models, x = [small_model() for _ in range(4)], images()
    expected = [step(model, x)[:2] for model in models]
    with bt.enable(), ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(lambda model: step(model, x)[:2], models)), expected)


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="it counts threads in /proc")
def test_the_thread_count_is_pytorchs():
    code = """
import os, torch, bnorm.torch
torch.set_num_threads(1)
layer, x = bnorm.torch.LayerNorm(999), torch.ones(999, 999)
for threads in (1, 3):
    torch.set_num_threads(threads)
    before = len(os.listdir("/proc/self/task"))
    layer(x)
    print(len(os.listdir("/proc/self/task")) - before)
"""
    assert run_python(code, OMP_NUM_THREADS="8") == (0, "0\n2\n", "")


@needs_enable
def test_it_is_right_where_pytorch_drifts():
    x = torch.randn(64, 8, 28, 28) + 1e4
    with bt.enable():
        y = nn.GroupNorm(2, 8)(x)
    assert (y - nn.GroupNorm(2, 8).double()(x.double())).abs().max() < 2e-6


@needs_enable
@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("float? eps", "float eps", 2),
        ("Tensor rstd,\n    Tensor? weight, bool[2]", "Tensor? weight, Tensor rstd, bool[2]", 2),
        ("Tensor? save_mean, Tensor? save_invstd", "Tensor? save_invstd, Tensor? save_mean", 2),
        ("native_group_norm(", "gone(", 1),
    ],
)
def test_an_operator_with_another_schema_is_left_to_pytorch(old, new, left):
    code = f"""
import torch, bnorm.torch
from bnorm.torch import _kernels
assert {old!r} in _kernels._SCHEMAS
_kernels._SCHEMAS = _kernels._SCHEMAS.replace({old!r}, {new!r})
bnorm.torch.enable()
nn = torch.nn
model = nn.Sequential(nn.BatchNorm1d(4), nn.InstanceNorm1d(4), nn.GroupNorm(2, 4), nn.RMSNorm(5))
model(torch.randn(3, 4, 5)).sum().backward()
"""
    status, log, _ = run_python(code, BNORM_VERBOSE="1")
    assert (status, log.count(",exec,")) == (0, 8 - left)
