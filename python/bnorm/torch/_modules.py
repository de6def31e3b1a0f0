"""The layers. Each keeps the options, parameters and buffers of PyTorch's own.

Pickled models name these classes, and this module.
"""

import sys
from collections.abc import Iterator
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.fx import Proxy
from torch.nn.modules.batchnorm import _BatchNorm

from bnorm.torch import _foreign, _layers, _node, _synchronized, _twins
from bnorm.torch._formulas import Inputs

Model = TypeVar("Model", bound=nn.Module)

# A lazy layer takes this class when it first runs.
BECOMES = "cls_to_become"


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


class _WithActivation(nn.Module):
    def named_children(self) -> Iterator[tuple[str, nn.Module]]:
        # The converters of PyTorch and timm put a plain layer in the place of any _BatchNorm. This
        # is the only method of ours that they call.
        if sys._getframe(1).f_code.co_name == "convert_sync_batchnorm":
            raise TypeError(
                f"this converter would drop the activation of a {type(self).__name__}; "
                "use bnorm.torch.SyncBatchNorm.convert_sync_batchnorm"
            )
        return super().named_children()


class BatchNormAddReLU(_WithActivation, _AnyRank):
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
        norm, (_, weight, bias, mean, variance, *_) = self._describe(x, ("relu", 0.0))
        return _node.normalize(norm, Inputs(x, weight, bias, mean, variance, residual))[0]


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

    def _takes(self, x: Tensor) -> bool:
        return not self._is_shared() and super()._takes(x)

    def _decline(self, x: Tensor) -> Any:
        if isinstance(x, Proxy) or not (x.is_cpu and self._is_shared()):
            return super()._decline(x)
        return _synchronized.normalize(*self._describe(x, ("", 0.0)), self.process_group)

    @classmethod
    def convert_sync_batchnorm(cls, module: Model, process_group: Any = None) -> Model:
        """Synchronizes every batch normalization layer of `module`, in place.

        It raises TypeError, having changed nothing, if it does not know what one of them computes.
        """
        found = [
            (layer, cls._synchronized_class(name, layer))
            for name, layer in module.named_modules()
            if isinstance(layer, _BatchNorm)
        ]
        for layer, kind in found:
            setattr(layer, BECOMES if getattr(layer, BECOMES, None) else "__class__", kind)
            layer.process_group = process_group
        return module

    @classmethod
    def _synchronized_class(cls, name: str, layer: nn.Module) -> type[nn.Module]:
        kind = type(layer)
        if isinstance(layer, SyncBatchNorm) and kind is not SyncBatchNorm:
            return kind
        if kind is BatchNormAddReLU:
            return SyncBatchNormAddReLU
        kind = getattr(layer, BECOMES, kind)
        if REPLACEMENTS.get(kind, kind) in REPLACEMENTS.values():
            return cls
        if kind in _layers.CLASSES or _foreign.replacement(layer):
            return SyncBatchNormAct
        raise TypeError(
            f"the layer {name!r} is a {kind.__name__}, which may compute more than a batch "
            "normalization; derive its class from bnorm.torch.SyncBatchNorm"
        )


class SyncBatchNormAddReLU(_WithActivation, SyncBatchNorm):
    """What `convert_sync_batchnorm` makes of a BatchNormAddReLU."""

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Tensor:
        if isinstance(input, Proxy):
            return _twins.record_call(self, input, residual)
        y = super().forward(input)
        return torch.relu(y if residual is None else y + residual)


class SyncBatchNormAct(_WithActivation, SyncBatchNorm):
    """What `convert_sync_batchnorm` makes of timm's BatchNormAct2d."""

    def forward(self, x: Tensor) -> Tensor:
        if isinstance(x, Proxy):
            return _twins.record_call(self, x)
        return self.act(self.drop(super().forward(x)))  # type: ignore[no-any-return]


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
