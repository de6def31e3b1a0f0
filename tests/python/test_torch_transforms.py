"""Whatever works on the plain model works on ours."""

import copy
import io
import pickle

import bnorm.torch as bt
import onnx.reference
import pytest
import torch
from torch import func, nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode
from torch_steps import (
    RAMP,
    RAMP_GRADIENT,
    WAYS,
    assert_same,
    images,
    on_bnorm,
    small_model,
    step,
    wave,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

needs_torchscript = pytest.mark.skipif(
    not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript"
)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = small_model()
        self.norm, self.relu = nn.BatchNorm2d(8).double(), nn.ReLU(inplace=True)

    def forward(self, x):
        x = self.layers(x)
        y = self.norm(x.cos())
        y += x
        return self.relu(y)


def loss_of(model):
    return lambda x: model(x).sin().sum()


def dual(model, x):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(model(forward_ad.make_dual(x, wave(x)))))


def penalty(model, x):
    (gradient,) = torch.autograd.grad(
        loss_of(model.train())(x.requires_grad_()), x, create_graph=True
    )
    return torch.autograd.grad(gradient.square().sum(), [x, *model.parameters()])


def per_sample_gradients(model, x):
    def loss(parameters, sample):
        return func.functional_call(model, parameters, sample[None]).sin().sum()

    return func.vmap(func.grad(loss), (None, 0))(dict(model.named_parameters()), x)


def batched_gradients(model, x):
    y = model(x.requires_grad_())
    return torch.autograd.grad(y, x, torch.stack((wave(y), y.detach())), is_grads_batched=True)


def checkpointed(model, x, reentrant):
    checkpoint(loss_of(model.train()), x.requires_grad_(), use_reentrant=reentrant).backward()
    return x.grad, list(model.buffers())


def with_saved_tensors_changed(model, x):
    def other_layout(t):
        return t.transpose(0, -1).contiguous().transpose(0, -1)

    with torch.autograd.graph.saved_tensors_hooks(other_layout, lambda t: t):
        # PyTorch's own group and layer norm assume the layout of their statistics.
        y = model.relu(model.norm(model.layers[:3].train()(x.requires_grad_())))
    return torch.autograd.grad(y, x, wave(y))


def only_backward_watched(model, x):
    loss = loss_of(model)(x.requires_grad_())
    with FlopCounterMode(display=False):
        return torch.autograd.grad(loss, x)


def within(context):
    def run(model, x):
        with context():
            return model(x)

    return run


def on_a_subclass(model, x):
    y = model(TwoTensor(x, 2 * x))
    return y.a, y.b


USES = {
    "grad": lambda model, x: func.grad(loss_of(model))(x),
    "jvp": lambda model, x: func.jvp(model, (x,), (wave(x),)),
    "vmap": lambda model, x: func.vmap(model)(x.view(2, 2, 3, 8, 8)),
    "functionalize": lambda model, x: func.functionalize(model)(x),
    "forward mode": dual,
    "second derivative": penalty,
    "per-sample gradients": per_sample_gradients,
    "batched gradients": batched_gradients,
    "checkpoint": lambda model, x: checkpointed(model, x, False),
    "reentrant checkpoint": lambda model, x: checkpointed(model, x, True),
    "hooks on saved tensors": with_saved_tensors_changed,
    "watched backward": only_backward_watched,
    "inference mode": within(torch.inference_mode),
    "default device": within(lambda: torch.device("cpu")),
    "subclass": on_a_subclass,
    "negated view": lambda model, x: model.layers[1:](torch._neg_view(model.layers[0](x))),
    "lazy clone": lambda model, x: model.layers[1:](model.layers[0](x)._lazy_clone()),
    "pickle": lambda model, x: step(pickle.loads(pickle.dumps(model)), x),
    "make_fx": lambda model, x: make_fx(model)(x.flip(0))(x),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("use", USES)
def test_a_use(use, way):
    theirs, x = Block().eval(), images()
    with on_bnorm(way, theirs) as ours:
        actual = USES[use](ours, x.clone())
    assert_same(actual, USES[use](theirs, x.clone()), 1e-8)


def script(model, x, file):
    torch.jit.save(torch.jit.script(model), file)
    return lambda: torch.jit.load(file)


def trace(model, x, file):
    torch.jit.save(torch.jit.trace(model, x), file)
    return lambda: torch.jit.load(file)


def export(model, x, file, strict=False):
    torch.export.save(torch.export.export(model, (x,), strict=strict), file)
    return lambda: torch.export.load(file).module()


def symbolic_trace(model, x, file):
    torch.save(torch.fx.symbolic_trace(model), file)
    assert b"bnorm" not in file.getvalue()
    return lambda: torch.load(file, weights_only=False)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "save",
    [
        *(pytest.param(save, marks=needs_torchscript) for save in (script, trace)),
        export,
        lambda *args: export(*args, strict=True),
        symbolic_trace,
    ],
    ids=["script", "trace", "export", "strict export", "fx"],
)
def test_what_is_saved_runs_without_bnorm(save, way, executions):
    theirs, x, file = Block().eval(), images(), io.BytesIO()
    with on_bnorm(way, theirs) as ours:
        load = save(ours, images(), file)
    file.seek(0)
    executions()
    assert_same(load()(x), theirs(x))
    assert not executions()


