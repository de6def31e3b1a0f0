"""torch.compile(backend="bnorm") merges what it can, and never changes a result."""

import copy
import os
import random

import bnorm.torch as bt
import pytest
import torch
import torchvision
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch_steps import assert_same, compiled, pair, run_python, step, wave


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


@fusing(1)
class Aliased(Parts):
    def forward(self, x):
        y = self.a(x)
        alias = y
        y = self.relu(y)
        return y + alias


@fusing(1)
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


@fusing(2)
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


@fusing(3)
class CallsItsBase(AddedOnTheRight):
    def forward(self, x):
        return self.relu(self.b(super().forward(x)))


@fusing(2)
class ConvolutionInBetween(Parts):
    def forward(self, x):
        return self.relu(self.a(x) + self.side[0](x))


@fusing(0)
class AddsIntoAnAlias(Parts):
    def forward(self, x):
        total = x.sin()
        view = total[0]
        total += self.a(x)
        return total * view


@fusing(0)
class ResidualChangesMeanwhile(Parts):
    def forward(self, x):
        other = x * 2
        y = self.a(x)
        other[0] *= 3
        return y + other


@fusing(0)
class ReadsTheStatistics(Parts):
    def forward(self, x):
        mean = self.a.running_mean.view(4, 1, 1)
        return self.a(x) + (x + mean)


@fusing(0)
class ActivatedWithoutGradient(Parts):
    def forward(self, x):
        y = self.a(x)
        with torch.no_grad():
            z = functional.silu(y)
        return z * self.b(x) * self.side(x)


@fusing(2)
class ResidualStream(Parts):
    def forward(self, x):
        for _ in range(2):
            x = x + x.cos()
            x = x + self.rows(x).sin()
        return x


@fusing(2)
class ReadInTheNextRound(Parts):
    def forward(self, x, carried=None):
        for _ in range(2):
            if carried is not None:
                x = x * self.relu(carried)
            carried = self.a(x)
        return x * carried.relu_()


@fusing(1)
class SmoothAfterAnAdd(Parts):
    def forward(self, x):
        return functional.silu(self.a(x) + x)


def steps(models, x, modes=(True, False)):
    for training in modes:
        results = []
        for model in models:
            torch.manual_seed(1)
            results.append(step(model.train(training), x))
        yield results


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block(name):
    kind, count = BLOCKS[name]
    theirs, x = pair(kind().double())[0], torch.randn(3, 4, 2, 5).double()
    for results in steps((compiled(copy.deepcopy(theirs)), theirs), x):
        assert_same(*results)
    assert sum(len(found.fused) for found in bt.explain(theirs.train(), x)) == count


class Drawn(nn.Module):
    """A seeded program on a few variables, which may be each other's aliases."""

    def __init__(self, seed):
        super().__init__()
        dice = random.Random(seed)
        self.norms = nn.ModuleList(
            [
                *(nn.BatchNorm2d(4) for _ in range(4)),
                nn.GroupNorm(2, 4),
                nn.InstanceNorm2d(4, affine=True),
                *(nn.LayerNorm(5), nn.RMSNorm(5, 1e-3)),
            ]
        )
        kinds = nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.SiLU, nn.ELU, nn.Hardswish
        self.activations = nn.ModuleList(kind(inplace=dice.random() < 0.4) for kind in kinds)
        self.conv = nn.Conv2d(4, 4, 1)
        # Phrases that could be fused, with other lines thrown in.
        phrases = "norm activate", "norm add activate", "norm add_ activate", "add norm", "conv"
        verbs = " ".join(dice.choices(phrases, k=dice.randint(2, 4))).split()
        for verb in dice.choices(["add_", "alias", "view", "conv", "scale_"], k=dice.randint(0, 3)):
            verbs.insert(dice.randrange(len(verbs)), verb)
        self.lines, last = [], 0
        for verb in verbs:
            source = last if dice.random() < 0.85 else dice.randrange(3)
            last = source if dice.random() < 0.75 else dice.randrange(3)
            condition = dice.choice([None] * 20 + ["first round", "data", "no gradient"])
            self.lines.append(
                (verb, last, source, dice.randrange(3), dice.randrange(24), condition)
            )
        self.rounds, self.returned = dice.randint(1, 2), dice.sample(range(3), dice.randint(1, 3))

    def run(self, verb, x, other, choice):
        if verb == "norm":
            return self.norms[choice % 8](x)
        if verb == "activate":
            return self.activations[choice % 6](x)
        if verb == "add":
            return x + other if choice % 2 else other + x
        if verb == "add_":
            x += other
        elif verb == "scale_":
            x[0].mul_(0.5)
        elif verb == "conv":
            return self.conv(x)
        return x.view_as(x) if verb == "view" else x

    def forward(self, x):
        values = [x * 2, x + 1, self.conv(x)]
        for turn in range(self.rounds):
            for verb, target, source, other, choice, condition in self.lines:
                if condition == "first round" and turn:
                    continue
                if condition == "data" and self.is_positive(values[other]):
                    continue
                with torch.set_grad_enabled(condition != "no gradient" or verb == "view"):
                    values[target] = self.run(verb, values[source], values[other], choice)
        return torch.stack([x, *(values[i] for i in self.returned)]).sin()

    def is_positive(self, value):
        return self.training if self.rounds == 1 else bool(value[0, 0, 0, 0] > 0)


