"""A layer's node, what it saves and its bits depend on its arguments alone."""

import contextlib
import copy
import functools
import inspect

import bnorm.torch as bt
import pytest
import torch
from timm.layers import BatchNormAct2d
from torch import nn
from torch.utils.checkpoint import (
    CheckpointPolicy,
    checkpoint,
    create_selective_checkpoint_contexts,
)
from torch.utils.flop_counter import FlopCounterMode
from torch_steps import (
    RAMP,
    RAMP_GRADIENT,
    WAYS,
    Operators,
    assert_same,
    images,
    needs_enable,
    on_bnorm,
    pair,
    small_model,
    step,
    wave,
)


@contextlib.contextmanager
def hooked(model):
    with contextlib.ExitStack() as handles:
        for module in model.modules():
            handles.enter_context(module.register_forward_hook(lambda *_: None))
        yield


SURROUNDINGS = {
    "nothing": lambda _: contextlib.nullcontext(),
    "dispatch mode": lambda _: Operators(),
    "function mode": lambda _: torch.device("cpu"),
    "forward mode": lambda _: torch.autograd.forward_ad.dual_level(),
    "enable": lambda _: bt.enable(),
    "hooks": hooked,
    "flop counter": lambda _: FlopCounterMode(display=False),
}
NAMES = [
    pytest.param(name, marks=needs_enable if name == "enable" else ()) for name in SURROUNDINGS
]


def every_layer():
    layers = BatchNormAct2d(8, act_layer=nn.SiLU), bt.BatchNormAddReLU(8), nn.Conv2d(8, 2, 1)
    return small_model().extend(layers).double()


@pytest.mark.parametrize("fuse", [False, True])
@pytest.mark.parametrize("run", ["first", "second"])
@pytest.mark.parametrize("name", NAMES)
def test_a_checkpoint_whose_runs_meet_other_surroundings(name, run, fuse):
    x, results = images().requires_grad_(), []
    theirs, ours = pair(every_layer(), fuse)
    for model, around in ((ours, SURROUNDINGS[name]), (theirs, SURROUNDINGS["nothing"])):
        with around(model) if run == "first" else contextlib.nullcontext():
            y = checkpoint(model, x * 1, use_reentrant=False)
        with around(model) if run == "second" else contextlib.nullcontext():
            y.backward(wave(y))
        results.append((y, [p.grad for p in model.parameters()], list(model.buffers())))
    assert_same(*results, 1e-8)


def test_a_selective_checkpoint_that_saves_everything():
    contexts = functools.partial(
        create_selective_checkpoint_contexts, lambda *_, **__: CheckpointPolicy.PREFER_SAVE
    )
    x, results = torch.randn(3, 4, 5).double().requires_grad_(), []
    layers = nn.GroupNorm(2, 4), nn.SiLU(), nn.Linear(5, 5), nn.SiLU(), nn.Linear(5, 5)
    # A PyTorch that has this option demands it under hooks.
    option = "respect_saved_tensors_hooks"
    options = {option: True} if option in inspect.signature(checkpoint).parameters else {}
    for model in pair(nn.Sequential(*layers).double(), fuse=True):
        with hooked(model):
            y = checkpoint(model, x, use_reentrant=False, context_fn=contexts, **options)
        results.append(torch.autograd.grad(y, [x, *model.parameters()], wave(y)))
    assert_same(*results)


def test_a_checkpoint_whose_second_run_is_under_vmap():
    x, results = images().requires_grad_(), []
    for model in pair(small_model()[:7].eval(), fuse=True):
        y = checkpoint(model, x, use_reentrant=False, preserve_rng_state=False)
        gradient = functools.partial(torch.autograd.grad, y, x)
        results.append(torch.func.vmap(gradient)(torch.stack((wave(y), y.detach()))))
    assert_same(*results)


def test_a_checkpoint_of_the_ramp_under_a_mode():
    x = torch.tensor(RAMP)[:, None].requires_grad_()
    y = checkpoint(bt.BatchNorm1d(1), x, use_reentrant=False)
    with FlopCounterMode(display=False):
        y[0].backward()
    assert_same(x.grad[:, 0], torch.tensor(RAMP_GRADIENT), 1e-6)


@pytest.mark.parametrize("kind", [bt.BatchNorm1d, bt.BatchNormAddReLU])
def test_a_checkpoint_that_stops_early_counts_its_step(kind):
    layer = kind(1, momentum=None)
    for factor in (1, 10):
        x = factor * torch.tensor(RAMP)[:, None].requires_grad_()
        checkpoint(layer, x, use_reentrant=False).sum().backward()
    assert (layer.running_mean.item(), layer.num_batches_tracked.item()) == (13.75, 4)


