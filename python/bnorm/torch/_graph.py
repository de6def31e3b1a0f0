"""What the nodes of Dynamo's graphs do, as far as fusion needs to know."""

import inspect
from collections.abc import Callable, Iterator
from itertools import product, starmap
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from bnorm._activations import Activation
from bnorm.torch import _neighbours

_HOMES = "torch", "torch.nn.functional", "torch._C._nn", "_operator"

# Each takes the arguments after the input.
_ACTIVATIONS: dict[str, Callable[..., Activation]] = {
    "relu": lambda inplace=False: "relu",
    "relu6": lambda inplace=False: "relu6",
    "hardtanh": lambda min_val=-1, max_val=1, inplace=False: _neighbours.clip(min_val, max_val),
    "leaky_relu": lambda negative_slope=0.01, inplace=False: ("leaky_relu", negative_slope),
    "elu": lambda alpha=1.0, inplace=False: ("elu", alpha),
    "silu": lambda inplace=False: "silu",
    "gelu": lambda approximate="none": _neighbours.gelu(approximate),
    "hardswish": lambda inplace=False: "hardswish",
    "mish": lambda inplace=False: "mish",
}
_DROPOUTS = "dropout", "dropout1d", "dropout2d", "dropout3d"

NORMS = "batch_norm", "instance_norm", "group_norm", "layer_norm", "rms_norm"
# These only read their arguments, and the first ones return new memory.
_FRESH = {"conv1d", "conv2d", "conv3d", "linear", "matmul", "add", "sub", "mul"}
_PURE = {*_FRESH, "avg_pool2d", "max_pool2d", "interpolate", "pad", "getitem", "size", "item"}


def name_of(node: object) -> str:
    """That of the method of Tensor, or the function of PyTorch or Python, that it calls."""
    if not isinstance(node, Node) or not node.args or "out" in node.kwargs:
        return ""
    target: Any = node.target
    if node.op == "call_function" and getattr(target, "__module__", None) in _HOMES:
        return getattr(target, "__name__", "")
    return target if node.op == "call_method" else ""


def example_of(node: object) -> Any:
    return node.meta.get("example_value") if isinstance(node, Node) else None


def _settings(node: Node, function: Callable[..., Any]) -> dict[str, Any] | None:
    """The arguments after the input, if they suit the function and are known before the run."""
    try:
        given = inspect.signature(function).bind(*node.args[1:], **node.kwargs).arguments
    except TypeError:
        return None
    for name, value in given.items():
        if isinstance(value, Node):
            number = example_of(value)
            if not (isinstance(number, torch.SymFloat) and number.node.has_hint()):
                return None
            given[name] = float(number)  # This adds a guard, so another value compiles again.
    return given


def activation_of(node: Node) -> Activation:
    function = _ACTIVATIONS.get(name_of(node).removesuffix("_"))
    settings = None if function is None else _settings(node, function)
    return None if function is None or settings is None else function(**settings)


def is_idle_dropout(node: Node) -> bool:
    """Whether it returns its input."""
    if name_of(node) not in _DROPOUTS:
        return False
    settings = _settings(node, lambda p=0.5, training=True, inplace=False: None) or {}
    return settings.get("p") == 0 or settings.get("training") is False


def terms_of(node: object) -> tuple[Node, Node] | None:
    """Those of a plain sum of two tensors."""
    if isinstance(node, Node) and name_of(node) in ("add", "add_", "iadd") and not node.kwargs:
        terms: Any = node.args
        if len(terms) == 2 and all(isinstance(example_of(term), Tensor) for term in terms):
            return terms[0], terms[1]
    return None


def is_in_place(node: Node) -> bool:
    """Whether this add or activation writes to its first argument, and returns that."""
    name = name_of(node)
    settings = _settings(node, _ACTIVATIONS[name]) if name in _ACTIVATIONS else None
    return name == "iadd" or name.endswith("_") or bool(settings and settings.get("inplace"))


def is_private(value: Node) -> bool:
    """Whether its one user alone can reach its memory."""
    return len(value.users) == 1 and name_of(value) in (*_FRESH, *NORMS)


def are_alike(*nodes: Node) -> bool:
    """Whether they have one type, shape and layout in every run of the graph."""
    from torch.fx.experimental.symbolic_shapes import statically_known_true  # It is slow to import.

    first, *others = map(example_of, nodes)
    return all(
        (t.dtype, t.device, t.layout, t.dim())
        == (first.dtype, first.device, first.layout, first.dim())
        and all(
            statically_known_true(size == own_size)
            and (statically_known_true(size == 1) or statically_known_true(step == own_step))
            for size, step, own_size, own_step in zip(
                first.shape, first.stride(), t.shape, t.stride(), strict=True
            )
        )
        for t in others
    )


def _between(first: Node, last: Node) -> Iterator[Node]:
    while (first := first.next) is not last:
        if first.op not in ("placeholder", "get_attr"):
            yield first


def are_in_one_mode(first: Node, last: Node) -> bool:
    """What switches gradients or autocast returns no tensor and no number."""
    values = Tensor, torch.SymInt, torch.SymFloat, int, float, tuple, list
    return all(isinstance(example_of(node), values) for node in _between(first, last))


def can_wait(first: Node, last: Node) -> bool:
    """Whether `first` would read the same values, unnoticed, if it ran just before `last`."""
    # A normalization may write its running statistics.
    written = first.all_input_nodes[1:] if name_of(first) in NORMS else []
    return all(
        name_of(node) in _PURE
        and not any(starmap(_share_memory, product(written, node.all_input_nodes)))
        for node in _between(first, last)
    )


def _share_memory(*nodes: Node) -> bool:
    a, b = map(example_of, nodes)
    is_alias_of = torch._C._is_alias_of  # type: ignore[attr-defined]
    return isinstance(a, Tensor) and isinstance(b, Tensor) and is_alias_of(a, b)
