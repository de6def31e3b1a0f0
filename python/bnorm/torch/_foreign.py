"""The layers of timm, torchvision and transformers.

Their names only suggest what they compute, and any release may change that. So we take a layer
only if our formula gives the very bits that its own forward does.
"""

import functools
import inspect
from typing import Any

import torch
from torch import Tensor, nn

from bnorm._activations import Activation
from bnorm.torch import _formulas, _layers, _neighbours, _twins
from bnorm.torch._abi import is_watched
from bnorm.torch._formulas import Inputs, Kind, Norm
from bnorm.torch._layers import Layer, Run


class _Timm(Layer):
    def _fuse(self, x: Tensor, activation: Activation, residual: Tensor | None) -> Tensor | None:
        # That option changes the types under autocast.
        if self.__dict__.get("_fast_norm"):
            return None
        return super()._fuse(x, activation, residual)


class _Activating(_Timm):
    """It ends with its children `drop` and `act`."""

    def _fuse(self, x: Tensor, activation: Activation, residual: Tensor | None) -> Tensor | None:
        drop, act = self.drop, self.act
        drops = not _neighbours.is_transparent(drop)
        if not drops and _neighbours.is_transparent(act):
            return super()._fuse(x, activation, residual)
        if activation is not None or residual is not None:
            return None
        fuses = not (drops or is_watched()) and type(x) is Tensor and self._gains_by_fusing(x)
        own = _neighbours.activation_of(act) if fuses else None
        y = super()._fuse(x, own, None)
        return y if y is None or own else act(drop(y))


class _Channels(_layers.Rows):
    """Layer normalization over the channels of an image."""

    _adds_before = False

    def _compute(
        self, run: Run, x: Tensor, activation: Activation, residual: Tensor | None
    ) -> Tensor | None:
        y = super()._compute(run, x.permute(0, 2, 3, 1), activation, None)
        return None if y is None else y.permute(0, 3, 1, 2)


class _ScalingLast(Layer):
    """The RMS normalization of a language model, which computes in f32."""

    _kind: int = Kind.RMS_SCALING_LAST
    _has_kernel = False
    _adds_before = True

    def _compute(
        self, run: Run, x: Tensor, activation: Activation, residual: Tensor | None
    ) -> Tensor | None:
        weight = self.weight
        # Each class has its own rules for other types.
        if x.dtype != weight.dtype or x.dtype == torch.float64:
            return None
        eps = self.__dict__.get("variance_epsilon", self.__dict__.get("eps"))
        inputs = Inputs(x, weight, None, None, None, residual)
        return _layers.first(run(Norm(self._kind, eps, weight.shape), activation, inputs))


class _ScalingFirst(_ScalingLast):
    _kind = Kind.RMS_SCALING_FIRST


class _AddingOne(_ScalingLast):
    _kind = Kind.RMS_ADDING_ONE


# Pickles have these keys.
_RECIPES: dict[str, tuple[type[Layer], ...]] = {
    "BatchNormAct2d": (_Activating, _layers.Batch),
    "GroupNorm": (_Timm, _layers.Group),
    "GroupNorm1": (_Timm, _layers.Group),
    "GroupNormAct": (_Activating, _layers.Group),
    "GroupNorm1Act": (_Activating, _layers.Group),
    "LayerNorm": (_Timm, _layers.Rows),
    "LayerNormAct": (_Activating, _layers.Rows),
    "LayerNorm2d": (_Timm, _Channels),
    "LayerNormAct2d": (_Activating, _Channels),
    "rms_scaling_last": (_ScalingLast,),
    "rms_scaling_first": (_ScalingFirst,),
    "rms_adding_one": (_AddingOne,),
}


@functools.cache
def layer_class(original: type[nn.Module], recipe: str) -> Any:
    """Pickles name this function."""
    made = _twins.subclass(original, _RECIPES[recipe], (layer_class, original, recipe))
    _twins.replaces(made, original)
    if issubclass(made, _layers.Batch):
        made._check_input_dim = _check_is_image
    _layers.CLASSES.add(made)
    return made


def _check_is_image(_: object, x: Tensor) -> None:
    torch._assert(x.dim() == 4, f"expected 4D input (got {x.dim()}D input)")


def candidates(layer: nn.Module) -> list[Any]:
    """Our classes that the layer's name suggests."""
    kind: Any = type(layer)
    library, name = kind.__module__.partition(".")[0], kind.__name__
    recipes = []
    if library in ("timm", "torchvision") and name in _RECIPES:
        recipes = [name]
    elif library == "transformers" and name.endswith(("RMSNorm", "LayerNorm")):
        state = [(name, t.dim()) for name, t in layer.state_dict().items()]
        has_eps = not vars(layer).keys().isdisjoint(("variance_epsilon", "eps"))
        if state == [("weight", 1)] and has_eps and not layer._modules:
            recipes = [recipe for recipe in _RECIPES if recipe.startswith("rms")]
    if not recipes or len(inspect.signature(kind.forward).parameters) != 2:
        return []
    return [layer_class(kind, recipe) for recipe in recipes]


def computes_the_same(layer: nn.Module, ours: Any) -> bool:
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return all(
                _probe(layer, ours, dtype, training)
                for dtype in (torch.float32, torch.bfloat16)
                for training in (True, False)
            )
    except Exception:  # It wants attributes or an input that the class we know does not.
        return False


def _probe(layer: Any, ours: Any, dtype: torch.dtype, training: bool) -> bool:
    """Runs both on copies with random state. It leaves the global generator alone."""
    generator = torch.Generator().manual_seed(0)

    def random(*shape: int) -> Tensor:
        return (torch.rand(shape, generator=generator, device="cpu") + 0.5).to(dtype)

    def randomized(tensors: dict[str, Any]) -> dict[str, Any]:
        return {
            name: t if t is None else random(*t.shape) if t.dim() else torch.tensor(2, device="cpu")
            for name, t in tensors.items()
        }

    def copy_as(kind: type[nn.Module]) -> Any:
        generator.manual_seed(0)
        return _twins.twin(
            layer,
            kind,
            training=training,
            _fast_norm=False,
            _parameters=randomized(layer._parameters),
            _buffers=randomized(layer._buffers),
            _modules={"drop": nn.Softsign(), "act": nn.Tanh()},
        )

    theirs, mine = copy_as(type(layer)), copy_as(ours)
    if issubclass(ours, (_layers.Batch, _layers.Group)):
        shape = (2, getattr(layer, "num_features", None) or layer.num_channels, 3, 5)
    else:
        row = getattr(layer, "normalized_shape", None) or layer.weight.shape
        shape = (2, *row, 3, 5) if issubclass(ours, _Channels) else (5, 13, *row)
    x = random(*shape) - 0.8
    y = mine._compute(_formulas.compose, x, None, None)
    if issubclass(ours, _Activating):
        y = mine.act(mine.drop(y))
    results = [y, *mine._buffers.values()]
    expected = [type(layer).forward(theirs, x), *theirs._buffers.values()]
    return all(
        a is b or (a.dtype == b.dtype and a.stride() == b.stride() and torch.equal(a, b))
        for a, b in zip(results, expected, strict=True)
    )
