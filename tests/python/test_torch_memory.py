"""save_memory() keeps fewer tensors, and changes no bit."""

import contextlib
import copy
import gc
import weakref

import bnorm.torch as bt
import pytest
import timm
import torch
from torch import nn
from torch.autograd.graph import save_on_cpu, saved_tensors_hooks
from torch.utils.checkpoint import checkpoint
from torch_steps import HAS_SAVE_MEMORY, assert_same, compiled, images, small_model, wave

pytestmark = pytest.mark.skipif(not HAS_SAVE_MEMORY, reason="save_memory() needs PyTorch 2.8")


def network():
    layers = small_model()
    for place in (9, 7, 5, 3):
        layers.insert(place, nn.Linear(6, 6) if place == 9 else nn.Conv2d(8, 8, 1))
    return layers.float()


def train(model, forward, x):
    model = copy.deepcopy(model)
    torch.manual_seed(1)
    y = forward(model, x)
    for _ in range(2):
        y.backward(wave(y), retain_graph=True)
    return y, [p.grad for p in model.parameters()], list(model.buffers())


def within(*contexts):
    def forward(model, x):
        with contextlib.ExitStack() as stack:
            for context in contexts:
                stack.enter_context(context())
            return model(x)

    return forward


def one_shot_hooks():
    return saved_tensors_hooks(lambda t: [t.detach().clone()] * 2, list.pop)


def autocast():
    return torch.autocast("cpu", torch.bfloat16)


def in_halves(reentrant, inner, outer):
    def forward(model, x):
        with outer():
            y = checkpoint(within(inner), model[3:7], model[:3](x), use_reentrant=reentrant)
            return model[7:](y)

    return forward


# Each takes the context to try.
USES = {
    "alone": within,
    "twice": lambda saving: within(saving, saving),
    "autocast": lambda saving: within(autocast, saving),
    "within hooks": lambda saving: within(one_shot_hooks, saving),
    "around hooks": lambda saving: within(saving, save_on_cpu),
    "backend": lambda saving: lambda model, x: within(saving)(compiled(model), x),
    "around a checkpoint": lambda saving: in_halves(False, contextlib.nullcontext, saving),
    "within a checkpoint": lambda saving: in_halves(False, saving, contextlib.nullcontext),
}


@pytest.mark.filterwarnings("ignore:Mismatch dtype")
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("use", USES)
def test_gradients_keep_their_bits(use, training, executions):
    model, x = bt.convert(network(), fuse=True).train(training), images().float() + 100
    expected = train(model, USES[use](contextlib.nullcontext), x)
    usual = len(executions())
    assert_same(train(model, USES[use](bt.save_memory), x), expected, 0)
    assert (len(executions()) > usual) == (use not in ("around hooks", "within a checkpoint"))


def test_a_reentrant_checkpoint_and_a_second_derivative():
    def results(saving):
        model = copy.deepcopy(start)
        in_halves(True, saving, saving)(model, x).sin().sum().backward()
        (gradient,) = torch.autograd.grad(
            within(saving)(model, x).sin().sum(), x, create_graph=True
        )
        gradient.square().sum().backward()
        return [p.grad for p in model.parameters()], list(model.buffers())

    start, x = bt.convert(network(), fuse=True), images().float().requires_grad_()
    assert_same(results(bt.save_memory), results(contextlib.nullcontext), 0)


@pytest.mark.parametrize("saving", [contextlib.nullcontext, bt.save_memory])
def test_the_inputs_of_convolutions_are_freed(saving):
    model, inputs = bt.convert(timm.create_model("efficientnet_b0"), fuse=True), []
    for block in model.blocks[1:3].modules():
        if hasattr(block, "conv_dw"):
            block.conv_dw.register_forward_pre_hook(
                lambda _, x: inputs.append(weakref.ref(x[0].untyped_storage()))
            )
    with saving():
        y = model(torch.randn(2, 3, 64, 64))
    assert [kept() is None for kept in inputs] == [saving is bt.save_memory] * 4
    assert y.requires_grad


@pytest.mark.parametrize("runs_backward", [False, True])
def test_nothing_outlives_its_use(runs_backward):
    model, x = bt.convert(network(), fuse=True)[1:], torch.randn(4, 8, 6, 6)
    kept = weakref.ref(x.untyped_storage())
    gc.disable()
    try:
        with bt.save_memory():
            loss = model(x).exp().sum()
        del x
        if runs_backward:
            loss.backward()
        else:
            del loss
        assert kept() is None
    finally:
        gc.enable()


def without_gradient(y):
    with torch.no_grad():
        y.mul_(2)


CHANGES = {
    "in the graph": lambda y: y.mul_(2),
    "through a view": lambda y: y[1:].mul_(2),
    "without gradient": without_gradient,
    "detached": lambda y: y.detach().mul_(2),
    "through data": lambda y: y.data.mul_(2),
    "new data": lambda y: setattr(y, "data", y.data.sign()),
    "transposed data": lambda y: setattr(y, "data", y.data.T),
    "through NumPy": lambda y: y.detach().numpy().fill(2),
    "and cloned": lambda y: (without_gradient(y), y._lazy_clone()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_result_that_was_changed_is_kept(change):
    def forward(model, x):
        y = model[0](x)
        CHANGES[change](y)
        return model[1](y)

    def saving(model, x):
        with bt.save_memory():
            return forward(model, x)

    model, x = nn.Sequential(bt.LayerNorm(4), nn.Linear(4, 4)), torch.randn(4, 4)
    assert_same(train(model, saving, x), train(model, forward, x), 0)


@pytest.mark.parametrize("outer", [contextlib.nullcontext, save_on_cpu])
@pytest.mark.parametrize("changed", ["x", "weight"])
def test_a_source_that_was_changed_raises(changed, outer):
    norm, linear, x = bt.LayerNorm(4), nn.Linear(4, 4), torch.randn(3, 4)
    with outer(), bt.save_memory():
        loss = linear(norm(x)).sum()
    without_gradient(x if changed == "x" else norm.weight)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        torch.autograd.grad(loss, linear.weight)


def test_other_tensors_are_still_checked():
    with bt.save_memory():
        y = torch.randn(3, requires_grad=True).exp()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.mul_(2).sum().backward()


def test_running_statistics_move_before_the_backward_pass():
    norm, linear, x = bt.BatchNorm1d(4).eval(), nn.Linear(4, 1), torch.randn(3, 4)
    with bt.save_memory():
        y = norm(x)
        loss = linear(y).sum()
    norm.train()(x + 5)
    assert_same(torch.autograd.grad(loss, linear.weight)[0][0], y.sum(0), 1e-6)


def test_hooks_give_x_back_in_another_layout():
    def relaying():
        return saved_tensors_hooks(lambda t: t.detach().contiguous(), lambda t: t)

    model = bt.convert(small_model()[:3].append(nn.Conv2d(8, 2, 1).double()), fuse=True)
    x = images().contiguous(memory_format=torch.channels_last)
    assert_same(train(model, within(relaying, bt.save_memory), x), train(model, within(), x))


def test_parameters_move_without_a_new_version():
    norm, linear, x = bt.LayerNorm(4), nn.Linear(4, 1), torch.randn(3, 4)
    with bt.save_memory():
        y = norm(x)
        loss = linear(y).sum()
    for parameter in norm.parameters():
        parameter.data.add_(1)
    assert_same(torch.autograd.grad(loss, linear.weight)[0][0], y.sum(0), 1e-6)
