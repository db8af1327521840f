"""What a box's `try` does about an import that fails. Many only spell the same import in another way."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from enum import Enum

_CATCHING = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_ENDING = {"exit", "quit", "_exit"}
_COMPILING = {"load", "load_inline"}
_TELLING = {"print", "print_exc", "warn", "warning", "info", "debug", "error", "exception", "write"}


class Handling(Enum):
    """What becomes of an ImportError."""

    FALLBACK = "something else takes the module's place"
    COMPILING = "the box compiles the module itself"
    SILENCE = "the error is dropped, and a name that the file uses stays unbound"


def handlings(tree: ast.AST, line: int, path: str) -> set[Handling]:
    """What the `try` statements around a line do about an ImportError from it. Empty if the error gets out."""
    found = set()
    for node in _tries_around(tree, line):
        handler = next(filter(_catches, node.handlers), None)
        if handler is None or any(map(_gives_up, handler.body)) or _imports_again(node, handler, line, path):
            continue
        if _only_postpones(handler, tree):
            continue
        if _compiles(handler):
            found.add(Handling.COMPILING)
        elif all(map(_only_tells, handler.body)) and _leaves_unbound(node, tree):
            found.add(Handling.SILENCE)
        else:
            found.add(Handling.FALLBACK)
    return found


def imported_names(statement: ast.AST) -> Iterator[tuple[int, list[str]]]:
    """For each name of an import statement: its number of leading dots, and its parts with those of its module."""
    if isinstance(statement, ast.Import):
        yield from ((0, each.name.split(".")) for each in statement.names)
    elif isinstance(statement, ast.ImportFrom):
        module = statement.module.split(".") if statement.module else []
        yield from ((statement.level, [*module, each.name]) for each in statement.names)


def called_name(node: ast.AST) -> str | None:
    """The last name of what a call calls, or None if the node is no call."""
    if isinstance(node, ast.Expr):
        node = node.value
    if not isinstance(node, ast.Call):
        return None
    if isinstance(node.func, ast.Attribute):
        return node.func.attr
    return node.func.id if isinstance(node.func, ast.Name) else None


def _tries_around(node: ast.AST, line: int) -> list[ast.Try]:
    """The statements whose `try` part holds the line. One around a function's definition does not guard its body."""
    around: list[ast.Try] = []
    while True:
        inner = next((each for each in _blocks_in(node) if _holds([each], line)), None)
        if inner is None:
            return around
        if isinstance(node, ast.Try) and inner in node.body:
            around.append(node)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            around = []
        node = inner


def _blocks_in(node: ast.AST) -> Iterator[ast.AST]:
    return (each for each in ast.iter_child_nodes(node) if isinstance(each, (ast.stmt, ast.ExceptHandler)))


def _holds(nodes: Sequence[ast.AST], line: int) -> bool:
    lines = [inner.lineno for each in nodes for inner in ast.walk(each) if hasattr(inner, "lineno")]
    return bool(min(lines) <= line <= max(lines))


def _catches(handler: ast.ExceptHandler) -> bool:
    return handler.type is None or any(getattr(each, "id", None) in _CATCHING for each in ast.walk(handler.type))


def _gives_up(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Raise) or called_name(statement) in _ENDING


def _only_tells(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Pass) or called_name(statement) in _TELLING


def _only_postpones(handler: ast.ExceptHandler, tree: ast.AST) -> bool:
    """Whether the handler only leaves None, and the file refuses to work wherever it looks for that."""
    names: set[str] = set()
    for statement in (each for each in handler.body if not _only_tells(each)):
        if not (isinstance(statement, ast.Assign) and _is_none(statement.value)):
            return False
        names.update(name for target in statement.targets for name in _bound_by(target))
    refusals = {
        each.test for each in ast.walk(tree) if isinstance(each, (ast.If, ast.Assert)) and _refuses(each, names)
    }
    # A call or an attribute is a use. Any other mention may be a test that leads to other code.
    used = {getattr(each, "func", None) for each in ast.walk(tree)}
    used |= {each.value for each in ast.walk(tree) if isinstance(each, ast.Attribute)}
    used |= {each for test in refusals for each in ast.walk(test)}
    mentions = (each for each in ast.walk(tree) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load))
    return bool(refusals) and all(each in used for each in mentions if each.id in names)


def _refuses(statement: ast.If | ast.Assert, names: set[str]) -> bool:
    """Whether it is `if NAME is None: raise …` or `assert NAME is not None`."""
    test = statement.test
    if not (isinstance(test, ast.Compare) and getattr(test.left, "id", "") in names and _is_none(test.comparators[0])):
        return False
    if isinstance(statement, ast.Assert):
        return isinstance(test.ops[0], ast.IsNot)
    return isinstance(test.ops[0], ast.Is) and any(map(_gives_up, statement.body))


def _is_none(node: ast.expr) -> bool:
    return getattr(node, "value", node) is None


def _compiles(handler: ast.ExceptHandler) -> bool:
    calls = (each for each in ast.walk(handler) if isinstance(each, ast.Call) and called_name(each) in _COMPILING)
    return any(len(call.args) + len(call.keywords) > 1 and "sources" in ast.dump(call).lower() for call in calls)


def _imports_again(node: ast.Try, handler: ast.ExceptHandler, line: int, path: str) -> bool:
    """Whether the handler imports what has just failed, as code does that is both a script and part of a package."""
    failed = [name for each in node.body if _holds([each], line) for name in imported_names(each)]
    again = [name for each in handler.body for name in imported_names(each)]
    folders = set(re.split(r"[/\\]", path)[:-1])
    return any(_are_one(first, second, folders) for first in failed for second in again)


def _are_one(first: tuple[int, list[str]], second: tuple[int, list[str]], folders: set[str]) -> bool:
    """Whether two imports differ only in how many of the importing file's own folders they name."""
    if first[0] and second[0]:
        return first == second
    short, long = sorted((first[1], second[1]), key=len)
    return long[-len(short) :] == short and folders.issuperset(long[: -len(short)])


def _leaves_unbound(node: ast.Try, tree: ast.AST) -> bool:
    """Whether the file reads a name that only this `try` binds, and has neither a default nor a flag to go by."""
    inside = {each for statement in (*node.body, *node.orelse) for each in ast.walk(statement)}
    outside = [each for each in ast.walk(tree) if each not in inside]
    bound = {name for each in inside for name in _bound_by(each)}
    read = {each.id for each in outside if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}
    defaults = {name for each in outside for name in _bound_by(each)}
    probes = not read.isdisjoint(("globals", "locals", "dir", "NameError")) or any(
        isinstance(each, ast.Attribute) and (getattr(each.value, "id", None), each.attr) == ("sys", "modules")
        for each in outside
    )
    return "*" not in bound and not probes and bound.isdisjoint(defaults) and not bound.isdisjoint(read)


def _bound_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        yield node.name
    elif isinstance(getattr(node, "ctx", None), ast.Store):
        # A flag may be an attribute or an item, which whatever holds it has had before.
        yield from (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
