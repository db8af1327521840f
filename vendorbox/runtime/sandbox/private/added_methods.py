"""A method that a private package adds to another library's class, unless it is there, gets a name of its own.

transformers does so to `nn.Module` as it builds a model. Whichever copy came second would run the other's method.
"""

from __future__ import annotations

import ast
import os
import re

from vendorbox.runtime.sandbox.namespace import OWN_METHOD_FUNCTION, Namespace
from vendorbox.runtime.sandbox.own_names import text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_GUARD = re.compile(r"if not hasattr\((?!self\b)[\w.]+, ['\"]\w+['\"]\):")


def may_add_methods(text: str) -> bool:
    """Whether a private package's source text is worth a search."""
    return _GUARD.search(text) is not None


def rename_added_methods(tree: ast.Module, path: str, namespace: Namespace) -> bool:
    """Rewrites a tree in place, and says whether it has changed."""
    folder = str(namespace.box.private_folder)
    top = str(namespace.private_package_of(path))
    changed = False
    for guard, name in list(_guards(tree, _imported_from_others(tree, top))):
        if _is_named_elsewhere(name, path, os.path.join(folder, top)):
            continue
        own_name = f"{name}_of_{namespace.package.rpartition('.')[2]}"
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and node.attr == name:
                node.attr = own_name
            elif isinstance(node, ast.Call) and _attribute_in(node, "hasattr", "getattr", "setattr") == name:
                node.args[1] = ast.copy_location(ast.Constant(own_name), node)
        holder = ast.Name(namespace.bound_imports_name, ast.Load())
        guard.func = ast.Attribute(holder, OWN_METHOD_FUNCTION, ast.Load())
        guard.args += [ast.Constant(name), ast.Constant(top)]
        ast.fix_missing_locations(guard)
        changed = True
    return changed


def _imported_from_others(tree: ast.Module, top: str) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
            for alias in node.names:
                if getattr(node, "module", alias.name).partition(".")[0] != top:
                    names.add(alias.asname or alias.name.partition(".")[0])
    return names


def _guards(tree: ast.Module, others: set[str]) -> Iterator[tuple[ast.Call, str]]:
    """The call and the name in each `if not hasattr(library.Class, "name")` that defines a function of that name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and isinstance(node.test, ast.UnaryOp) and isinstance(node.test.operand, ast.Call):
            call = node.test.operand
            name = _attribute_in(call, "hasattr")
            owner = call.args[0] if name else None
            while isinstance(owner, ast.Attribute):
                owner = owner.value
            if name and isinstance(owner, ast.Name) and owner.id in others:
                defined = [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef) and each.name == name]
                if len(defined) == 1 and defined[0] in node.body:
                    yield call, name


def _attribute_in(call: ast.Call, *functions: str) -> str | None:
    name = text_of(call.args[1]) if getattr(call.func, "id", None) in functions and len(call.args) > 1 else None
    return name if isinstance(name, str) and not name.startswith("__") else None


def _is_named_elsewhere(name: str, path: str, package: str) -> bool:
    """Only one file is rewritten, so the method keeps its name if others of the package use it."""
    for folder, _, files in os.walk(package):
        for other in (os.path.join(folder, file) for file in files if file.endswith(".py")):
            with open(other, "rb") as opened:
                if other != path and f".{name}".encode() in opened.read():
                    return True
    return False
