"""The layers. Each keeps the options, parameters and buffers of PyTorch's own."""

from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from bnorm.torch import _tensors
from bnorm.torch._functional import batch_norm, layer_norm
from bnorm.torch._synchronized import Synchronized

Model = TypeVar("Model", bound=nn.Module)


class _Layer(_BatchNorm):
    def _start_step(self) -> tuple[Tensor | None, Tensor | None, float]:
        """Counts a training step, and returns the running statistics to use and their momentum."""
        if not self.training:
            return self.running_mean, self.running_var, 0.0
        if not self.track_running_stats:
            return None, None, 0.0
        momentum = self.momentum
        if self.num_batches_tracked is not None:
            self.num_batches_tracked.add_(1)
            if momentum is None:
                momentum = 1 / float(self.num_batches_tracked)
        return self.running_mean, self.running_var, momentum or 0.0

    def _normalize(self, x: Tensor, residual: Tensor | None = None, relu: bool = False) -> Tensor:
        self._check_input_dim(x)
        mean, variance, momentum = self._start_step()
        training = self.training or mean is None
        return batch_norm(
            x,
            mean,
            variance,
            self.weight,
            self.bias,
            training,
            momentum,
            self.eps,
            residual=residual,
            relu=relu,
        )

    def _check_input_dim(self, input: Tensor) -> None:
        if input.dim() < 2:
            raise ValueError(f"expected at least 2D input (got {input.dim()}D input)")

    def forward(self, input: Tensor) -> Tensor:
        return self._normalize(input)


class BatchNorm1d(nn.BatchNorm1d, _Layer):
    """A torch.nn.BatchNorm1d."""


class BatchNorm2d(nn.BatchNorm2d, _Layer):
    """A torch.nn.BatchNorm2d."""


class BatchNorm3d(nn.BatchNorm3d, _Layer):
    """A torch.nn.BatchNorm3d."""


class BatchNormAddReLU(_Layer):
    """`relu(batch_norm(input) + residual)` in one pass, at any rank, with BatchNorm2d's options."""

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Tensor:
        return self._normalize(input, residual, relu=True)


class SyncBatchNorm(_Layer):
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
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype)
        self.process_group = process_group

    _check_non_zero_input_channels = nn.SyncBatchNorm._check_non_zero_input_channels

    def forward(self, input: Tensor) -> Tensor:
        if not _tensors.are_supported(input, self.weight, self.running_mean):
            return nn.SyncBatchNorm.forward(self, input)  # type: ignore[arg-type]
        is_shared = (
            dist.is_available()
            and dist.is_initialized()
            and dist.get_world_size(self.process_group) > 1
        )
        return self._synchronize(input) if self.training and is_shared else self._normalize(input)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _synchronize(self, x: Tensor) -> Tensor:
        self._check_input_dim(x)
        x = x.contiguous(memory_format=_tensors.format_of(x))
        y: Tensor = Synchronized.apply(  # type: ignore[no-untyped-call]
            x, self.weight, self.bias, *self._start_step(), self.eps, self.process_group
        )
        return y

    @classmethod
    def convert_sync_batchnorm(cls, module: Model, process_group: Any = None) -> Model:
        """Makes every plain batch normalization layer of `module` one of these, in place."""
        for layer in convert(module).modules():
            if type(layer) in (BatchNorm1d, BatchNorm2d, BatchNorm3d, SyncBatchNorm):
                layer.__class__ = cls
                layer.process_group = process_group
        return module


class LayerNorm(nn.LayerNorm):
    """A torch.nn.LayerNorm."""

    def forward(self, input: Tensor) -> Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


_REPLACEMENTS: dict[type[nn.Module], type[nn.Module]] = {
    nn.BatchNorm1d: BatchNorm1d,
    nn.BatchNorm2d: BatchNorm2d,
    nn.BatchNorm3d: BatchNorm3d,
    nn.SyncBatchNorm: SyncBatchNorm,
    nn.LayerNorm: LayerNorm,
}


def convert(model: Model) -> Model:
    """Swaps the model's normalization layers for ours, in place, and returns it.

    Only their class changes, so parameters, hooks and optimizers stay as they are. A subclass may
    compute something else, and is left alone.
    """
    for layer in model.modules():
        layer.__class__ = _REPLACEMENTS.get(type(layer), type(layer))
    return model
