"""What users stored with an earlier release still loads and runs.

The files in `stored` were written with PyTorch 2.10, and cannot be made again from this source.
`fused.pt` is from a8ffbac, and has its fused blocks and the layers of other libraries. The others
are from 2d2e753. They have a model with each layer of that release, pickled and exported, and a
traced backward pass. Each comes with the results that its release gave.
"""

from pathlib import Path

import bnorm.torch as bt
import pytest
import torch
from torch_steps import assert_same

STORED = Path(__file__).with_name("stored")
MODES = ["training", "inference"]


@pytest.fixture
def stored():
    return torch.load(STORED / "pickled.pt", weights_only=False)


def results(model, x):
    y = model(x.requires_grad_())
    return y, torch.autograd.grad(y.sin().sum(), x), dict(model.named_buffers())


@pytest.mark.parametrize("mode", MODES)
def test_a_pickled_model(mode, stored, executions):
    assert_same(results(stored["model"].train(mode == "training"), stored["x"]), stored[mode])
    assert len(executions()) == 12


@pytest.mark.parametrize("mode", MODES)
def test_pickled_blocks_and_foreign_layers(mode):
    stored = torch.load(STORED / "fused.pt", weights_only=False)
    found = bt.report(stored["model"])
    assert (len(found.taken), found.left, list(found.fused)) == (16, {}, ["", "0"])
    model = stored["model"].train(mode == "training")
    assert_same(results(model, stored["x"]), stored[mode], 1e-4)


@pytest.mark.skipif(torch.__version__ < "2.10", reason="it cannot load a later version's export")
@pytest.mark.parametrize("mode", MODES)
def test_an_exported_program(mode, stored):
    model = torch.export.load(STORED / f"{mode}.pt2").module()
    assert_same(results(model, stored["x"]), stored[mode])


def test_a_traced_backward_pass(stored):
    assert "bnorm.backward" in stored["gradient graph"].code
    assert_same(stored["gradient graph"](stored["x"]), stored["gradient"])