@pytest.mark.parametrize("way", WAYS)
def test_fx_gives_the_plain_graph_and_leaves_the_model(way):
    theirs = Block()
    with on_bnorm(way, theirs) as ours:
        before = repr(ours)
        assert torch.fx.symbolic_trace(ours).code == torch.fx.symbolic_trace(theirs).code
        assert repr(ours) == before


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx(dynamo, way, tmp_path):
    if dynamo:
        pytest.importorskip("onnxscript")
    theirs, x = Block().float().eval(), images().float()
    theirs.layers[-1] = nn.Identity()  # The older exporter lacks RMS normalization.
    with on_bnorm(way, theirs) as ours:
        torch.onnx.export(ours, (x,), tmp_path / "m.onnx", input_names=["x"], dynamo=dynamo)
    (y,) = onnx.reference.ReferenceEvaluator(onnx.load(tmp_path / "m.onnx")).run(
        None, {"x": x.numpy()}
    )
    assert_same(torch.from_numpy(y), theirs(x), 1e-4)


@pytest.mark.parametrize("way", WAYS)
def test_the_compiler_gets_the_plain_graph(way):
    theirs = Block()
    graphs = []

    def record(graph, _):
        graphs.append(
            [str(node.target) for node in graph.graph.nodes if node.op.startswith("call")]
        )
        return graph

    with on_bnorm(way, theirs) as ours:
        torch.compile(ours, backend=record, fullgraph=True)(images())
    torch.compiler.reset()
    torch.compile(theirs, backend=record, fullgraph=True)(images())
    assert graphs[0] == graphs[1]
    torch.compiler.reset()


@pytest.mark.parametrize("way", WAYS[1:])
def test_inductor(way):
    theirs = small_model().append(bt.BatchNormAddReLU(8).double())
    xs = [images(), images().contiguous(memory_format=torch.channels_last)]
    with on_bnorm(way, theirs) as ours:
        compiled = torch.compile(ours, fullgraph=True)
        actual = [step(compiled, x)[:3] for x in xs]
    assert_same(actual, [step(theirs, x)[:3] for x in xs], 1e-7)
    torch.compiler.reset()


def test_the_fused_layer_scripts_and_traces():
    model, x = nn.Sequential(bt.BatchNormAddReLU(3)).double(), images()
    for made in (
        getattr(torch.jit, "script", copy.copy)(model),
        torch.fx.symbolic_trace(model),
        make_fx(model)(x),
    ):
        assert_same(made(x), model(x))


def test_a_forward_derivative_at_the_ramp():
    _, tangent = func.jvp(bt.LayerNorm(4), (torch.tensor(RAMP),), (torch.eye(4)[0],))
    assert_same(tangent, torch.tensor(RAMP_GRADIENT), 1e-6)


def test_a_saved_tensor_comes_back_in_another_layout():
    layer = bt.BatchNormAddReLU(2)
    x = torch.tensor([RAMP, RAMP[::-1]]).view(1, 2, 1, 4)
    x = x.contiguous(memory_format=torch.channels_last).requires_grad_()
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        layer(x).sum().backward()
    assert_same(layer.weight.grad, torch.full((2,), 1.7888472), 1e-6)
    assert_same(x.grad[0, 0, 0], torch.tensor([0.0894381, -0.2683285, 0.2683285, -0.0894381]), 1e-6)


def test_lazy_layers(executions):
    theirs, ours = (
        nn.Sequential(nn.LazyBatchNorm2d(), nn.LazyInstanceNorm2d()).double() for _ in range(2)
    )
    bt.convert(ours)
    x = images()
    assert list(bt.report(ours).taken) == ["0", "1"]
    assert_same([ours(x), ours(x)], [theirs(x), theirs(x)])
    assert [type(layer) for layer in ours] == [bt.BatchNorm2d, bt.InstanceNorm2d]
    assert executions()
    reverted = bt.revert(bt.convert(nn.LazyBatchNorm2d()))
    reverted(x.float())
    assert type(reverted) is nn.BatchNorm2d


def test_nested_and_sparse_tensors_go_to_pytorch():
    parts = [torch.randn(2, 4), torch.randn(3, 4)]
    for layout in (torch.strided, torch.jagged):
        y = bt.LayerNorm(4)(torch.nested.nested_tensor(parts, layout=layout))
        assert_same(list(y.unbind()), [nn.LayerNorm(4)(part) for part in parts], 1e-6)
    with pytest.raises(RuntimeError, match=r"Sparse|memory format"):
        bt.LayerNorm(4)(parts[0].to_sparse())


def test_a_parametrized_weight():
    theirs, x = nn.LayerNorm(8).double(), images()
    ours = bt.convert(copy.deepcopy(theirs))
    for layer in (theirs, ours):
        nn.utils.parametrize.register_parametrization(layer, "weight", nn.Softplus())
    assert_same(step(ours, x), step(theirs, x))
