"""Rewrites a file so that a statement which fails binds its names to `Unknown`, and the next one runs."""

from __future__ import annotations

import ast
import builtins
from collections import Counter
from contextlib import suppress
from typing import Any, Callable

from vendorbox.runtime.checks.finding.tracing.unknown import Unknown
from vendorbox.runtime.checks.kinds.model.making.definitions import one_name_each

_GUARD = "__guard__"
_DEEPEST = 8  # Python allows twenty nested blocks
_SHORT_TRY = 4  # statements. A longer one is there for anything, and not for an error that it expects
_FAILING_ROUNDS = 3
_MOST_ROUNDS = 200_000
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_NOT_IN_A_LAMBDA = {"Yield", "YieldFrom", "Await", "NamedExpr", "super", "locals", "vars", "eval", "globals"}
_CANNOT_FAIL = (ast.Pass, ast.Break, ast.Continue, ast.Global, ast.Nonlocal)


class Guard:
    """What rewritten code calls. `is_building` says whether a model's constructor is running."""

    caught = (Exception, SystemExit)
    unknown = staticmethod(Unknown.named)

    def __init__(self, is_building: Callable[[], bool]) -> None:
        self._is_building = is_building
        self._failures = 0
        self._failures_seen: dict[str, int] = {}
        self._failing_rounds: Counter[str] = Counter()
        self._rounds: Counter[str] = Counter()
        setattr(builtins, _GUARD, self)

    def failed(self) -> None:
        """Counts a statement that has failed."""
        self._failures += 1

    def value(self, compute: Callable[[], Any]) -> Any:
        """An argument of a constructor, or `Unknown` if it cannot be worked out."""
        try:
            return compute()
        except self.caught:
            self.failed()
            return Unknown.named("")

    def default(self, owner: object, name: str) -> None:
        """Gives an object an attribute whose assignment has failed, unless it has one."""
        with suppress(Exception):
            if getattr(owner, name, None) is None:
                setattr(owner, name, Unknown.named(name))

    def has_had_enough(self, loop: str) -> bool:
        """Whether to leave a loop, since it keeps failing or has no end."""
        self._rounds[loop] += 1
        if self._failures_seen.get(loop, self._failures) == self._failures:
            self._failing_rounds[loop] = 0
        else:
            self._failing_rounds[loop] += 1
        self._failures_seen[loop] = self._failures
        if self._failing_rounds[loop] < _FAILING_ROUNDS and self._rounds[loop] < _MOST_ROUNDS:
            return False
        return not self._is_building() or self._rounds[loop] >= _MOST_ROUNDS


def guard_statements(tree: ast.Module, path: str) -> None:
    """Guards each statement of a file, in place."""
    tree.body = _Rewriter(path).guarded(tree.body, 0)


class _Rewriter:
    def __init__(self, path: str) -> None:
        self._path = path

    def guarded(self, body: list[ast.stmt], depth: int) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for statement in body:
            if isinstance(statement, (ast.With, ast.AsyncWith)):
                result += self._contexts_apart(statement)
            if isinstance(statement, (ast.Assign, ast.Return)):
                _guard_arguments(statement)
            self._descend(statement, depth)
            if _must_stay_bare(statement) or depth > _DEEPEST:
                result.append(statement)
            else:
                result += map(_tried, one_name_each(statement))
        return result

    def _descend(self, node: Any, depth: int) -> None:
        if isinstance(node, ast.ClassDef):
            for method in node.body:
                if isinstance(method, (*_FUNCTIONS, ast.ClassDef)):
                    self._descend(method, 0)
        elif isinstance(node, _FUNCTIONS):
            if not _has_no_say(node):
                node.body = self.guarded(node.body, 0)
        elif isinstance(node, ast.Try) and node.handlers and len(node.body) <= _SHORT_TRY:
            for handler in node.handlers:
                handler.body = self.guarded(handler.body, depth + 3)
        else:
            for owner in (node, *getattr(node, "cases", ())):
                for field in ("body", "orelse"):
                    if isinstance(getattr(owner, field, None), list):
                        is_elif = field == "orelse" and [type(each) for each in owner.orelse] == [ast.If]
                        if is_elif:
                            self._descend(owner.orelse[0], depth)
                        else:
                            setattr(owner, field, self.guarded(getattr(owner, field), depth + 2))
            if isinstance(node, (ast.For, ast.While)):
                loop = f"{self._path}:{node.lineno}"
                node.body[:0] = _written(f"if {_GUARD}.has_had_enough({loop!r}): break", node)

    def _contexts_apart(self, statement: ast.With | ast.AsyncWith) -> list[ast.stmt]:
        """Works out a `with`'s first context before it, so that the block runs even if a file cannot be opened."""
        item = statement.items[0]
        assignment: Any = _written("__context__ = 0", statement)[0]
        assignment.value = item.context_expr
        item.context_expr = ast.copy_location(ast.Name("__context__", ast.Load()), item.context_expr)
        return [_tried(assignment)]


