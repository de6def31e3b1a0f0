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
from bnorm.torch import _formulas, _layers, _neighbours, _node, _twins
from bnorm.torch._formulas import Inputs, Kind, Norm
from bnorm.torch._layers import Layer, Run


class _Timm(Layer):
    def _takes(self, x: Tensor) -> bool:
        # That option changes the types under autocast.
        return not self.__dict__.get("_fast_norm") and super()._takes(x)


class _Activating(_Timm):
    """It ends with its children `drop` and `act`."""

    _takes_followers = False

    def _compute(self, x: Tensor, activation: Activation, run: Run = _node.normalize) -> Tensor:
        children = [self.drop, self.act]
        if _neighbours.up_to_activation(children) != children:
            return self.act(self.drop(super()._compute(x, None, run)))  # type: ignore[no-any-return]
        if own := _neighbours.activation_of(children):
            return super()._compute(x, own, run)
        return _neighbours.run_unfused(children, super()._compute(x, None, run))


class _Channels(_layers.Rows):
    """Layer normalization over the channels of an image."""

    def _compute(self, x: Tensor, activation: Activation, run: Run = _node.normalize) -> Tensor:
        return super()._compute(x.permute(0, 2, 3, 1), activation, run).permute(0, 3, 1, 2)


class _ScalingLast(Layer):
    """The RMS normalization of a language model, which computes in f32."""

    _kind: int = Kind.rms_scaling_last

    def _takes(self, x: Tensor) -> bool:
        # Each class has its own rules for other types.
        return super()._takes(x) and x.dtype == self.weight.dtype != torch.float64

    def _describe(self, x: Tensor, fused: tuple[str, float]) -> tuple[Norm, Inputs]:
        weight, eps = self.weight, self.__dict__.get("variance_epsilon", self.__dict__.get("eps"))
        return Norm(self._kind, eps, weight.shape, 0, False, 0.0, *fused), Inputs(x, weight)


class _ScalingFirst(_ScalingLast):
    _kind = Kind.rms_scaling_first


class _AddingOne(_ScalingLast):
    _kind = Kind.rms_adding_one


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
    _twins.keep_argument_name(made)
    if issubclass(made, _layers.Batch):
        made._check_input_dim = _check_is_image
    _layers.CLASSES.add(made)
    return made


def _check_is_image(_: object, x: Tensor) -> None:
    torch._assert(x.dim() == 4, f"expected 4D input (got {x.dim()}D input)")


def recipes_for(layer: nn.Module) -> list[str]:
    """Those that the layer's name suggests."""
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
    return recipes if recipes and len(inspect.signature(kind.forward).parameters) == 2 else []


def replacement(layer: nn.Module) -> Any:
    """Our class for it, or None."""
    kind: type = type(layer)
    candidates = (layer_class(kind, recipe) for recipe in recipes_for(layer))
    return next((ours for ours in candidates if _computes_the_same(layer, ours)), None)


def _computes_the_same(layer: nn.Module, ours: Any) -> bool:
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
    results = [mine._compute(x, None, _formulas.compose), *mine._buffers.values()]
    expected = [type(layer).forward(theirs, x), *theirs._buffers.values()]
    return all(
        a is b or (a.dtype == b.dtype and a.stride() == b.stride() and torch.equal(a, b))
        for a, b in zip(results, expected, strict=True)
    )
