"""The fusions of the array API against the frameworks' own formulas, run in PyTorch."""

import bnorm
import numpy as np
import pytest
import torch
import torch.nn.functional as F

EPS = 1e-6
HALVES = {"bf16": torch.bfloat16, "f16": torch.float16}


def random(*shape, dtype=torch.float32):
    torch.manual_seed(sum(shape) + random.calls)
    random.calls += 1
    return torch.randn(shape).to(dtype)


random.calls = 0


def normalized(x):
    x = x.float()
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + EPS)


def rms(x, weight, like, **options):
    return bnorm.layer_norm(x, weight, eps=EPS, rms=True, out=torch.empty_like(like), **options)


def assert_same_roundings(actual, expected):
    """The last bit of f32 decides a rounding to 16 bits about once in a thousand, or less."""
    assert (actual != expected).float().mean() < 0.003
    torch.testing.assert_close(actual, expected, rtol=2**-6, atol=1e-6)


@pytest.mark.parametrize("half", HALVES)
def test_each_language_model_gets_its_rounding(half):
    dtype = HALVES[half]
    x, weight = random(40, 1000, dtype=dtype), random(1000, dtype=dtype)
    llama = weight * normalized(x).to(dtype)
    assert_same_roundings(rms(x, weight, llama, normalized_type=half), llama)
    assert (rms(x, weight, llama) != llama).float().mean() > 0.1

    gemma = (normalized(x) * (1 + weight.float())).to(dtype)
    assert_same_roundings(rms(x, weight, gemma, add_one_to_scale=True), gemma)

    wide = random(40, 1000)
    t5 = weight * normalized(wide).to(dtype)
    assert_same_roundings(rms(wide, weight, t5, normalized_type=half), t5)


@pytest.mark.parametrize("half", HALVES)
def test_vllm_adds_and_normalizes_in_place(half):
    dtype = HALVES[half]
    x = random(40, 2000, dtype=dtype)[:, :1000]
    residual, weight = random(40, 1000, dtype=dtype), random(1000, dtype=dtype)
    total = x + residual
    options = {"eps": EPS, "rms": True, "normalized_type": half}
    bnorm.layer_norm(x, weight, residual=residual, sum_out=residual, out=x, **options)
    assert torch.equal(residual, total)
    assert_same_roundings(x, normalized(total).to(dtype) * weight)


@pytest.mark.parametrize(
    ("name", "dtype", "largest", "floor"),
    [
        ("s8", torch.int8, 127, 2**-23),
        ("f8_e4m3", torch.float8_e4m3fn, 448, 1 / (448 * 512)),
        ("f8_e5m2", torch.float8_e5m2, 57344, 1 / (57344 * 512)),
    ],
)
@pytest.mark.parametrize("bound", [None, 2.5])
def test_vllm_quantizes_each_token(name, dtype, largest, floor, bound):
    x, residual = random(2, 40, 1000, dtype=torch.bfloat16)
    x[0] = residual[0] = 0
    weight = random(1000, dtype=torch.bfloat16)
    total = x.float() + residual.float()
    y = normalized(total).bfloat16().float() * weight.float()
    scales = (y.abs().amax(-1).clamp(max=bound or np.inf) / largest).clamp(min=floor)
    y = (y / scales[:, None]).clamp(-largest - (name == "s8"), largest)
    expected = (y.round() if name == "s8" else y).to(dtype)

    options = {"eps": EPS, "rms": True, "normalized_type": "bf16", "unrounded_sum": True}
    actual, actual_scales = bnorm.layer_norm(
        x, weight, residual=residual, sum_out=residual, quantize=name, upper_bound=bound, **options
    )
    assert torch.equal(residual, total.bfloat16())
    np.testing.assert_allclose(actual_scales, scales, rtol=1e-6)
    actual = torch.from_numpy(actual).view(dtype).float()
    assert (actual != expected.float()).float().mean() < 0.003
    torch.testing.assert_close(actual, expected.float(), rtol=0.26, atol=1)


def test_a_fixed_scale_gives_only_the_result():
    x = np.array([[1, 2, 4, -8]], np.float32)
    out = np.empty((1, 4), np.int8)
    assert bnorm.layer_norm(x, rms=True, quantize="s8", out_scale=0.01, out=out) is out
    assert out.tolist() == [[22, 43, 87, -128]]


