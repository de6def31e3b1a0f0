"""convert(fuse=True) merges neighbours, and no other code can tell."""

import copy
import functools
import pickle

import bnorm.torch as bt
import pytest
import torch
from timm.layers import BatchNormAct2d
from torch import nn
from torch.nn import functional
from torch_steps import assert_same, pair, run_python, step


def sequence(kind=nn.Sequential):
    layers = nn.BatchNorm2d(4), nn.Dropout(), nn.ReLU(), nn.LayerNorm(5), nn.Tanh(), nn.ReLU()
    return kind(*layers, BatchNormAct2d(4)).double().eval()


@pytest.fixture
def x():
    return torch.randn(3, 4, 2, 5).double()


def relus_in(model, x):
    with torch.profiler.profile() as profile:
        model(x)
    return sum(event.name in ("aten::relu", "aten::relu_") for event in profile.events())


@pytest.mark.parametrize(("training", "left"), [(False, 1), (True, 2)])
def test_neighbours_in_a_sequential(training, left, x):
    theirs, ours = pair(sequence(), fuse=True)
    results = []
    for model in (pickle.loads(pickle.dumps(ours)), theirs):
        torch.manual_seed(1)
        results.append(step(model.train(training), x))
    assert_same(*results)
    assert (relus_in(theirs, x), relus_in(ours.train(training), x)) == (3, left)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert [type(m) for m in bt.revert(ours).modules()] == [type(m) for m in theirs.modules()]


@pytest.mark.parametrize("child", ["0", "1", "2", "6.drop", "6.act"])
def test_a_hook_added_later_sees_what_it_would_have(child, x):
    seen = []
    for model in pair(sequence(), fuse=True):
        model.get_submodule(child).register_forward_pre_hook(lambda _, x: seen.append(x[0].clone()))
        seen.append(step(model, x))
    assert_same(seen[:2], seen[2:])


def test_a_child_replaced_later_is_noticed(x):
    models = pair(sequence(), fuse=True)
    for model in models:
        model[2], model[6].act = nn.Tanh(), nn.Softsign()
    assert_same(*(step(model, x) for model in models))


@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
@pytest.mark.parametrize(
    ("owner", "name"),
    [
        *((kind, "forward") for kind in (nn.LayerNorm, nn.BatchNorm2d, BatchNormAct2d)),
        *((kind, "forward") for kind in (nn.ReLU, nn.Dropout, nn.Sequential)),
        *((functional, name) for name in ("layer_norm", "batch_norm", "relu")),
        (nn.Module, "__call__"),
    ],
    ids=lambda part: getattr(part, "__name__", part),
)
def test_a_patch_runs(owner, name, first, x, monkeypatch):
    theirs, ours = sequence(), sequence()
    if not first:
        bt.convert(ours, fuse=True)
    original = getattr(owner, name)
    patch = functools.wraps(original)(lambda *args, **kwargs: original(*args, **kwargs).sin())
    monkeypatch.setattr(owner, name, patch)
    if first:
        bt.convert(ours, fuse=True)
    assert_same(step(ours, x), step(theirs, x))
    if owner is nn.LayerNorm or name == "layer_norm":
        assert "replaced its forward" in bt.report(ours).left["3"]


def test_a_patch_from_before_the_import_runs():
    code = """
import torch
torch.nn.LayerNorm.forward = lambda self, x: x + 1
import bnorm.torch
print(bnorm.torch.LayerNorm(1)(torch.ones(1)).item())
"""
    assert run_python(code) == (0, "2.0\n", "")


def test_a_class_may_get_a_new_forward(x):
    class Block(nn.Sequential):
        pass

    theirs, ours = pair(sequence(Block), fuse=True)
    assert bt.report(ours).fused == {"": "Block"}
    Block.forward = lambda self, x: self[0](x) * 2
    assert_same(ours(x), theirs(x))
    assert_same(bt.convert(copy.deepcopy(theirs), fuse=True)(x), theirs(x))


def test_no_registry_of_classes_notices():
    seen = []

    class Registered(nn.Sequential):
        def __init_subclass__(cls):
            seen.append(cls)

    class Registry(type):
        def __init__(cls, *arguments):
            seen.append(cls)

    class WithMetaclass(nn.Sequential, metaclass=Registry):
        pass

    assert bt.report(bt.convert(sequence(Registered), fuse=True)).fused
    bt.convert(sequence(WithMetaclass), fuse=True)
    assert seen == [WithMetaclass]


def test_a_wrapped_forward_outlives_revert(x):
    theirs, ours = pair(sequence(), fuse=True)
    for module in ours.modules():
        module.forward = functools.partial(module.forward)
    assert_same(ours(x), theirs(x))
    assert_same(bt.revert(ours)(x), theirs(x))


def test_the_import_changes_nothing_of_pytorchs():
    code = """
import sys, torch
def members():
    packages = "torch.nn", "torch.autograd"
    spaces = [m for name, m in sys.modules.items() if name.startswith(packages)]
    spaces += [c for m in spaces for c in vars(m).values() if isinstance(c, type)]
    return {(s, name): value for s in [torch, *spaces] for name, value in vars(s).items()}
before = members()
import bnorm.torch
after = members()
print([key for key in before if after[key] is not before[key]], "torch._dynamo" in sys.modules)
"""
    assert run_python(code) == (0, "[] False\n", "")
