"""bnorm in PyTorch. `enable()` replaces its CPU kernels, and `convert()` a model's layers.

`torch.compile(model, backend="bnorm")` fuses in any code, and `save_memory()` shrinks training.
"""

from bnorm.torch import _legacy  # noqa: F401 (stored programs name its operators)
from bnorm.torch._backend import backend, explain
from bnorm.torch._convert import convert, report, revert
from bnorm.torch._functional import batch_norm, group_norm, instance_norm, layer_norm, rms_norm
from bnorm.torch._kernels import disable, enable, is_enabled
from bnorm.torch._memory import save_memory
from bnorm.torch._modules import (
    BatchNorm1d,
    BatchNorm2d,
    BatchNorm3d,
    BatchNormAddReLU,
    GroupNorm,
    InstanceNorm1d,
    InstanceNorm2d,
    InstanceNorm3d,
    LayerNorm,
    RMSNorm,
    SyncBatchNorm,
    SyncBatchNormAct,
    SyncBatchNormAddReLU,
)

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "BatchNormAddReLU",
    "GroupNorm",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LayerNorm",
    "RMSNorm",
    "SyncBatchNorm",
    "SyncBatchNormAct",
    "SyncBatchNormAddReLU",
    "backend",
    "batch_norm",
    "convert",
    "disable",
    "enable",
    "explain",
    "group_norm",
    "instance_norm",
    "is_enabled",
    "layer_norm",
    "report",
    "revert",
    "rms_norm",
    "save_memory",
]
