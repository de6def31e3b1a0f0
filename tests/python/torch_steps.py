"""What the tests of bnorm.torch share."""

import contextlib
import copy
import os
import subprocess
import sys

import bnorm.torch as bt
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

HAS_ENABLE = torch.__version__ >= "2.10"
HAS_SAVE_MEMORY = torch.__version__ >= "2.8"
needs_enable = pytest.mark.skipif(not HAS_ENABLE, reason="enable() needs PyTorch 2.10")
WAYS = ["convert", "fuse", pytest.param("enable", marks=needs_enable)]

RAMP = [1.0, 2.0, 3.0, 4.0]
RAMP_GRADIENT = [0.2683303, -0.3577684, -0.0894434, 0.1788815]  # For the gradient [1, 0, 0, 0].


def pair(layer, fuse=False):
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.5)
    return layer, bt.convert(copy.deepcopy(layer), fuse=fuse)


@contextlib.contextmanager
def on_bnorm(way, model):
    """Gives a copy of the model that runs on bnorm in one of the `WAYS`."""
    model = copy.deepcopy(model)
    with bt.enable() if way == "enable" else contextlib.nullcontext():
        yield model if way == "enable" else bt.convert(model, fuse=way == "fuse")


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    return done.returncode, done.stdout, done.stderr


def compiled(model, **options):
    torch.compiler.reset()
    return torch.compile(model, backend="bnorm", **{"fullgraph": True} | options)


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
        self.names.append(operator.name())
        return operator(*args, **kwargs or {})


def wave(like):
    return torch.arange(like.numel()).sin().reshape(like.shape).to(like.dtype)


def strides(t):
    return [stride for stride, size in zip(t.stride(), t.shape, strict=True) if size > 1]


def step(layer, *inputs):
    """Returns all that a training step produces."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    layer.zero_grad()
    y = layer(*inputs)
    y.backward(wave(y))
    gradients = [t.grad for t in (*inputs, *layer.parameters())]
    return y, gradients, [t.clone() for t in layer.buffers()], strides(y)


def assert_same(actual, expected, tolerance=1e-10):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def small_model():
    """It has each kind of layer, and takes images of 3 x 8 x 8."""
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.GroupNorm(2, 8),
        nn.SiLU(),
        nn.InstanceNorm2d(8, affine=True),
        nn.LeakyReLU(0.25),
        nn.LayerNorm(6),
        nn.RMSNorm(6, 1e-6),
    )
    return pair(model.double())[0]


def images(batch=4):
    return torch.randn(batch, 3, 8, 8, dtype=torch.float64)
