"""Rewrites a method so that its normalizations, and what follows them, go through `_flow`.

The control flow stays Python's, so unlike a traced graph this holds for every input and mode. A
variable is open while it may hold a pending value. Only a statement that ends that value's life
may take it as it is; before any other use, the variable is resolved.
"""

import ast
import inspect
from collections import Counter
from collections.abc import Collection, Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

from bnorm.torch import _flow, _twins
from bnorm.torch._neighbours import FUNCTIONS

# A rewritten method finds these on `self`, because its globals are not ours to add to.
_PREFIX = "_bnorm_"
HELPERS = {_PREFIX + name: staticmethod(getattr(_flow, name)) for name in _flow.__all__}

_ACTIVATION_NAMES = {function.__name__ for function in FUNCTIONS}
# These can unbind a variable, or let other code see it.
_UNSUPPORTED = (
    *(ast.Delete, ast.Try, ast.Global, ast.Nonlocal, ast.NamedExpr),
    *(ast.Yield, ast.YieldFrom, ast.Await),
)


class Roles(NamedTuple):
    """The names of a block's attributes. They say where a fusion is worth trying."""

    norms: tuple[str, ...]
    activations: tuple[str, ...]
    transparent: tuple[str, ...]


def rewrite(method: FunctionType, roles: Roles) -> FunctionType | None:
    """Returns None if there is nothing to fuse, or the source is missing or has changed."""
    code = method.__code__
    try:
        tree = ast.parse("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        return None
    if not code.co_argcount or _compile(tree, code) != code:
        return None
    definition = next(
        (
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.FunctionDef)
            and (node.name, node.lineno) == (code.co_name, code.co_firstlineno)
        ),
        None,
    )
    if definition is None or not _Rewriter(definition, code, roles).rewrite():
        return None
    # With the old file and lines, tracebacks and TorchScript show the source as it was written.
    new_code = _compile(ast.fix_missing_locations(tree), code)
    assert new_code
    return _twins.like(method, new_code, method.__name__)


def _compile(tree: ast.Module, like: CodeType) -> CodeType | None:
    def within(code: CodeType) -> Iterator[CodeType]:
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield constant
                yield from within(constant)

    whole = compile(tree, like.co_filename, "exec", dont_inherit=True)
    place = like.co_name, like.co_firstlineno
    return next((c for c in within(whole) if (c.co_name, c.co_firstlineno) == place), None)


def _names(node: ast.AST) -> Counter[str]:
    return Counter(child.id for child in ast.walk(node) if isinstance(child, ast.Name))


def _load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr, near: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), near)


class _Flow(NamedTuple):
    """An expression whose value may be pending."""

    expression: ast.expr
    taken: str | None = None  # The open variable that it starts from.


