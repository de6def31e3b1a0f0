"""Batch, layer, group and instance normalization on NumPy arrays and CPU DLPack tensors.

`bnorm.torch`, which must be imported by name, speeds up PyTorch's models.
"""

from bnorm._call import Gradients
from bnorm._core import version as __version__
from bnorm._functions import (
    batch_norm,
    batch_norm_backward,
    group_norm,
    group_norm_backward,
    instance_norm,
    instance_norm_backward,
    layer_norm,
    layer_norm_backward,
)

__all__ = [
    "Gradients",
    "__version__",
    "batch_norm",
    "batch_norm_backward",
    "group_norm",
    "group_norm_backward",
    "instance_norm",
    "instance_norm_backward",
    "layer_norm",
    "layer_norm_backward",
]