@pytest.mark.parametrize("name", NAMES[1:5])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_same_bits_in_any_surroundings(name, dtype):
    model = bt.convert(every_layer().to(dtype), fuse=True)
    if torch.__version__ < "2.9":
        del model[8]  # PyTorch has its own rules for RMS there.
    x = images().to(dtype)
    expected = step(copy.deepcopy(model), x)
    with torch.no_grad():
        assert torch.equal(copy.deepcopy(model)(x), expected[0])
    with SURROUNDINGS[name](model):
        assert_same(step(model, x), expected, 0)


def test_a_mode_sees_both_passes():
    with Operators() as mode:
        bt.LayerNorm(3)(torch.randn(2, 3)).sum().backward()
    ours = [name for name in mode.names if "norm" in name]
    assert ours == ["bnorm::normalize", "bnorm::normalize_backward"]


@needs_enable
def test_no_size_decides_the_bits():
    model = bt.convert(nn.Sequential(nn.GroupNorm(32, 128), nn.SiLU()).bfloat16(), fuse=True)
    x = torch.randn(2, 128, 64, 64).bfloat16()
    with bt.enable():
        assert torch.equal(model(x[:1]), model(x)[:1])


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_closed_gate_stops_an_infinite_gradient(create_graph):
    x = torch.tensor(RAMP)[:, None].requires_grad_()
    layer = bt.BatchNormAddReLU(1)
    for y in (layer(x, torch.zeros(4, 1)), layer(x), bt.layer_norm(x.T, [4], activation="relu6")):
        (gradient,) = torch.autograd.grad(y.sqrt().sum(), x, create_graph=create_graph)
        assert_same(gradient[:, 0], torch.tensor([0.010343, -0.172358, 0.313679, -0.151664]), 2e-6)


@pytest.mark.parametrize(
    ("way", "create_graph"),
    [("convert", False), ("convert", True), pytest.param("enable", False, marks=needs_enable)],
)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.BatchNorm1d(1), (4, 1)),
        (nn.LayerNorm(4), (1, 4)),
        (nn.LayerNorm(4, elementwise_affine=False), (4,)),
        (nn.GroupNorm(1, 2), (1, 2, 2)),
        (nn.InstanceNorm1d(1), (1, 1, 4)),
    ],
    ids=str,
)
def test_a_mean_that_16_bits_cannot_hold(layer, shape, dtype, way, create_graph):
    x = torch.tensor([100, 100.5, 100.5, 102]) + 700 * (dtype == torch.float16)
    x = (
        (x + 0.5 * (dtype == torch.float16) * torch.eye(4)[0])
        .to(dtype)
        .view(shape)
        .requires_grad_()
    )
    with on_bnorm(way, copy.deepcopy(layer).to(dtype)) as ours:
        (gradient,) = torch.autograd.grad(ours(x).sum(), x, create_graph=create_graph)
    assert gradient.abs().max() < 1e-4


@pytest.mark.parametrize("way", WAYS[:2])
@pytest.mark.parametrize("layer", [nn.GroupNorm(2, 4), nn.InstanceNorm1d(4)], ids=str)
def test_an_input_that_pytorch_copies_may_change(layer, way):
    def run(model, add):
        stream = x * 1
        stream = add(stream, model(stream.transpose(1, 2)).transpose(1, 2))
        return torch.autograd.grad(stream.sin().sum(), x)

    x = torch.randn(3, 6, 4).requires_grad_()
    with on_bnorm(way, layer) as ours:
        # PyTorch 2.16 no longer copies for its own group normalization.
        assert_same(run(ours, torch.Tensor.add_), run(layer, torch.add), 1e-5)


@pytest.mark.parametrize("allows_mutation", [False, True])
def test_a_bias_that_pytorch_does_not_save_may_change(allows_mutation):
    results, x = [], images()
    for model in pair(small_model(), fuse=True):
        context = torch.autograd.graph.allow_mutation_on_saved_tensors
        with context() if allows_mutation else contextlib.nullcontext():
            y = model(x)
            with torch.no_grad():
                for layer in model[1:6:2]:
                    layer.bias.add_(1)
            results.append(torch.autograd.grad(y, list(model.parameters()), wave(y)))
    assert_same(*results, 1e-8)


@pytest.mark.parametrize("transform", [lambda f: lambda x: f(x[0])[None], torch.vmap])
@pytest.mark.parametrize("bias_type", [torch.float64, torch.bfloat16])
def test_any_mix_of_types_gives_that_of_the_input(transform, bias_type):
    x, weight, bias = torch.randn(1, 3, 4, 4), torch.rand(4).double(), torch.ones(4).to(bias_type)
    for function in (
        lambda x, *parameters: bt.batch_norm(x, None, None, *parameters, True),
        lambda x, *parameters: bt.instance_norm(x, None, None, *parameters),
        lambda x, *parameters: bt.group_norm(x, 2, *parameters),
        lambda x, *parameters: bt.layer_norm(x, [4], *parameters),
    ):
        y = transform(lambda x, f=function: f(x, weight, bias))(x)
        assert_same(y[0], function(x[0], weight.float(), bias.float()), 1e-5)
