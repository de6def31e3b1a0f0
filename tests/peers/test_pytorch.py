"""PyTorch's layers in f64 are the reference, for bnorm in f32 and in f64."""

import bnorm_ctypes as bn
import numpy as np
import pytest
import torch

TOLERANCES = {np.float32: 1e-5, np.float64: 1e-12}
each_type = pytest.mark.parametrize("dtype", TOLERANCES)
each_format = pytest.mark.parametrize(
    "memory_format", [torch.contiguous_format, torch.channels_last]
)


def random(*shape):
    """Values that both types hold exactly."""
    return torch.randn(shape).double()


def randomize(layer):
    torch.manual_seed(0)
    for parameter in layer.parameters():
        parameter.data = random(*parameter.shape)
    return layer


def to_array(tensor, dtype):
    return tensor.detach().numpy().astype(dtype, order="K")


def check(ours, theirs):
    theirs = theirs.detach().numpy()
    tolerance = TOLERANCES[ours.dtype.type] * max(1, np.abs(theirs).max())
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


def check_step(layer, src, dtype, kind, flags, statistics, axes=None):
    """Runs both passes on both sides. `statistics` has every argument but data and parameters."""
    src.requires_grad_()
    layer.zero_grad()
    dst = layer(src)
    diff_dst = torch.empty_like(src).copy_(random(*src.shape))
    dst.backward(diff_dst)

    parameters = dict(zip(("scale", "shift"), layer.parameters(), strict=False))
    expected = {"dst": dst, "diff_src": src.grad}
    expected |= {f"diff_{name}": parameter.grad for name, parameter in parameters.items()}
    inputs = {"src": src, "diff_dst": diff_dst, **parameters}
    arrays = {name: to_array(tensor, dtype) for name, tensor in inputs.items()}
    arrays |= {
        name: bn.blank(arrays[name.removeprefix("diff_").replace("dst", "src")])
        for name in expected
    }
    for prop_kind in (bn.TRAINING, bn.BACKWARD):
        bn.normalize(kind, prop_kind, flags, layer.eps, axes, **arrays, **statistics)
    for name, tensor in expected.items():
        check(arrays[name], tensor)


@each_type
@each_format
@pytest.mark.parametrize("momentum", [0.1, None])
def test_training_steps(dtype, memory_format, momentum):
    layer = randomize(torch.nn.BatchNorm2d(19, momentum=momentum).double())
    state = dict(running_mean=np.zeros(19, dtype), running_variance=np.ones(19, dtype))
    state |= dict(mean=np.empty(19, dtype), inv_std=np.empty(19, dtype))
    flags = bn.USE_INV_STD | bn.UPDATE_RUNNING | bn.UNBIASED
    for step in range(1, 6):
        state["batch_weight"] = np.array([momentum or 1 / step])
        src = (random(4, 19, 9, 7).float() + step).double().contiguous(memory_format=memory_format)
        check_step(layer, src, dtype, "batch", flags, state)
        check(state["running_mean"], layer.running_mean)
        check(state["running_variance"], layer.running_var)
        for parameter in layer.parameters():
            parameter.data = (parameter - 0.01 * parameter.grad).float().double()


@each_type
@each_format
def test_frozen_backward(dtype, memory_format):
    layer = randomize(torch.nn.BatchNorm2d(19).double().eval())
    layer.running_mean, layer.running_var = random(19), random(19).abs()
    state = dict(
        mean=to_array(layer.running_mean, dtype), variance=to_array(layer.running_var, dtype)
    )
    src = random(4, 19, 9, 7).contiguous(memory_format=memory_format)
    check_step(layer, src, dtype, "batch", bn.GLOBAL_STATS, state)


@each_type
@pytest.mark.parametrize("row", [(5,), (768,), (6, 50), (5000,)])
@pytest.mark.parametrize("kind", [torch.nn.LayerNorm, torch.nn.RMSNorm])
def test_layer_norm(dtype, row, kind):
    layer = randomize(kind(row, eps=1e-5).double())
    state = dict(mean=np.empty((3, 11), dtype), variance=np.empty((3, 11), dtype))
    flags = bn.RMS_NORM if kind is torch.nn.RMSNorm else 0
    check_step(layer, random(3, 11, *row), dtype, "layer", flags, state, axes=range(-len(row), 0))
