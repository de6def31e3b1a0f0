"""The layers. Each keeps the options, parameters and buffers of PyTorch's own.

Pickled models name these classes, and this module.
"""

import functools
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.fx import Proxy
from torch.nn.modules.batchnorm import _BatchNorm

from bnorm.torch import _functional, _layers, _synchronized, _twins

Model = TypeVar("Model", bound=nn.Module)


class BatchNorm1d(_layers.Batch, nn.BatchNorm1d):
    """A torch.nn.BatchNorm1d."""


class BatchNorm2d(_layers.Batch, nn.BatchNorm2d):
    """A torch.nn.BatchNorm2d."""


class BatchNorm3d(_layers.Batch, nn.BatchNorm3d):
    """A torch.nn.BatchNorm3d."""


class InstanceNorm1d(_layers.Instance, nn.InstanceNorm1d):
    """A torch.nn.InstanceNorm1d."""


class InstanceNorm2d(_layers.Instance, nn.InstanceNorm2d):
    """A torch.nn.InstanceNorm2d."""


class InstanceNorm3d(_layers.Instance, nn.InstanceNorm3d):
    """A torch.nn.InstanceNorm3d."""


class GroupNorm(_layers.Group, nn.GroupNorm):
    """A torch.nn.GroupNorm."""


class LayerNorm(_layers.Rows, nn.LayerNorm):
    """A torch.nn.LayerNorm."""


class RMSNorm(_layers.RootMeanSquare, nn.RMSNorm):
    """A torch.nn.RMSNorm."""


class _AnyRank(_layers.Batch, _BatchNorm):
    def _check_input_dim(self, input: Tensor) -> None:
        if input.dim() < 2:
            raise ValueError(f"expected at least 2D input (got {input.dim()}D input)")


class BatchNormAddReLU(_AnyRank):
    """`relu(batch_norm(input) + residual)` in one pass, at any rank, with BatchNorm2d's options."""

    _plain_forward = _twins.plain_forward(_BatchNorm)

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Tensor:
        if not torch.jit.is_scripting():
            return self._add_and_activate(input, residual)
        y = self._plain_forward(input)
        return torch.relu(y if residual is None else y + residual)

    def _add_and_activate(self, x: Tensor, residual: Tensor | None) -> Tensor:
        if isinstance(x, Proxy):
            return _twins.record_call(self, x, residual)
        self._check_input_dim(x)
        norm, inputs = self._describe(x, residual)
        y, _ = _functional.normalize(norm, "relu", inputs)
        self._count_step()
        return y


class SyncBatchNorm(_AnyRank):
    """As torch.nn.SyncBatchNorm, and also on the CPU.

    It is no subclass of that, because DistributedDataParallel refuses those on the CPU.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, **options
        )
        self.process_group = process_group

    _check_non_zero_input_channels = nn.SyncBatchNorm._check_non_zero_input_channels

    def _is_shared(self) -> bool:
        return (
            self.training
            and dist.is_available()
            and dist.is_initialized()
            and dist.get_world_size(self.process_group) > 1
        )

    def _forward_if_ours(self, x: Tensor) -> Tensor | None:
        if isinstance(x, Proxy) or not (x.is_cpu and self._is_shared()):
            return super()._forward_if_ours(x)
        self._check_input_dim(x)
        y = _synchronized.normalize(*self._describe(x, None), self.process_group)
        self._count_step()
        return y

    def _fuse(self, *arguments: Any) -> Tensor | None:
        return None if self._is_shared() else super()._fuse(*arguments)

    @classmethod
    def convert_sync_batchnorm(cls, module: Model, process_group: Any = None) -> Model:
        """Makes every plain batch normalization layer of `module` one of these, in place."""
        for layer in module.modules():
            layer.__class__ = REPLACEMENTS.get(type(layer), type(layer))
            if type(layer) in (BatchNorm1d, BatchNorm2d, BatchNorm3d, SyncBatchNorm):
                layer.__class__ = cls
            elif type(layer) in (BatchNormAddReLU, SyncBatchNormAddReLU):
                layer.__class__ = SyncBatchNormAddReLU
            else:
                continue
            layer.process_group = process_group
        return module


class SyncBatchNormAddReLU(SyncBatchNorm):
    """What either `convert_sync_batchnorm` makes of a BatchNormAddReLU."""

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Tensor:
        if isinstance(input, Proxy):
            return _twins.record_call(self, input, residual)
        y = super().forward(input)
        return torch.relu(y if residual is None else y + residual)


# By the class that each replaces.
REPLACEMENTS: dict[type[nn.Module], type[nn.Module]] = {
    getattr(nn, ours.__name__): ours
    for ours in (
        BatchNorm1d,
        BatchNorm2d,
        BatchNorm3d,
        SyncBatchNorm,
        InstanceNorm1d,
        InstanceNorm2d,
        InstanceNorm3d,
        GroupNorm,
        LayerNorm,
        RMSNorm,
    )
}
for _original, _ours in REPLACEMENTS.items():
    _twins.replaces(_ours, _original)
    _layers.CLASSES.add(_ours)


def _teach_converter() -> None:
    """PyTorch's converter replaces every subclass of _BatchNorm, and would drop our ReLU."""
    theirs = vars(nn.SyncBatchNorm)["convert_sync_batchnorm"].__func__

    @functools.wraps(theirs)
    def convert(cls: type, module: nn.Module, process_group: Any = None) -> Any:
        converted = theirs(cls, module, process_group)
        if isinstance(module, (BatchNormAddReLU, SyncBatchNormAddReLU)):
            converted.__class__ = SyncBatchNormAddReLU
        return converted

    nn.SyncBatchNorm.convert_sync_batchnorm = classmethod(convert)  # type: ignore[assignment]


_teach_converter()
