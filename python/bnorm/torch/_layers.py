"""How each kind of layer reaches the library. These go ahead of its own class among the bases."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor, nn
from torch.fx import Proxy

from bnorm._activations import Activation, name_and_alpha
from bnorm.torch import _neighbours, _node, _twins
from bnorm.torch._abi import are_plain, is_traced
from bnorm.torch._formulas import Inputs, Kind, Norm, Results

Run = Callable[[Norm, Inputs], Results]

# Our own layer classes. A subclass of one may compute something else.
CLASSES: set[type] = set()


class Layer:
    if TYPE_CHECKING:
        _original: ClassVar[type[nn.Module]]  # The class that this one replaces.

        def __getattr__(self, name: str) -> Any: ...

    _function = ""  # What that class calls in torch.nn.functional.
    _takes_followers = True

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():
            return _run(self, input)
        return self._plain_forward(input)  # type: ignore[no-any-return]

    def _is_patched(self) -> bool:
        return _neighbours.is_patched(self._original, self._function)

    def _takes(self, x: Tensor) -> bool:
        return not is_traced() and x is not None and are_plain(x) and not self._is_patched()

    def _compute(self, x: Tensor, activation: Activation, run: Run = _node.normalize) -> Tensor:
        return run(*self._describe(x, name_and_alpha(activation)))[0]

    def _describe(self, x: Tensor, fused: tuple[str, float]) -> tuple[Norm, Inputs]:
        raise NotImplementedError

    def _decline(self, x: Tensor) -> Any:
        leaf = _twins.record_as_leaf(self, x) if isinstance(x, Proxy) else None
        return self._original.forward(self, x) if leaf is None else leaf

    def _get_name(self) -> str:
        return f"bnorm.{type(self).__name__}" if type(self) in CLASSES else type(self).__name__


def _run(layer: Any, x: Tensor) -> Tensor:
    y: Tensor
    if not isinstance(layer, Layer):  # A wrapper has kept this forward since before `revert`.
        y = type(layer).forward(layer, x)
    else:
        y = layer._compute(x, None) if layer._takes(x) else layer._decline(x)
    return y


class Batch(Layer):
    _function = "batch_norm"

    def _describe(self, x: Tensor, fused: tuple[str, float]) -> tuple[Norm, Inputs]:
        """This counts the step, because a checkpoint's second run may end within the node."""
        self._check_input_dim(x)
        mean, variance, momentum = self.running_mean, self.running_var, self.momentum
        if self.training and not self.track_running_stats:
            mean = variance = None
        elif self.training and (steps := self.num_batches_tracked) is not None:
            steps.add_(1)
            momentum = 1 / float(steps) if momentum is None else momentum
        frozen = not self.training and (mean is not None or variance is not None)
        return (
            Norm(Kind.batch, self.eps, (), 0, frozen, momentum or 0.0, *fused),
            Inputs(x, self.weight, self.bias, mean, variance),
        )


# Whatever is in its place later is a patch, which must run.
_INSTANCE_FORWARD = None if _neighbours.is_patched(nn.InstanceNorm1d) else nn.InstanceNorm1d.forward


class Instance(Layer):
    _function = "instance_norm"

    def _takes(self, x: Tensor) -> bool:
        if not super()._takes(x):
            return False
        rank = self._get_no_batch_dim()
        # PyTorch warns of other channels, or raises.
        return bool(x.dim() >= rank and x.shape[-rank] == self.num_features)

    def _decline(self, x: Tensor) -> Any:
        # PyTorch 2.6 traces the original's private methods only if they are called on its class.
        original: Any = self._original
        if (
            torch.compiler.is_compiling()
            and original.forward is _INSTANCE_FORWARD
            and x.dim() == original._get_no_batch_dim(self) + 1
            and x.shape[1] == self.num_features
        ):
            return original._apply_instance_norm(self, x)
        return super()._decline(x)

    def _compute(self, x: Tensor, activation: Activation, run: Run = _node.normalize) -> Tensor:
        self._check_input_dim(x)
        if x.dim() == self._get_no_batch_dim():
            return super()._compute(x.unsqueeze(0), activation, run).squeeze(0)
        return super()._compute(x, activation, run)

    def _describe(self, x: Tensor, fused: tuple[str, float]) -> tuple[Norm, Inputs]:
        frozen = not self.training and self.track_running_stats
        return (
            Norm(Kind.instance, self.eps, (), 0, frozen, self.momentum or 0.0, *fused),
            Inputs(x, self.weight, self.bias, self.running_mean, self.running_var),
        )


class Group(Layer):
    _function = "group_norm"

    def _describe(self, x: Tensor, fused: tuple[str, float]) -> tuple[Norm, Inputs]:
        norm = Norm(Kind.group, self.eps, (), self.num_groups, False, 0.0, *fused)
        return norm, Inputs(x, self.weight, self.bias)


class Rows(Layer):
    _function = "layer_norm"

    def _describe(self, x: Tensor, fused: tuple[str, float]) -> tuple[Norm, Inputs]:
        norm = Norm(Kind.layer, self.eps, self.normalized_shape, 0, False, 0.0, *fused)
        return norm, Inputs(x, self.weight, self.bias)


class RootMeanSquare(Layer):
    _function = "rms_norm"

    def _describe(self, x: Tensor, fused: tuple[str, float]) -> tuple[Norm, Inputs]:
        norm = Norm(Kind.rms, self.eps, self.normalized_shape, 0, False, 0.0, *fused)
        return norm, Inputs(x, self.weight)
