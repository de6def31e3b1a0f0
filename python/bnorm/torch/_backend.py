"""The backend "bnorm" of torch.compile.

It turns each normalization of Dynamo's graph into a call of our function of that name, which gets
the add and the activation next to it as keywords. The graph then runs eagerly.
"""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.utils.checkpoint import checkpoint

from bnorm._activations import name_and_alpha
from bnorm.torch import _functional, _graph

# The library has the slopes of only these after a residual.
_PIECEWISE_LINEAR = "relu", "relu6", "leaky_relu"


@dataclass
class Finding:
    """What became of one call of a normalization, or a graph break that may hide some."""

    place: str
    function: str
    fused: list[str] = field(default_factory=list)  # "add", and the activation.
    left: str = ""  # What was not fused, and why.

    def __str__(self) -> str:
        left = f"; left {self.left}" if self.left else ""
        return f"{self.place}: {' + '.join([self.function, *self.fused])}{left}."


def _place_of(node: Node) -> str:
    """The path of the module that calls it, or else the line."""
    if modules := list(node.meta.get("nn_module_stack", {}).values()):
        words = re.findall(r"\w+", modules[-1][0])
        if path := [word for word in words if word not in ("L", "getattr", "_modules")][1:]:
            return ".".join(path)
    lines = re.findall(r'File "(?:.*/)?(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    return ":".join(lines[-1]) if lines else node.name


def _absorb(norm: Node, follower: Node, **keywords: Any) -> None:
    follower.replace_all_uses_with(norm)
    norm.graph.erase_node(follower)
    norm.kwargs = {**norm.kwargs, **keywords}


def _follower(norm: Node, matches: Callable[[Node], object]) -> Node | None:
    """The first user that matches."""
    users = sorted(norm.users)
    follower = next(filter(matches, users), None)
    if (
        follower
        and follower is users[0]
        and follower.args[0] is norm
        and _graph.is_in_place(follower)
    ):
        # The others read what it has written.
        norm.replace_all_uses_with(follower, lambda user: user is not follower)
    return follower


def _why_not(add: Node, first: Node, last: Node) -> str:
    """Why an add and a normalization, which are `first` and `last` in some order, stay apart."""
    terms = _graph.terms_of(add)
    assert terms
    if not _graph.are_alike(*terms):
        return "its terms differ in type, shape or layout"
    if _graph.is_in_place(add) and not _graph.is_private(terms[0]):
        return "it writes to a tensor that other code can see"
    if not _graph.can_wait(first, last):
        return "other operations run in between"
    return ""


def _fuse_add_after(norm: Node, finding: Finding) -> None:
    add = _follower(norm, _graph.terms_of)
    if add is None:
        return
    others: list[Any] = [term for term in add.args if term is not norm]
    is_needed = len(norm.users) > 1 or not others
    if why := "other code needs the value before it" if is_needed else _why_not(add, norm, add):
        finding.left = f"an add, because {why}"
    else:
        add.prepend(norm)
        _absorb(norm, add, residual=others[0])
        finding.fused.append("add")


def _fuse_activation(norm: Node, finding: Finding) -> None:
    follower = _follower(norm, _graph.activation_of)
    if follower is None:
        return
    activation = _graph.activation_of(follower)
    name, _ = name_and_alpha(activation)
    if len(norm.users) > 1:
        finding.left = f"{name}, because other code needs the value before it"
    elif not _graph.are_in_one_mode(norm, follower):
        finding.left = f"{name}, because a mode may change in between"
    elif "residual" in norm.kwargs and name not in _PIECEWISE_LINEAR:
        finding.left = f"{name}, because it is not linear in pieces and follows an add"
    else:
        _absorb(norm, follower, activation=activation)
        finding.fused.append(name)


def _fuse_add_before(norm: Node, finding: Finding) -> None:
    add: Any = norm.args[0]
    terms = _graph.terms_of(add)
    if terms is None:
        return
    # The sum becomes a second result, so its gradient no longer includes the part through the
    # normalization. Only further adds may take it, because they cannot show it to anyone.
    first, *others = sorted(add.users)
    is_hidden = add not in norm.all_input_nodes[1:] and all(
        "residual" in user.kwargs or _graph.name_of(user) == "add" for user in others
    )
    if first is not norm or not is_hidden:
        finding.left = "an add, because other code needs the sum"
    elif why := _why_not(add, add, norm):
        finding.left = f"an add, because {why}"
    else:
        graph = norm.graph
        with graph.inserting_after(norm):
            y, total = (graph.call_function(operator.getitem, (norm, i)) for i in range(2))
        y.meta, total.meta = norm.meta.copy(), add.meta.copy()
        norm.replace_all_uses_with(y, lambda user: user not in (y, total))
        norm.args, norm.kwargs = (terms[0], *norm.args[1:]), {**norm.kwargs, "residual": terms[1]}
        add.replace_all_uses_with(total)
        graph.erase_node(add)
        finding.fused.insert(0, "add")


def _fuse(norm: Node) -> Finding:
    name = _graph.name_of(norm)
    finding = Finding(_place_of(norm), name)
    if _graph.example_of(norm).device.type != "cpu":
        finding.left = "all to PyTorch, because it is not on the CPU"
    elif norm.target.__module__ == "torch" and name != "rms_norm":
        finding.left = f"all to PyTorch, because it calls torch.{name}, which enable() reaches"
    else:
        if any(user.op == "output" for user in norm.users):
            finding.left = "whatever follows, because the graph ends here"
        if name == "batch_norm":
            _fuse_add_after(norm, finding)
        _fuse_activation(norm, finding)
        if name in ("layer_norm", "rms_norm"):
            _fuse_add_before(norm, finding)
        norm.target = getattr(_functional, name)
    return finding


def _checkpoint(body: GraphModule, *inputs: Any, **options: Any) -> Any:
    """Dynamo's own node leaves the recomputation, or its random state, to a compiler."""
    # A checkpoint refuses inputs that change, as the buffers among these may.
    places = [i for i, t in enumerate(inputs) if isinstance(t, Tensor) and t.requires_grad]
    others = [None if i in places else value for i, value in enumerate(inputs)]

    def run(*tensors: Tensor) -> Any:
        given = dict(zip(places, tensors, strict=True))
        return body(*(given.get(i, value) for i, value in enumerate(others)))

    if "_checkpoint_context_fn" in body.meta:
        options["context_fn"] = body.meta["_checkpoint_context_fn"]
    return checkpoint(run, *(inputs[i] for i in places), **options)


def _rewrite(module: GraphModule) -> list[Finding]:
    graph = module.graph
    for node in list(graph.nodes):
        if _graph.is_idle_dropout(node):
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)
        elif getattr(node.target, "__name__", "") == "tag_activation_checkpoint":
            node.target = _checkpoint
    # From the end, so that of two normalizations that are added, the later one takes the add.
    norms = [node for node in graph.nodes if _graph.name_of(node) in _graph.NORMS]
    findings = [_fuse(norm) for norm in reversed(norms)][::-1]
    graph.lint()
    module.recompile()
    for child in module.children():
        if isinstance(child, GraphModule):
            findings += _rewrite(child)
    return findings


def backend(module: GraphModule, _: Sequence[Any], **_options: Any) -> Callable[..., Any]:
    """What `torch.compile(model, backend="bnorm")` calls. Inductor's modes mean nothing to it."""
    _rewrite(module)
    return module.forward


def explain(model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Finding]:
    """Calls the model once through the backend, and says what became of each normalization.

    It clears what torch.compile has cached.
    """
    findings: list[Finding] = []

    def record(module: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        findings.extend(_rewrite(module))
        return module.forward

    torch.compiler.reset()
    breaks = torch._dynamo.utils.counters["graph_break"]
    earlier = breaks.copy()
    try:
        torch.compile(getattr(model, "_orig_mod", model), backend=record)(*args, **kwargs)
    finally:
        torch.compiler.reset()
    for message in breaks - earlier:
        why = message.strip().splitlines()[0].rstrip(".")
        left = f"any loop around it, such as a Sequential, to PyTorch. The reason is: {why}"
        findings.append(Finding("torch.compile", "graph break", left=left))
    return findings
