"""bnorm.torch's layers beside PyTorch's own."""

import copy
import os

import bnorm.torch as bt
import pytest
import timm
import torch
import torch.distributed as dist
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def pair(layer):
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    return layer, bt.convert(copy.deepcopy(layer))


def step(layer, *inputs):
    """Returns all that a training step produces."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    layer.zero_grad()
    y = layer(*inputs)
    y.backward(torch.arange(y.numel()).sin().reshape(y.shape).to(y.dtype))
    gradients = [t.grad for t in (*inputs, *layer.parameters())]
    return y, gradients, list(layer.buffers()), [t.stride() for t in (y, gradients[0])]


def runs_bnorm(y):
    return "bnorm" in type(y.grad_fn).__name__


OPTIONS = [{}, {"affine": False}, {"track_running_stats": False}, {"momentum": None, "eps": 1e-3}]
SHAPES = [
    (nn.BatchNorm1d, (9, 5), torch.contiguous_format),
    (nn.BatchNorm1d, (3, 5, 7), torch.contiguous_format),
    (nn.BatchNorm2d, (3, 5, 7, 4), torch.contiguous_format),
    (nn.BatchNorm2d, (3, 5, 7, 4), torch.channels_last),
    (nn.BatchNorm3d, (2, 5, 3, 4, 3), torch.channels_last_3d),
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(("kind", "shape", "memory_format"), SHAPES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.float64, 1e-12)])
def test_batch_norm(kind, shape, memory_format, options, dtype, tolerance):
    theirs, ours = pair(kind(5, dtype=dtype, **options))
    assert isinstance(ours, kind)
    for training in (True, True, False):
        x = torch.randn(shape, dtype=dtype).contiguous(memory_format=memory_format)
        result = step(ours.train(training), x)
        assert runs_bnorm(result[0])
        assert_close(result, step(theirs.train(training), x), rtol=tolerance, atol=tolerance)
    theirs.load_state_dict(ours.state_dict())


@pytest.mark.parametrize("options", [{}, {"bias": False}, {"elementwise_affine": False}], ids=str)
@pytest.mark.parametrize("row", [(7,), (4, 7), (3, 4, 7)])
def test_layer_norm(row, options):
    theirs, ours = pair(nn.LayerNorm(row, dtype=torch.float64, **options))
    x = torch.randn(7, 4, 3, dtype=torch.float64).transpose(0, 2)
    result = step(ours, x)
    assert runs_bnorm(result[0])
    assert_close(result, step(theirs, x), rtol=1e-12, atol=1e-12)


class Unfused(nn.BatchNorm2d):
    def forward(self, x, residual=0):
        return torch.relu(super().forward(x) + residual)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(4, 5, 7, 7), (9, 131, 3, 3), (6, 1, 1, 2), (2, 300, 1, 1)])
@pytest.mark.parametrize("residuals", ["none", "whole", "broadcast"])
def test_fused(training, memory_format, shape, residuals):
    theirs, ours = (
        kind(shape[1]).double().train(training) for kind in (Unfused, bt.BatchNormAddReLU)
    )
    x = torch.randn(shape).double().contiguous(memory_format=memory_format)
    extra = {"none": [], "whole": [torch.randn(shape).double()], "broadcast": [x[:1].clone()]}[
        residuals
    ]
    assert_close(step(ours, x, *extra)[:3], step(theirs, x, *extra)[:3], rtol=1e-11, atol=1e-11)


def small_model():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.LayerNorm(6)
    )


def test_autocast_and_16_bit_modules():
    theirs, ours = pair(small_model())
    x = torch.randn(4, 3, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(step(ours, x)[0], step(theirs, x)[0], rtol=0.05, atol=0.05)
    for training in (True, False):
        results = [step(m.bfloat16().train(training), x.bfloat16()) for m in (ours, theirs)]
        assert_close(results[0][0], results[1][0], rtol=0.05, atol=0.05)
        assert_close(results[0][2], results[1][2], rtol=0.02, atol=0.02)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_compile(memory_format):
    theirs, ours = pair(small_model().double().append(bt.BatchNormAddReLU(8).double()))
    compiled = torch.compile(ours, fullgraph=True)
    for batch in (4, 4, 7):
        x = torch.randn(batch, 3, 8, 8).double().contiguous(memory_format=memory_format)
        assert_close(step(compiled, x)[:3], step(theirs, x)[:3])


@pytest.mark.parametrize("trace", [lambda m, x: make_fx(m)(x), torch.jit.trace], ids=["fx", "jit"])
def test_a_tracer_records_the_normalization(trace):
    theirs, ours = pair(small_model().eval())
    traced = trace(ours, torch.randn(4, 3, 8, 8))
    x = torch.randn(4, 3, 8, 8)
    assert_close(traced(x), theirs(x))


def test_strided_running_statistics_are_updated():
    x = torch.randn(6, 3)
    results = [torch.ones(3, 2), torch.ones(3, 2)]
    for function, running in zip((bt.batch_norm, nn.functional.batch_norm), results, strict=True):
        function(x, running[:, 0], running[:, 1], training=True)
    assert_close(*results)


def test_other_devices_and_bad_input_go_to_pytorch():
    model = bt.convert(small_model()).to("meta")
    assert model(torch.empty(4, 3, 8, 8, device="meta")).shape == (4, 8, 6, 6)
    assert bt.SyncBatchNorm(3, device="meta").eval()(torch.empty(4, 3, device="meta")).is_meta
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        bt.BatchNorm1d(3)(torch.ones(1, 3))
    with pytest.raises(ValueError, match="expected 4D"):
        bt.BatchNorm2d(3)(torch.ones(2, 3))
    with pytest.raises(ValueError, match="4 contiguous"):
        bt.BatchNorm1d(3)(torch.ones(2, 4))
    with pytest.raises(RuntimeError, match="normalized_shape"):
        bt.LayerNorm(3)(torch.ones(2, 4))


@pytest.mark.parametrize("layer", [bt.BatchNorm1d(3), bt.LayerNorm(3)])
def test_a_second_derivative_raises(layer):
    x = torch.randn(5, 3, requires_grad=True)
    (gradient,) = torch.autograd.grad(layer(x)[0].sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="autograd"):
        (gradient.square().sum() + x.sum()).backward()


def test_the_thread_count_is_pytorchs(monkeypatch):
    counts = []
    monkeypatch.setattr(bt._tensors._native, "run_forward", lambda *args: counts.append(args[-1]))
    usual = torch.get_num_threads()
    for threads in (1, usual):
        torch.set_num_threads(threads)
        bt.LayerNorm(3)(torch.ones(2, 3))
    assert counts == [1, usual]


def test_convert_keeps_parameters_and_subclasses():
    model = nn.Sequential(nn.BatchNorm2d(3), Unfused(3), nn.Sequential(nn.SyncBatchNorm(3)))
    parameters = list(model.parameters())
    assert bt.convert(model) is model
    assert [type(model[0]), type(model[1]), type(model[2][0])] == [
        bt.BatchNorm2d,
        Unfused,
        bt.SyncBatchNorm,
    ]
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))


def test_resnet18_gives_the_same_logits_and_losses():
    theirs = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    ours = bt.convert(copy.deepcopy(theirs))
    assert sum(isinstance(m, bt.BatchNorm2d) for m in ours.modules()) == 20
    images = nn.functional.interpolate(torch.randn(8, 3, 12, 12), size=96, mode="bicubic")
    assert_close(ours(images), theirs(images), rtol=1e-4, atol=1e-4)

    # These steps magnify rounding so much that PyTorch's own f32 strays 10% from its f64.
    def losses(model):
        optimizer = torch.optim.SGD(model.double().train().parameters(), lr=1e-3, momentum=0.9)
        for _ in range(10):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images.double()), torch.arange(8))
            loss.backward()
            optimizer.step()
            yield loss.item()

    expected = list(losses(theirs))
    assert expected[-1] < expected[0] / 2
    assert list(losses(ours)) == pytest.approx(expected, rel=1e-6)


def run_shard(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(0)
    whole = nn.Sequential(nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8)).double()
    shard = nn.parallel.DistributedDataParallel(
        bt.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(whole))
    )
    for cut in (2, 0, 5):
        own = slice(cut) if rank == 0 else slice(cut, None)
        x, weights = torch.randn(7, 3, 6, 6).double() + 10, torch.randn(7, 8, 4, 4).double()
        results = []
        # DDP averages the parameters' gradients over the two ranks.
        for model, part, factor in ((whole, slice(None), 1), (shard, own, 2)):
            model.zero_grad()
            inputs = x[part].clone().requires_grad_()
            y = model(inputs)
            (y * weights[part]).sum().backward()
            mine = own if model is whole else slice(None)
            results.append(
                (
                    y[mine],
                    inputs.grad[mine],
                    [p.grad * factor for p in model.parameters()],
                    list(model.buffers()),
                )
            )
        assert_close(*results, rtol=1e-10, atol=1e-10)
    dist.destroy_process_group()


def test_two_gloo_processes_match_one_with_the_whole_batch(tmp_path):
    torch.multiprocessing.spawn(run_shard, (tmp_path / "store",), nprocs=2)