def test_onnx_runtime_skips_with_a_bias_and_trains():
    x, skip, bias = random(3, 5, 96).requires_grad_(), random(5, 96), random(96)
    gamma, beta = random(96).requires_grad_(), random(96)
    total = x + skip + bias
    expected = F.layer_norm(total, (96,), 1 + gamma, beta, 1e-12)
    diff_dst, diff_sum = random(2, 3, 5, 96)
    torch.autograd.backward([expected, total], [diff_dst, diff_sum])

    stored = torch.empty_like(total.detach())
    options = {"eps": 1e-12, "add_one_to_scale": True}
    weight = gamma.detach()
    y, *stats = bnorm.layer_norm(
        x.detach(),
        weight,
        beta,
        residual=skip,
        bias=bias,
        sum_out=stored,
        return_stats=True,
        **options,
    )
    assert torch.equal(stored, total)
    np.testing.assert_allclose(y, expected.detach(), atol=1e-5)
    gradients = bnorm.layer_norm_backward(
        diff_dst, stored, *stats, weight, diff_sum=diff_sum, **options
    )
    np.testing.assert_allclose(gradients.diff_src, x.grad, atol=1e-5)
    np.testing.assert_allclose(gradients.diff_scale, gamma.grad, atol=1e-5)


@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last])
def test_diffusers_adds_its_time_embedding(order):
    h = random(2, 64, 9, 9).contiguous(memory_format=order)
    time, gamma, beta = random(2, 64, 1, 1), random(64), random(64)
    actual = bnorm.group_norm(h, 32, gamma, beta, eps=EPS, residual=time, activation="silu")
    expected = F.silu(F.group_norm(h + time, 32, gamma, beta, EPS))
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_keras_masks_its_statistics():
    x = random(4, 50, 6).requires_grad_()
    mask = torch.arange(50) < torch.tensor([50, 7, 0, 31])[:, None]
    m = mask[..., None].float()
    mean = (m * x).sum((0, 1)) / (m.sum() + 1e-7)
    variance = (m * (x - mean) ** 2).sum((0, 1)) / (m.sum() + 1e-7)
    expected = m * (x - mean) / torch.sqrt(variance + 1e-3)
    diff_dst = random(4, 50, 6)
    expected.backward(diff_dst)

    padded = x.detach().masked_fill(~mask[..., None], np.nan)
    options = {"axis": -1, "eps": 1e-3, "mask": mask}
    moving = {"running_mean": np.zeros(6, "f"), "running_variance": np.ones(6, "f")}
    y, *stats = bnorm.batch_norm(
        padded, batch_weight=0.01, unbiased=False, return_stats=True, **moving, **options
    )
    np.testing.assert_allclose(y, expected.detach(), atol=1e-5)
    np.testing.assert_allclose(moving["running_variance"], 0.99 + 0.01 * variance.detach(), 1e-6)
    gradients = bnorm.batch_norm_backward(diff_dst, padded, *stats, **options)
    np.testing.assert_allclose(gradients.diff_src, x.grad, atol=1e-5)


def test_masked_instances_are_those_without_their_padding():
    x, lengths = random(3, 4, 20), [20, 5, 11]
    y = bnorm.instance_norm(x, mask=np.arange(20) < np.array(lengths)[:, None])
    for n, length in enumerate(lengths):
        alone = F.instance_norm(x[None, n, :, :length])[0]
        np.testing.assert_allclose(y[n], F.pad(alone, (0, 20 - length)), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"bias": np.ones(4)}, ValueError, "residual is None"),
        ({"residual": np.ones(3)}, ValueError, "BNORM_ARG_RESIDUAL"),
        ({"quantize": "u8"}, ValueError, "quantize is 'u8'"),
        ({"upper_bound": 2}, ValueError, "needs quantize"),
        ({"quantize": "s8", "out": np.ones((2, 4), "B")}, TypeError, "int8"),
        ({"normalized_type": "half"}, ValueError, "normalized_type is"),
    ],
)
def test_wrong_requests_are_named(options, error, words):
    with pytest.raises(error, match=words):
        bnorm.layer_norm(np.ones((2, 4)), **options)