def _guard_arguments(statement: ast.stmt) -> None:
    """Guards each computed argument of what looks like a constructor, such as `Net(features.shape[1])`."""
    for call in [each for each in ast.walk(statement) if isinstance(each, ast.Call)]:
        if getattr(call.func, "id", getattr(call.func, "attr", ""))[:1].isupper():
            call.args = [_lazily(each) for each in call.args]
            for keyword in call.keywords:
                keyword.value = _lazily(keyword.value)


def _lazily(argument: ast.expr) -> ast.expr:
    words = {getattr(each, "id", type(each).__name__) for each in ast.walk(argument)}
    if not isinstance(argument, (ast.Attribute, ast.Subscript, ast.Call, ast.BinOp)) or words & _NOT_IN_A_LAMBDA:
        return argument
    guarded: Any = _written(f"{_GUARD}.value(lambda: 0)", argument)[0]
    guarded.value.args[0].body = argument
    return guarded.value  # type: ignore[no-any-return]


def _has_no_say(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """Whether a function must stay as it is: Python expects errors of special methods, and `forward` never runs."""
    is_special = function.name.startswith("__") and function.name not in ("__init__", "__call__", "__post_init__")
    return (is_special and function.name.endswith("__")) or function.name == "forward"


def _must_stay_bare(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and type(statement.value).__name__ in ("Constant", "Str")
    return is_docstring or isinstance(statement, _CANNOT_FAIL) or getattr(statement, "module", "") == "__future__"


def _tried(statement: ast.stmt) -> ast.stmt:
    lines = [f"{_GUARD}.failed()", *_instead_of(statement)]
    attempt: Any = _written(
        f"try: pass\nexcept {_GUARD}.caught:\n" + "".join(f" {line}\n" for line in lines), statement
    )[0]
    attempt.body = [statement]
    return attempt  # type: ignore[no-any-return]


def _instead_of(statement: ast.stmt) -> list[str]:
    """The lines that run when a statement has failed."""
    if isinstance(statement, ast.Return):
        return [f"return {_GUARD}.unknown('')"] if statement.value else []
    if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
        return [f"{statement.name} = {_GUARD}.unknown({statement.name!r})"]
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        alias = statement.names[0]
        name = alias.asname or alias.name.partition(".")[0]
        return [] if name == "*" else _unless_bound(name, alias.name.rpartition(".")[2])
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)) or statement.value is None:
        return []
    read = {node.id for node in ast.walk(statement.value) if isinstance(node, ast.Name)}
    lines = []
    for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
        for each in getattr(target, "elts", [target]):
            if isinstance(each, ast.Name) and each.id in read:  # as in `model = model.cuda()`
                lines += _unless_bound(each.id, each.id)
            elif isinstance(each, ast.Name):
                lines.append(f"{each.id} = {_GUARD}.unknown({each.id!r})")
            elif isinstance(each, ast.Attribute) and isinstance(each.value, ast.Name):
                lines.append(f"{_GUARD}.default({each.value.id}, {each.attr!r})")
    return lines


def _unless_bound(name: str, label: str) -> list[str]:
    return [f"try: {name}", f"except NameError: {name} = {_GUARD}.unknown({label!r})"]


def _written(code: str, place: ast.AST) -> list[ast.stmt]:
    statements = ast.parse(code).body
    for statement in statements:
        for node in ast.walk(statement):
            ast.copy_location(node, place)
    return statements
