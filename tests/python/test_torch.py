"""bnorm.torch's layers beside PyTorch's own."""

import contextlib
import copy
import gc
import inspect
import os

import bnorm.torch as bt
import pytest
import torch
import torch.distributed as dist
from timm import layers
from torch import nn
from torch.testing import assert_close
from torch_steps import (
    HAS_SAVE_MEMORY,
    RAMP,
    WAYS,
    assert_same,
    images,
    on_bnorm,
    pair,
    small_model,
    step,
)

OPTIONS = [{}, {"affine": False}, {"track_running_stats": False}, {"momentum": None, "eps": 1e-3}]
if "bias" in inspect.signature(nn.BatchNorm2d).parameters:
    OPTIONS.append({"bias": False})
SHAPES = [
    (nn.BatchNorm1d, (9, 5), torch.contiguous_format),
    (nn.BatchNorm1d, (3, 5, 7), torch.contiguous_format),
    (nn.BatchNorm2d, (3, 5, 7, 4), torch.contiguous_format),
    (nn.BatchNorm2d, (3, 5, 7, 4), torch.channels_last),
    (nn.BatchNorm3d, (2, 5, 3, 4, 3), torch.channels_last_3d),
    (nn.SyncBatchNorm, (3, 5, 7), torch.contiguous_format),
    (nn.InstanceNorm1d, (5, 7), torch.contiguous_format),
    (nn.InstanceNorm2d, (3, 5, 7, 4), torch.channels_last),
    (nn.InstanceNorm3d, (2, 5, 3, 4, 3), torch.contiguous_format),
]


@pytest.mark.parametrize("way", WAYS[::2])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(("kind", "shape", "memory_format"), SHAPES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.float64, 1e-12)])
def test_running_statistics(way, kind, shape, memory_format, options, dtype, tolerance, executions):
    options = {"affine": True, "track_running_stats": True} | options
    theirs, _ = pair(kind(5, dtype=dtype, **options))
    xs = [torch.randn(shape, dtype=dtype).contiguous(memory_format=memory_format) for _ in range(3)]

    def steps(layer):
        return [step(layer.train(i < 2), x) for i, x in enumerate(xs)]

    with on_bnorm(way, theirs) as ours:
        results = steps(ours)
    assert len(executions()) == 6
    assert_same(results, steps(theirs), tolerance)
    theirs.load_state_dict(ours.state_dict())


@pytest.mark.parametrize("way", WAYS[::2])
@pytest.mark.parametrize(
    "layer",
    [
        *(nn.LayerNorm(row) for row in ((7,), (4, 7), (3, 6, 4, 7))),
        nn.LayerNorm(7, bias=False),
        nn.LayerNorm(7, elementwise_affine=False),
        nn.RMSNorm((4, 7)),
        nn.RMSNorm(7, 0.1, elementwise_affine=False),
        nn.GroupNorm(2, 6),
        nn.GroupNorm(6, 6, affine=False),
        nn.BatchNorm2d(6),
        nn.InstanceNorm2d(6, affine=True),
    ],
    ids=str,
)
@pytest.mark.parametrize("layout", ["dense", "channels last", "reversed", "gaps", "expanded"])
def test_layouts(way, layer, layout, executions):
    theirs, _ = pair(layer.double())
    x = torch.randn(3, 6, 4, 7, dtype=torch.float64)
    x = {
        "dense": x,
        "channels last": x.contiguous(memory_format=torch.channels_last),
        "reversed": x.permute(3, 2, 1, 0).contiguous().permute(3, 2, 1, 0),
        "gaps": x.repeat(1, 2, 1, 2)[:, :6, :, ::2],
        "expanded": x[:1].expand_as(x),
    }[layout]
    with on_bnorm(way, theirs) as ours:
        result = step(ours, x)
    # There PyTorch has no operator for RMS, only its parts.
    is_composed = torch.__version__ < "2.9" or (way, layout) == ("enable", "channels last")
    if not (isinstance(layer, nn.RMSNorm) and is_composed):
        assert len(executions()) == 2
    assert_same(result, step(theirs, x), 1e-11)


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


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("parameters", ["narrow", "f32"])
@pytest.mark.parametrize(
    "index", [1, 3, 5, 7, 8], ids=["batch", "group", "instance", "layer", "rms"]
)
def test_16_bit_results_are_within_a_few_roundings(way, training, dtype, parameters, index):
    """Against f64 on the same values."""
    layer = small_model()[index].to(dtype).train(training)
    if parameters == "f32":
        if index == 8:
            pytest.skip("PyTorch warns of this mix, and so it is left to PyTorch")
        layer.float()
    x = (torch.randn(4, 8, 6, 6) + 1).to(dtype)
    diff_y = torch.randn_like(x)

    def results(module, x):
        y = module(x.requires_grad_())
        gradients = torch.autograd.grad(y, [x, *module.parameters()], diff_y.to(y.dtype))
        return [y, *gradients, *(t for t in module.buffers() if t.dim())]

    with on_bnorm(way, layer) as ours:
        actual = results(ours, x)
    assert [t.dtype for t in actual] == [t.dtype for t in results(copy.deepcopy(layer), x)]
    roundings = 4 if way == "enable" else 1.01
    for mine, exact in zip(actual, results(layer.double(), x.detach().double()), strict=True):
        assert (mine - exact).abs().max() <= roundings * torch.finfo(
            dtype
        ).eps / 2 * exact.abs().max()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.filterwarnings("ignore:Mismatch dtype")
def test_autocast_gives_the_same_types(way):
    theirs, x = small_model().float(), images().float()
    with torch.autocast("cpu", torch.bfloat16):
        for end in range(2, len(theirs) + 1):
            with on_bnorm(way, theirs[:end]) as ours:
                dtype = step(ours, x)[0].dtype
            assert dtype == theirs[:end](x).dtype