def test_random_modules():
    """BNORM_TEST_MODULES asks for more of them."""
    fused = trained = 0
    count = int(os.environ.get("BNORM_TEST_MODULES", "60"))
    for seed in range(count):
        theirs, x = pair(Drawn(seed).double())[0], torch.randn(3, 4, 2, 5).double()
        ours = compiled(copy.deepcopy(theirs), fullgraph=False)
        try:
            expected = step(copy.deepcopy(theirs), x)
        except RuntimeError:  # It changes what a backward pass needs.
            theirs.requires_grad_(False)
            ours.requires_grad_(False)
            assert_same((ours(x), list(ours.buffers())), (theirs(x), list(theirs.buffers())))
        else:
            assert_same(step(ours, x), expected, 1e-8)
            trained += 1
        if seed < 20:
            fused += sum(len(found.fused) for found in bt.explain(theirs, x))
    assert fused >= 10
    assert trained >= count / 3


def test_it_says_what_it_left_and_why():
    class Model(Parts):
        def forward(self, x):
            y = self.relu(self.side(x) + x.mean(0))
            z = functional.group_norm(y, 2)
            total = z + functional.silu(z)
            return self.rows(total), total, self.a(x).relu()

    found = [str(finding) for finding in bt.explain(Model(), torch.randn(3, 4, 2, 5))]
    assert (
        found[0]
        == "side.1: batch_norm; left an add, because its terms differ in type, shape or layout."
    )
    assert found[1].startswith("test_torch_backend.py:")
    assert found[1].endswith("group_norm; left silu, because other code needs the value before it.")
    assert found[2:] == [
        "rows: layer_norm; left an add, because other code needs the sum.",
        "a: batch_norm + relu.",
    ]


def test_a_resnet_is_fused_whole(executions):
    theirs, x = torchvision.models.resnet18().double(), torch.randn(2, 3, 64, 64).double()
    ours = compiled(bt.convert(copy.deepcopy(theirs), fuse=True))
    assert_same(step(ours, x), step(theirs, x), 1e-7)
    assert len(executions()) == 40
    fused = [name for found in bt.explain(theirs, x) for name in found.fused]
    assert (fused.count("add"), fused.count("relu")) == (8, 17)


def test_dynamic_shapes_and_settings():
    theirs = nn.Sequential(Residual(), nn.GroupNorm(2, 4), nn.LeakyReLU(), AddedBefore()).double()
    model = copy.deepcopy(theirs)
    ours = compiled(model, dynamic=True)
    for batch, slope in ((3, 0.25), (7, 0.25), (7, 0.5)):
        theirs[2].negative_slope = model[2].negative_slope = slope
        x = torch.randn(batch, 4, 2, 5).double()
        assert_same(step(ours, x), step(theirs, x))
        with torch.profiler.profile() as profile:  # It would also see the tracing of a first call.
            actual = step(ours, x)
        assert not [event for event in profile.events() if "relu" in event.name]
        assert_same(actual, step(theirs, x))


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_recomputes_with_its_random_state(reentrant, executions):
    class Model(Parts):
        def part(self, x):
            return self.drop(self.relu(self.a(x))).sin()

        def forward(self, x):
            return checkpoint(self.part, x, use_reentrant=reentrant)

    theirs, x = Model().double(), torch.randn(3, 4, 2, 5).double()
    for results in steps((compiled(copy.deepcopy(theirs)), theirs), x, [True]):
        assert_same(*results)
    assert len(executions()) == 3


def test_a_second_derivative():
    results = []
    theirs, x = pair(Residual().double())[0], torch.randn(3, 4, 2, 5).double().requires_grad_()
    for model in (compiled(copy.deepcopy(theirs)), theirs):
        (gradient,) = torch.autograd.grad(model(x).sin(), x, wave(x), create_graph=True)
        results.append(torch.autograd.grad(gradient.square().sum(), x))
    assert_same(*results)


def test_it_needs_no_import_and_no_compiler():
    code = """
import sys, torch
model = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.ReLU())
y = torch.compile(model, backend="bnorm")(torch.randn(4, 3))
print(y.grad_fn.name())
"""
    assert run_python(code, PATH="", CXX="none")[:2] == (0, "bnorm_normalizeBackward\n")


def test_it_names_a_graph_break_and_takes_a_mode():
    class Branch(nn.Module):
        def forward(self, x):
            return x if x.sum() > 0 else -x

    model, x = nn.Sequential(Branch(), nn.LayerNorm(3), nn.ReLU()), torch.randn(2, 3)
    assert "graph break" in [finding.function for finding in bt.explain(model, x)]
    assert_same(compiled(model[1:], mode="reduce-overhead")(x), model[1:](x), 1e-5)
