"""The models that bench/pytorch.py times, each with its input."""

from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any, NamedTuple

import diffusers
import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn


class Model(NamedTuple):
    name: str
    trains: bool
    make: Callable[[], Any]
    inputs: Callable[[], tuple[Tensor, ...]]


class UNet3d(nn.Module):
    """With the stages of nnU-Net: two of convolution, instance norm and leaky ReLU."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 64)) -> None:
        super().__init__()
        steps = list(zip((1, *widths), widths, strict=False))
        self.down = nn.ModuleList(self.stage(a, b, 1 if a == 1 else 2) for a, b in steps)
        self.widen = nn.ModuleList(nn.ConvTranspose3d(b, a, 2, 2) for a, b in steps[:0:-1])
        self.up = nn.ModuleList(self.stage(2 * a, a, 1) for a, _ in steps[:0:-1])
        self.head = nn.Conv3d(widths[0], 3, 1)

    @staticmethod
    def stage(inputs: int, width: int, stride: int) -> nn.Module:
        layers: list[nn.Module] = []
        for convolution in nn.Conv3d(inputs, width, 3, stride, 1), nn.Conv3d(width, width, 3, 1, 1):
            layers += convolution, nn.InstanceNorm3d(width, affine=True), nn.LeakyReLU(inplace=True)
        return nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Any:
        skips = []
        for stage in self.down:
            x = stage(x)
            skips.append(x)
        for widen, stage, skip in zip(self.widen, self.up, skips[-2::-1], strict=True):
            x = stage(torch.cat((widen(x), skip), 1))
        return self.head(x)


class PointLayers(nn.Module):
    """As PointNet and PointNet++ have them: a layer for each width, and the most of each group."""

    def __init__(self, rank: int, *widths: int) -> None:
        super().__init__()
        convolution, norm = [(nn.Conv1d, nn.BatchNorm1d), (nn.Conv2d, nn.BatchNorm2d)][rank - 1]
        self.convolutions = nn.ModuleList(convolution(a, b, 1) for a, b in pairwise(widths))
        self.norms = nn.ModuleList(norm(width) for width in widths[1:])

    def forward(self, x: Tensor) -> Tensor:
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = nn.functional.relu(norm(convolution(x)))
        return x.max(2).values


def _perceptron(width: int = 128, depth: int = 4) -> nn.Module:
    layers = [(nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU()) for _ in range(depth)]
    return nn.Sequential(*chain(*layers), nn.Linear(width, 10))


def _random(*shape: int) -> Callable[[], tuple[Tensor, ...]]:
    return lambda: (torch.randn(shape),)


def _images(batch: int) -> Callable[[], tuple[Tensor, ...]]:
    return _random(batch, 3, 224, 224)


def _channels_last(name: str, make: Callable[[], Any], batch: int) -> Model:
    return Model(
        name,
        True,
        lambda: make().to(memory_format=torch.channels_last),
        lambda: (_images(batch)()[0].to(memory_format=torch.channels_last),),
    )


def _tokens(batch: int) -> Callable[[], tuple[Tensor, ...]]:
    return lambda: (torch.randint(1000, (batch, 128)),)


def _vision(name: str) -> Callable[[], Any]:
    return lambda: torchvision.models.get_model(name)


def _timm(name: str) -> Callable[[], Any]:
    return lambda: timm.create_model(name)


def _text(kind: str, **sizes: int) -> Callable[[], Any]:
    return lambda: transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(kind, **sizes)
    )


def _diffusion() -> Any:
    return diffusers.UNet2DModel(block_out_channels=(64, 128, 128, 256), layers_per_block=1)


_SMALL = {
    "vocab_size": 1000,
    "hidden_size": 512,
    "intermediate_size": 1376,
    "num_hidden_layers": 4,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 64,
}

IMAGE_NETWORKS = [
    _channels_last("MobileNetV2, channels last", _vision("mobilenet_v2"), 8),
    _channels_last("timm EfficientNet-B0, channels last", _timm("efficientnet_b0"), 8),
]
# Those whose training spends the most on normalization.
NORMALIZING = [
    Model("PointNet", True, lambda: PointLayers(1, 3, 64, 128, 1024), _random(16, 3, 1024)),
    Model("PointNet++ block", True, lambda: PointLayers(2, 6, 64, 64, 128), _random(8, 6, 32, 512)),
    Model("MLP with batch norm", True, _perceptron, _random(8192, 128)),
    *IMAGE_NETWORKS,
]
CONVOLUTIONAL = [
    Model("ResNet-50", True, _vision("resnet50"), _images(4)),
    Model("DenseNet-121", True, _vision("densenet121"), _images(4)),
    Model("EfficientNet-B0", True, _vision("efficientnet_b0"), _images(4)),
    Model("timm RegNetY-1.6GF", True, _timm("regnety_016"), _images(4)),
    Model("3-D U-Net", True, UNet3d, _random(2, 1, 48, 48, 48)),
]
OTHERS = [
    Model("ConvNeXt-T", True, _vision("convnext_tiny"), _images(2)),
    Model("small Llama", True, _text("llama", **_SMALL), _tokens(2)),
    Model("MobileNetV3-L", False, _vision("mobilenet_v3_large"), _images(1)),
    Model("Swin-T", False, _vision("swin_t"), _images(1)),
    Model("timm ConvNeXt-T", False, _timm("convnext_tiny"), _images(1)),
    Model("BERT-base", False, _text("bert"), _tokens(1)),
    Model("small Gemma 3", False, _text("gemma3_text", **_SMALL), _tokens(1)),
    Model("diffusers U-Net", False, _diffusion, lambda: (torch.randn(1, 3, 64, 64), torch.ones(1))),
]
