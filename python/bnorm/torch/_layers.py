"""How each kind of layer reaches the library. These go ahead of its own class among the bases."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor, nn
from torch.fx import Proxy

from bnorm._activations import Activation
from bnorm.torch import _direct, _kernels, _twins
from bnorm.torch._formulas import Inputs, Kind, Norm, Results

Run = Callable[[Norm, Activation, Inputs], Results | None]

# Our own layer classes. A subclass of one may compute something else.
CLASSES: set[type] = set()

# On fewer elements, the pass that a fusion saves takes less time than the Python around it.
_FEWEST_TO_FUSE = 1 << 20


class Layer:
    """`_plain_forward` is the forward of the class that this one replaces."""

    if TYPE_CHECKING:
        _original: ClassVar[type[nn.Module]]

        def __getattr__(self, name: str) -> Any: ...

    # Whether enable() makes the replaced class as fast, when there is nothing to fuse.
    _has_kernel = True
    _adds_before = False
    _adds_after = False

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():
            y = self._forward_if_ours(input)
            if y is not None:
                return y
        return self._plain_forward(input)  # type: ignore[no-any-return]

    def _forward_if_ours(self, x: Tensor) -> Tensor | None:
        if torch.compiler.is_compiling():
            return None
        if isinstance(x, Proxy):
            return _twins.record_as_leaf(self, x)
        return self._fuse(x, None, None)

    def _fuse(self, x: Tensor, activation: Activation, residual: Tensor | None) -> Tensor | None:
        """Returns None, having changed nothing, if the layer's own class must do the work."""
        if type(x) is not Tensor:
            return None
        if activation is None and residual is None and self._has_kernel and _kernels.is_enabled():
            return None
        return self._compute(_direct.run, x, activation, residual)

    def _gains_by_fusing(self, x: Tensor) -> bool:
        """A tracer would record the question, so none may be watching."""
        return not (self._has_kernel and _kernels.is_enabled()) or x.numel() >= _FEWEST_TO_FUSE

    def _compute(
        self, run: Run, x: Tensor, activation: Activation, residual: Tensor | None
    ) -> Tensor | None:
        raise NotImplementedError

    def _get_name(self) -> str:
        return f"bnorm.{type(self).__name__}" if type(self) in CLASSES else type(self).__name__


def first(results: Results | None) -> Tensor | None:
    return None if results is None else results[0]


class Batch(Layer):
    _adds_after = True

    def _compute(
        self, run: Run, x: Tensor, activation: Activation, residual: Tensor | None
    ) -> Tensor | None:
        self._check_input_dim(x)
        norm, inputs = self._describe(x, residual)
        y = first(run(norm, activation, inputs))
        if y is not None:
            self._count_step()
        return y

    def _describe(self, x: Tensor, residual: Tensor | None) -> tuple[Norm, Inputs]:
        mean, variance, momentum = self.running_mean, self.running_var, self.momentum
        if self.training and not self.track_running_stats:
            mean = variance = None
        elif self.training and momentum is None and self.num_batches_tracked is not None:
            momentum = 1 / float(self.num_batches_tracked + 1)
        frozen = not self.training and (mean is not None or variance is not None)
        return (
            Norm(Kind.BATCH, self.eps, (), 0, frozen, momentum or 0.0),
            Inputs(x, self.weight, self.bias, mean, variance, residual),
        )

    def _count_step(self) -> None:
        if self.training and self.track_running_stats:
            steps = self.num_batches_tracked
            if steps is not None:
                steps.add_(1)


class Instance(Layer):
    _has_kernel = False  # PyTorch would copy the input, and repeat the parameters.

    def _compute(
        self, run: Run, x: Tensor, activation: Activation, residual: Tensor | None
    ) -> Tensor | None:
        self._check_input_dim(x)
        is_one_sample = x.dim() == self._get_no_batch_dim()
        batch = x.unsqueeze(0) if is_one_sample else x
        if batch.shape[1] != self.num_features:
            return None
        frozen = not self.training and self.track_running_stats
        norm = Norm(Kind.INSTANCE, self.eps, (), 0, frozen, self.momentum or 0.0)
        inputs = Inputs(batch, self.weight, self.bias, self.running_mean, self.running_var)
        y = first(run(norm, activation, inputs))
        return y.squeeze(0) if is_one_sample and y is not None else y


class Group(Layer):
    def _compute(
        self, run: Run, x: Tensor, activation: Activation, residual: Tensor | None
    ) -> Tensor | None:
        norm = Norm(Kind.GROUP, self.eps, (), self.num_groups)
        return first(run(norm, activation, Inputs(x, self.weight, self.bias)))


class Rows(Layer):
    _adds_before = True

    def _compute(
        self, run: Run, x: Tensor, activation: Activation, residual: Tensor | None
    ) -> Tensor | None:
        norm = Norm(Kind.LAYER, self.eps, self.normalized_shape)
        return first(run(norm, activation, Inputs(x, self.weight, self.bias, None, None, residual)))


class RootMeanSquare(Layer):
    _adds_before = True

    def _compute(
        self, run: Run, x: Tensor, activation: Activation, residual: Tensor | None
    ) -> Tensor | None:
        norm = Norm(Kind.RMS, self.eps, self.normalized_shape)
        return first(run(norm, activation, Inputs(x, self.weight, None, None, None, residual)))
