"""Drop-in normalization layers for PyTorch. Tensors on other devices go to its own kernels."""

from bnorm.torch._functional import batch_norm, layer_norm
from bnorm.torch._modules import (
    BatchNorm1d,
    BatchNorm2d,
    BatchNorm3d,
    BatchNormAddReLU,
    LayerNorm,
    SyncBatchNorm,
    convert,
)

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "BatchNormAddReLU",
    "LayerNorm",
    "SyncBatchNorm",
    "batch_norm",
    "convert",
    "layer_norm",
]
