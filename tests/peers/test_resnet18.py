"""Every batch norm of a pretrained ResNet-18, on the activations that reach it."""

import numpy as np
import pytest
import timm
import torch
from bnorm_ctypes import batch_norm

LAYERS = 20


def pictures():
    """Smooth shapes with fine noise on top, so that early and late layers both respond."""
    torch.manual_seed(0)
    coarse = torch.nn.functional.interpolate(torch.randn(4, 3, 12, 12), size=224, mode="bicubic")
    return coarse + 0.2 * torch.randn(4, 3, 224, 224)


@pytest.fixture(scope="module")
def layers():
    """Each batch norm module with its input and output."""
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)
    seen = []
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            # The ReLU that follows works in place.
            module.register_forward_hook(lambda m, x, y: seen.append((m, x[0].clone(), y.clone())))
    model(pictures())
    assert len(seen) == LAYERS
    return seen


@pytest.mark.parametrize("index", range(LAYERS))
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize("training", [False, True], ids=["inference", "training"])
def test_layer(layers, index, layout, training):
    module, src, pytorch_dst = layers[index]
    scale, shift = module.weight.numpy(), module.bias.numpy()
    stored = module.running_mean.numpy(), module.running_var.numpy()
    laid_out = src.contiguous(memory_format=layout).numpy()
    dst, mean, variance = batch_norm(
        laid_out, scale, shift, module.eps, None if training else stored
    )

    x = src.double().numpy()
    exact_mean, exact_variance = (
        (x.mean((0, 2, 3)), x.var((0, 2, 3)))
        if training
        else (s.astype(np.float64) for s in stored)
    )
    assert np.all(abs(mean - exact_mean) <= 2e-7 * (abs(exact_mean) + np.sqrt(exact_variance)))
    assert np.all(abs(variance - exact_variance) <= 5e-6 * (exact_variance + module.eps))

    scale, shift, exact_mean, exact_variance = (
        v[:, None, None] for v in (scale, shift, exact_mean, exact_variance)
    )
    normalized = (x - exact_mean) / np.sqrt(exact_variance + module.eps)
    bound = 5e-6 * (abs(scale) * (1 + abs(normalized)) + abs(shift))
    assert np.all(abs(dst - (scale * normalized + shift)) <= bound)
    if not training:
        np.testing.assert_allclose(dst, pytorch_dst.numpy(), rtol=1e-5, atol=1e-5)
