"""convert(fuse=True) merges what it can, and never changes a result."""

import copy
import pickle

import bnorm.torch as bt
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch_steps import assert_same, pair, step


class Parts(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.rows = nn.BatchNorm2d(4), nn.BatchNorm2d(4), nn.LayerNorm(5)
        self.relu, self.skip, self.drop = nn.ReLU(inplace=True), nn.Identity(), nn.Dropout(0.5)
        self.side = nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4))
        self.absent = None


# By name, a class, and how many activations and adds are fused in it.
BLOCKS = {}


def fusing(count):
    def register(kind):
        BLOCKS[kind.__name__] = kind, count
        return kind

    return register


@fusing(2)
class Residual(Parts):
    def forward(self, x):
        identity = x
        out = self.a(x.sin())
        if self.side is not None:
            identity = self.side(x)
        if self.absent is not None:
            out = self.absent(out)
        out += identity
        out = self.skip(out)
        return self.relu(out)


@fusing(3)
class OneExpression(Parts):
    def forward(self, x):
        return functional.relu(self.b(functional.leaky_relu(self.a(x), 0.25).cos()) + self.side(x))


@fusing(2)
class AddedOnTheRight(Parts):
    def forward(self, x):
        return torch.relu(x + self.a(x))


@fusing(1)
class AddedBefore(Parts):
    def forward(self, x):
        return self.rows(x.sin() + x)


@fusing(2)
class InALoopAndAHelper(Parts):
    def helper(self, x, scale=2):
        y = self.a(x)
        z = functional.silu(y)
        return z * scale

    def forward(self, x):
        for _ in range(2):
            x = self.helper(x)
        return x


@fusing(0)
class UsedTwice(Parts):
    def forward(self, x):
        y = self.a(x)
        z = functional.relu(y)
        return self.relu(self.b(y + 1).clone()) + y + z


@fusing(0)
class Aliased(Parts):
    def forward(self, x):
        y = self.a(x)
        alias = y
        y = self.relu(y)
        return y + alias


@fusing(0)
class InputChangesMeanwhile(Parts):
    def forward(self, x):
        x = x.detach().clone()
        with torch.no_grad():
            y = self.a(x)
            x = self.relu(x)
            y = functional.relu(y)
        return (x + y) * self.a.weight[0]


@fusing(1)
class SharedLayer(Parts):
    def forward(self, x):
        y = self.a(x)
        z = self.a(y.new_ones(()) * x * 3)
        w = self.a(x)
        w = self.relu(w)
        return y + z + w


@fusing(1)
class SharedLayerRunsInOrder(Parts):
    def forward(self, x):
        other = x * 3
        y = self.a(x)
        z = self.a(other)
        z = self.relu(z)
        y = self.relu(y)
        return y * z


@fusing(1)
class ResultUnused(Parts):
    def forward(self, x):
        y = self.a(x)
        if self.absent:
            return self.relu(y)
        return self.relu(self.b(x))


@fusing(0)
class Captured(Parts):
    def forward(self, x):
        def peek():
            return y * 2

        y = self.a(x)
        z = peek()
        y = functional.relu(y)
        return y + z


@fusing(1)
class BoundInOneBranch(Parts):
    def forward(self, x):
        if self.absent:
            y = self.a(x)
            x = self.skip(x) + y
        return self.relu(self.b(x))


@fusing(0)
class Broadcast(Parts):
    def forward(self, x):
        mean = x.mean(0)
        return self.relu(self.a(x) + mean)


@fusing(0)
class Dropped(Parts):
    def forward(self, x):
        return functional.silu(self.drop(self.a(x)))


@fusing(1)
class CallsItsBase(AddedOnTheRight):
    def forward(self, x):
        return self.relu(self.b(super().forward(x)))


def fusions_in(model, x):
    """How many activations and adds PyTorch runs itself."""
    with torch.profiler.profile() as profile:
        model(x)
    names = {
        f"aten::{name}{end}" for name in ("relu", "leaky_relu", "silu", "add") for end in ("", "_")
    }
    return sum(event.name in names and event.cpu_parent is None for event in profile.events())


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block(name):
    kind, count = BLOCKS[name]
    theirs, ours = pair(kind().double(), fuse=True)
    x = torch.randn(3, 4, 2, 5).double()
    for training in (True, False):
        results = []
        for model in (pickle.loads(pickle.dumps(ours)), copy.deepcopy(theirs)):
            torch.manual_seed(1)
            results.append(step(model.train(training), x))
        assert_same(*results)
    assert fusions_in(theirs, x) - fusions_in(ours, x) == count
    assert [type(m) for m in bt.revert(ours).modules()] == [type(m) for m in theirs.modules()]


@pytest.mark.parametrize("child", ["a", "skip", "relu"])
def test_a_hook_added_later_sees_what_it_would_have(child):
    seen, x = [], torch.randn(3, 4, 2, 5).double()
    for model in pair(Residual().double(), fuse=True):
        model.get_submodule(child).register_forward_pre_hook(lambda _, x: seen.append(x[0].clone()))
        seen.append(model(x))
    assert_same(seen[:2], seen[2:])


def test_a_child_replaced_later_is_noticed():
    models, x = pair(Residual().double(), fuse=True), torch.randn(3, 4, 2, 5).double()
    for model in models:
        model.relu, model.absent = nn.Tanh(), nn.Softsign()
    assert_same(*(step(model, x) for model in models))


def test_neighbours_in_a_sequential():
    layers = nn.BatchNorm2d(4), nn.Dropout(), nn.ReLU(), nn.GroupNorm(2, 4), nn.Tanh(), nn.ReLU()
    theirs, ours = pair(nn.Sequential(*layers).double().eval(), fuse=True)
    x = torch.randn(3, 4, 2, 5).double()
    assert_same(step(ours, x), step(theirs, x))
    assert (fusions_in(theirs, x), fusions_in(ours, x)) == (2, 1)
    assert list(ours.state_dict()) == list(theirs.state_dict())


def test_a_class_without_source_is_left():
    scope = {"Parts": Parts}
    exec("class Made(Parts):\n def forward(self, x): return self.relu(self.a(x))", scope)
    assert not bt.report(bt.convert(scope["Made"](), fuse=True)).fused