@pytest.mark.parametrize("way", WAYS)
def test_nan_and_infinity_spread_as_in_pytorch(way):
    theirs, x = small_model().eval()[1:], torch.randn(3, 8, 6, 6).double()
    x[0, 1, 2, 3], x[1, 7, 0, 0] = torch.nan, torch.inf
    for start in (0, 2, 4, 6):
        with on_bnorm(way, theirs[start : start + 2]) as ours:
            y = ours(x[:1] if start else x)
        assert_same(y, theirs[start : start + 2](x[:1] if start else x))


def test_other_devices_go_to_pytorch():
    model = bt.convert(small_model(), fuse=True).to("meta")
    assert model(images().to("meta")).shape == (4, 8, 6, 6)
    assert bt.SyncBatchNorm(3, device="meta").eval()(torch.empty(4, 3, device="meta")).is_meta


@pytest.mark.parametrize("way", WAYS[::2])
@pytest.mark.parametrize(
    ("layer", "x"),
    [
        (nn.BatchNorm1d(3), torch.ones(1, 3)),
        (nn.BatchNorm2d(3), torch.ones(2, 3)),
        (nn.BatchNorm1d(3), torch.ones(2, 4)),
        (nn.BatchNorm1d(3), torch.ones(2, 3, dtype=torch.int64)),
        (nn.LayerNorm(3), torch.ones(2, 4)),
        (nn.LayerNorm(3), torch.ones(2, 3, dtype=torch.complex64)),
        (nn.RMSNorm(3), torch.ones(2, 4)),
        (nn.GroupNorm(2, 4), torch.ones(2, 6)),
        (nn.GroupNorm(2, 4, affine=False), torch.ones(2, 5, 3)),
        (nn.GroupNorm(2, 4), torch.ones(4)),
        (nn.InstanceNorm1d(3), torch.ones(2, 3, 1)),
        (nn.InstanceNorm1d(3, affine=True), torch.ones(2, 4, 5)),
    ],
    ids=lambda value: str(value if isinstance(value, nn.Module) else (value.shape, value.dtype)),
)
def test_bad_input_gets_pytorchs_error(way, layer, x):
    with on_bnorm(way, layer) as ours, pytest.raises((RuntimeError, ValueError)) as mine:
        ours(x)
    theirs = copy.deepcopy(layer)
    with pytest.raises(mine.type) as expected:
        theirs(x)
    assert str(mine.value) == str(expected.value)
    assert_same(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("way", WAYS)
def test_an_empty_batch(way):
    theirs = small_model()[:5]
    with on_bnorm(way, theirs) as ours:
        result = step(ours, images(0))
    assert_same(result[::2], step(theirs, images(0))[::2])


def test_a_batch_norm_keeps_its_relu_or_the_converter_raises():
    model = nn.Sequential(bt.BatchNormAddReLU(1), layers.BatchNormAct2d(1, affine=False))
    for _ in range(2):
        for convert in (nn.SyncBatchNorm.convert_sync_batchnorm, layers.convert_sync_batchnorm):
            with pytest.raises(TypeError, match="would drop the activation"):
                convert(model)
        bt.SyncBatchNorm.convert_sync_batchnorm(model)
    assert [type(layer) for layer in model] == [bt.SyncBatchNormAddReLU, bt.SyncBatchNormAct]
    for layer in model:
        y = layer(torch.tensor(RAMP).view(4, 1, 1, 1))
        assert_close(y.flatten(), torch.tensor([0, 0, 0.4472118, 1.3416354]))
    assert type(nn.SyncBatchNorm.convert_sync_batchnorm(bt.BatchNorm2d(3))) is nn.SyncBatchNorm


def test_an_unknown_batch_norm_is_not_left_unsynchronized():
    class Halved(nn.BatchNorm2d):
        def forward(self, x):
            return super().forward(x) / 2

    model = nn.Sequential(nn.BatchNorm2d(3), Halved(3))
    with pytest.raises(TypeError, match="the layer '1' is a Halved"):
        bt.SyncBatchNorm.convert_sync_batchnorm(model)
    assert type(model[0]) is nn.BatchNorm2d


def train_shard(rank):
    def make():
        torch.manual_seed(0)
        return nn.Sequential(
            *(nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.GroupNorm(2, 8)),
            *(nn.SiLU(), nn.Conv2d(8, 8, 1), layers.BatchNormAct2d(8), nn.LazyBatchNorm2d()),
        ).double()

    whole, shard = make(), bt.convert(bt.SyncBatchNorm.convert_sync_batchnorm(make()), fuse=True)
    for model in (whole, shard):
        model.eval()(torch.ones(1, 3, 6, 6).double())
        model.train()
    shard = nn.parallel.DistributedDataParallel(shard)
    for cut in (2, 0, 5):
        own = slice(cut) if rank == 0 else slice(cut, None)
        x, weights = torch.randn(7, 3, 6, 6).double() + 10, torch.randn(7, 8, 4, 4).double()
        results = []
        # DDP averages the parameters' gradients over the two ranks.
        for model, part, factor in ((whole, slice(None), 1), (shard, own, 2)):
            model.zero_grad()
            inputs = x[part].clone().requires_grad_()
            saves_memory = HAS_SAVE_MEMORY and model is shard
            with bt.save_memory() if saves_memory else contextlib.nullcontext():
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


def run_shard(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    train_shard(rank)
    # If DDP outlived the group, it would hold the GIL while it joined a thread that may need that.
    gc.collect()
    dist.destroy_process_group()


def test_two_gloo_processes_match_one_with_the_whole_batch(tmp_path):
    torch.multiprocessing.spawn(run_shard, (tmp_path / "store",), nprocs=2)
