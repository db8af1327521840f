"""Where a box's code examines a module's name, it is shown the plain one.

`cls.__module__ == "models.net"` and `__name__.split(".")[0]` so give what they do in the repo alone. A name that is
only passed on stays the real one, which pickle and `inspect` need.
"""

from __future__ import annotations

import ast
import re

from vendorbox.runtime.sandbox.namespace import PACKAGE, PLAIN_NAME_FUNCTION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NAMES = ("__name__", "__module__", "__package__")
_TAKE_DISTRIBUTIONS = ("version", "distribution", "metadata", "get_distribution")
_MENTION = re.compile(r"__(name|module|package)__(?!\s*[=!]=\s*['\"]__main__)")


def may_examine_names(text: str) -> bool:
    """Whether a source text is worth a search."""
    return _MENTION.search(text) is not None


def show_plain_names(tree: ast.AST, holder: str, private: str | None = None) -> bool:
    """Rewrites a tree in place, and says whether it has changed. `holder` is the name of the box's bound imports.

    In the `private` package of that name, whatever is tested against one of its modules' names counts as such a name.
    """
    changed = False

    def shown_plain(name: ast.expr) -> ast.expr:
        nonlocal changed
        changed = True
        function = ast.Attribute(ast.Name(holder, ast.Load()), PLAIN_NAME_FUNCTION, ast.Load())
        return ast.fix_missing_locations(ast.copy_location(ast.Call(function, [name], []), name))

    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            is_name = _is_modules_name(node.left) or _names_part_of(private, node.comparators[0])
            if is_name and _is_literal(node.comparators[0]):
                node.left = shown_plain(node.left)
            elif _is_modules_name(node.comparators[0]) and _is_literal(node.left):
                node.comparators[0] = shown_plain(node.comparators[0])
        elif isinstance(node, ast.Call) and _asks_for_distribution(node):
            node.args[0] = shown_plain(node.args[0])
        elif isinstance(node, ast.Call) and _tests_start_against(private, node):
            node.func.value = shown_plain(node.func.value)  # type: ignore[attr-defined]
        else:
            method = _method_that_examines(node)
            if method is not None:
                method.value = shown_plain(method.value)
    return changed


def _tests_start_against(package: str | None, call: ast.Call) -> bool:
    return getattr(call.func, "attr", None) == "startswith" and any(_names_part_of(package, each) for each in call.args)


def _names_part_of(package: str | None, node: ast.AST) -> bool:
    if isinstance(node, (ast.Tuple, ast.List, ast.Set)):
        return any(_names_part_of(package, each) for each in node.elts)
    text = text_of(node)
    return isinstance(text, str) and text.partition(".")[0] == package


def _asks_for_distribution(call: ast.Call) -> bool:
    """As `version(__name__)` does."""
    function = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if function not in _TAKE_DISTRIBUTIONS or len(call.args) != 1:
        return False
    return _is_modules_name(call.args[0]) or getattr(call.args[0], "attr", None) == "__name__"


def _method_that_examines(node: ast.AST) -> ast.Attribute | None:
    """The method in `name.startswith("a")` or `name.split(".")[0]`. Counted from its end, the real name serves."""
    if isinstance(node, ast.Subscript) and not any(isinstance(each, ast.UnaryOp) for each in ast.walk(node.slice)):
        return _method_on_dots(node.value, ("split", "partition"))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "startswith":
        return node.func if _is_modules_name(node.func.value) and any(map(_is_literal, node.args)) else None
    return _method_on_dots(node, ("count",))


def _method_on_dots(call: ast.AST, methods: tuple[str, ...]) -> ast.Attribute | None:
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.args):
        return None
    is_name = _is_modules_name(call.func.value) or getattr(call.func.value, "attr", None) == "__name__"
    return call.func if is_name and call.func.attr in methods and text_of(call.args[0]) == "." else None


def _is_modules_name(node: ast.AST) -> bool:
    """`x.__name__` does not count, as it is mostly that of a class."""
    if isinstance(node, ast.Attribute):
        return node.attr in ("__module__", "__package__")
    return isinstance(node, ast.Name) and node.id in _NAMES


def _is_literal(node: ast.AST) -> bool:
    if isinstance(node, (ast.Tuple, ast.List, ast.Set)):
        return any(map(_is_literal, node.elts))
    text = text_of(node)
    return isinstance(text, str) and not text.startswith(("__main__", PACKAGE))


def text_of(node: ast.AST) -> Any:
    """The value of a literal, or None."""
    return node.value if isinstance(node, ast.Constant) else vars(node).get("s")  # ast.Str in 3.7
