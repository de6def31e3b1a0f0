"""Swaps the classes of a model's layers, and says what came of it."""

from dataclasses import dataclass

from torch import nn
from torch.nn.modules.batchnorm import _NormBase

from bnorm.torch import _blocks, _foreign, _layers, _neighbours
from bnorm.torch._modules import BECOMES, REPLACEMENTS, Model

_PATCHED = "other code has replaced its forward, or the function that it calls"


def _replacement(layer: nn.Module) -> type[nn.Module] | str:
    """Our class for it, or why there is none."""
    kind = type(layer)
    if "forward" in vars(layer):
        return "it has a forward of its own"
    if kind in REPLACEMENTS:
        return _PATCHED if _neighbours.is_patched(kind) else REPLACEMENTS[kind]
    if _foreign.recipes_for(layer):
        if _neighbours.is_patched(kind):
            return _PATCHED
        differs = "its results differ from those of the formulas that bnorm knows"
        return _foreign.replacement(layer) or differs
    if isinstance(layer, tuple(REPLACEMENTS)):
        return "it is a subclass that may compute something else; enable() reaches its kernel"
    return "bnorm does not know its class"


def _is_ours(layer: nn.Module) -> bool:
    return isinstance(layer, _layers.Layer) or vars(layer).get(BECOMES) in REPLACEMENTS.values()


def _is_normalization(module: nn.Module) -> bool:
    if isinstance(module, (_NormBase, _layers.Layer, *REPLACEMENTS)):
        return True
    return "Norm" in type(module).__name__ and not module._modules


def convert(model: Model, *, fuse: bool = False) -> Model:
    """Swaps the model's normalization layers for ours, in place, and returns it.

    Only their class changes, so parameters, hooks, optimizers and state dicts stay as they are.
    A class that may compute something else is left alone.

    With `fuse`, a layer also takes on the activation after it in a Sequential.
    """
    for layer in model.modules():
        if _is_ours(layer) or not _is_normalization(layer):
            continue
        if (becomes := getattr(layer, BECOMES, None)) in REPLACEMENTS:
            setattr(layer, BECOMES, REPLACEMENTS[becomes])
        elif isinstance(ours := _replacement(layer), type):
            layer.__class__ = ours
    if fuse:
        for block in model.modules():
            _blocks.fuse(block)
    return model


def revert(model: Model) -> Model:
    """Undoes `convert`, in place, and returns the model."""
    for module in model.modules():
        if vars(module).get(BECOMES) in REPLACEMENTS.values():
            delattr(module, BECOMES)
        if type(module) in _layers.CLASSES or _blocks.is_fused(module):
            module.__class__ = vars(type(module))["_original"]
    return model


@dataclass(frozen=True)
class Report:
    """Each field goes by the modules' names in the model. Printing it gives a summary."""

    taken: dict[str, str]  # The class of each layer that runs on bnorm.
    left: dict[str, str]  # The reason for each that does not.
    fused: dict[str, str]  # The class of each Sequential that fuses its layers.

    def __str__(self) -> str:
        layers = len(self.taken) + len(self.left)
        lines = [
            f"bnorm has {len(self.taken)} of {layers} normalization layers, "
            f"and fuses in {len(self.fused)} blocks."
        ]
        return "\n".join(lines + [f"Left {name}: {why}." for name, why in self.left.items()])


def report(model: nn.Module) -> Report:
    """Says which layers `convert` took, and why it left the others."""
    found = Report({}, {}, {})
    for name, module in model.named_modules():
        kind = type(module).__name__
        if _blocks.is_fused(module):
            found.fused[name] = kind
        elif type(module) in _layers.CLASSES and module._is_patched():
            found.left[name] = f"{kind}: {_PATCHED}"
        elif _is_ours(module):
            found.taken[name] = kind
        elif _is_normalization(module):
            why = _replacement(module)
            found.left[name] = f"{kind}: {why if isinstance(why, str) else 'it was not converted'}"
    return found