class _Rewriter(ast.NodeTransformer):
    def __init__(self, definition: ast.FunctionDef, code: CodeType, roles: Roles) -> None:
        self.definition, self.roles = definition, roles
        self.parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        self.own = self.parameters[0]
        self.captured = code.co_cellvars
        self.uses = _names(definition)
        self.fuses = False

    def rewrite(self) -> bool:
        nodes = list(ast.walk(self.definition))
        stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        if self.own in stored or any(isinstance(node, _UNSUPPORTED) for node in nodes):
            return False
        if not self.uses.keys().isdisjoint(("locals", "vars", "eval", "exec")):
            return False
        self.definition.body = self.block(self.definition.body, set(), set(self.parameters), ())
        return self.fuses

    # Expressions.

    def call(self, name: str, *args: ast.expr, keywords: Collection[ast.keyword] = ()) -> ast.expr:
        helper = ast.Attribute(_load(self.own), _PREFIX + name, ast.Load())
        return ast.Call(helper, list(args), list(keywords))

    def attribute(self, node: ast.expr) -> str | None:
        match node:
            case ast.Attribute(ast.Name(self.own), name):
                return name
        return None

    def is_activation(self, function: ast.expr) -> bool:
        match function:
            case ast.Attribute(ast.Name(self.own), name):
                return name in self.roles.activations
            case ast.Attribute(_, name) | ast.Name(name):
                return name in _ACTIVATION_NAMES and self.is_quiet(function)
        return False

    def is_quiet(self, node: ast.expr) -> bool:
        return not any(isinstance(child, ast.Call) for child in ast.walk(node))

    def modules_in(self, node: ast.expr) -> list[ast.expr] | None:
        """Those of `self.a(self.b(name))`. For any other form it is None."""
        match node:
            case ast.Name():
                return []
            case ast.Call(function, [argument], []) if self.attribute(function):
                inner = self.modules_in(argument)
                return None if inner is None else [function, *inner]
        return None

    def flow(self, node: ast.expr, available: Collection[str]) -> _Flow | None:
        """Returns None, having changed nothing, if the value cannot be pending."""
        match node:
            case ast.Name(name) if name in available:
                return _Flow(node, name)
            case ast.Call(layer, [argument], []) if self.attribute(layer) in self.roles.norms:
                return self.normalization(layer, argument, available)
            case ast.Call(function, [argument, *others], keywords):
                activates = self.is_activation(function)
                settings = [*others, *(keyword.value for keyword in keywords)]
                if (
                    (activates or self.attribute(function) in self.roles.transparent)
                    and all(isinstance(setting, ast.Constant) for setting in settings)
                    and (inner := self.flow(argument, available))
                ):
                    self.fuses |= activates
                    call = self.call(
                        "follow", function, inner.expression, *others, keywords=keywords
                    )
                    return _Flow(call, inner.taken)
            case ast.BinOp(left, ast.Add(), right):
                if added := self.addition("add", left, right, available):
                    return added
                if isinstance(left, ast.Name) and (inner := self.flow(right, available)):
                    return _Flow(self.call("add_to", left, inner.expression), inner.taken)
        return None

    def normalization(
        self, layer: ast.expr, argument: ast.expr, available: Collection[str]
    ) -> _Flow | None:
        if isinstance(argument, ast.Starred):
            return None
        if inner := self.flow(argument, available):
            return _Flow(self.call("normalize", layer, inner.expression), inner.taken)
        if isinstance(argument, ast.BinOp) and isinstance(argument.op, ast.Add):
            self.fuses = True
            terms = self.visit(argument.left), self.visit(argument.right)
            return _Flow(self.call("normalize_sum", layer, *terms))
        return _Flow(self.call("normalize", layer, self.visit(argument)))

    def addition(
        self, name: str, left: ast.expr, right: ast.expr, available: Collection[str]
    ) -> _Flow | None:
        modules = self.modules_in(right)
        if modules is None or not (inner := self.flow(left, available)):
            return None
        value = self.call("wait", inner.expression, *modules) if modules else inner.expression
        return _Flow(self.call(name, value, right), inner.taken)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Fuses within an expression that needs the value at once."""
        if flow := self.flow(node, ()):
            return ast.copy_location(self.call("resolve", flow.expression), node)
        return self.generic_visit(node)

    def leave(self, node: ast.AST) -> ast.AST:
        """In another scope, `self` may be something else."""
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = visit_Lambda = leave
    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = leave

    # Statements.

    def close(self, opened: set[str], names: Collection[str], near: ast.AST) -> list[ast.stmt]:
        closed = sorted(opened.intersection(names))
        opened.difference_update(closed)
        return [_assign(name, self.call("resolve", _load(name)), near) for name in closed]

    def block(
        self, body: list[ast.stmt], opened: set[str], bound: set[str], lasting: Collection[str]
    ) -> list[ast.stmt]:
        """Only the `lasting` variables may still be open after it."""
        new = [part for statement in body for part in self.statement(statement, opened, bound)]
        if body:
            new += self.close(opened, opened.difference(lasting), body[-1])
        return new

    def statement(self, node: ast.stmt, opened: set[str], bound: set[str]) -> list[ast.stmt]:
        match node:
            case ast.Assign([ast.Name(target)], value) if target not in self.captured:
                bound.add(target)
                return self.step(node, target, value, opened)
            case ast.AugAssign(ast.Name(target), ast.Add(), value) if target in opened:
                return self.step(node, target, value, opened)
            case ast.Return(ast.expr() as value):
                return self.step(node, None, value, opened)
            case ast.If(test) if self.is_quiet(test):
                before = self.close(opened, _names(test), node)
                otherwise = set(opened)
                node.body = self.block(node.body, opened, set(bound), bound)
                node.orelse = self.block(node.orelse, otherwise, set(bound), bound)
                opened |= otherwise
                return [*before, node]
        before = self.close(opened, opened, node)
        if isinstance(node, (ast.If, ast.For, ast.While, ast.With)):
            node.body = self.block(node.body, set(), set(bound), ())
            return [*before, node]
        return [*before, self.visit(node)]

    def step(
        self, node: ast.stmt, target: str | None, value: ast.expr, opened: set[str]
    ) -> list[ast.stmt]:
        """An assignment to `target`, or without one, a return."""
        mentions = _names(node if isinstance(node, ast.AugAssign) else value)
        # Those whose value nothing can read afterwards.
        available = {
            name
            for name in opened
            if mentions[name] == 1 and (target in (name, None) or self.uses[name] == 2)
        }
        modules = self.modules_in(value)
        if isinstance(node, ast.AugAssign):
            flow = self.addition("add_in_place", _load(str(target)), value, available)
        else:
            flow = self.flow(value, available)
        taken = flow.taken if flow else None
        opened.discard(str(taken))
        # The others stay open only while known modules run, and no value of theirs is needed.
        may_wait = (
            target is not None and modules is not None and not isinstance(node, ast.AugAssign)
        )
        new = self.close(opened, [*mentions, str(target)] if may_wait else opened, node)
        if modules:
            new += [_assign(n, self.call("wait", _load(n), *modules), node) for n in sorted(opened)]
        if flow is None:
            return [*new, self.visit(node)]
        if target is None:
            return [
                *new,
                ast.copy_location(ast.Return(self.call("resolve", flow.expression)), node),
            ]
        new.append(_assign(target, flow.expression, node))
        if taken not in (None, target):
            # Another branch may leave it open, and then it is resolved once more.
            new.append(_assign(str(taken), ast.Constant(None), node))
        opened.add(target)
        return new
