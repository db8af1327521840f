"""`definitions_only`: takes a model out of a script that would start its work if it were imported."""

from __future__ import annotations

import ast
from typing import Iterator

from vendorbox.runtime.sandbox import router

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)


def import_only_definitions(box: str, module: str, name: str) -> None:
    """Makes the import of a module run only the statements that its classes and `name` depend on."""
    namespace = router.enter(box)
    stems = [f"{folder}/{module.replace('.', '/')}".replace("\\", "/") for folder in namespace.own_folders()[0]]

    def rewrite(tree: ast.Module, path: str) -> None:
        if path.replace("\\", "/")[: -len(".py")] in stems:
            tree.body = _needed_for(
                name.partition(".")[0], [part for each in tree.body for part in one_name_each(each)]
            )

    namespace.rewrite = rewrite


def one_name_each(statement: ast.stmt) -> list[ast.stmt]:
    """An import as one statement for each name that it binds. Any other statement stays as it is."""
    if not isinstance(statement, _IMPORTS):
        return [statement]
    fields = dict(ast.iter_fields(statement))
    return [ast.copy_location(type(statement)(**{**fields, "names": [each]}), statement) for each in statement.names]


def _needed_for(name: str, statements: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that a name and the file's other networks depend on, which may be its arguments.

    What follows the name's definition is the script's work, but for more definitions.
    """
    end = max((place for place, each in enumerate(statements) if name in _changed_by(each)), default=0)
    usable = [
        each
        for place, each in enumerate(statements)
        if isinstance(each, (*_DEFINITIONS, *_IMPORTS)) or (place <= end and not _is_main_guard(each))
    ]
    modules = {bound for each in usable if isinstance(each, _IMPORTS) for bound in _changed_by(each)}
    wanted = {name}
    kept: list[ast.stmt] = []
    more = [each for each in usable if name in _changed_by(each) or _is_always_needed(each)]
    while more:
        kept += more
        wanted.update(*map(_globals_read_by, more))
        rest = (each for each in usable if each not in kept)
        more = [each for each in rest if (_changed_by(each) | (_called_on(each) - modules)) & wanted]
    return [each for each in statements if each in kept]


def _is_always_needed(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ClassDef):
        is_network = any(getattr(each, "name", "") == "forward" for each in statement.body)
        return is_network or statement.name.endswith(("Config", "Args"))
    is_future = getattr(statement, "module", "") == "__future__"
    return is_future or "*" in _changed_by(statement) or _call_of(statement).startswith("sys.path.")


def _globals_read_by(node: ast.AST) -> set[str]:
    read = {node.id} if isinstance(node, ast.Name) else set().union(*map(_globals_read_by, ast.iter_child_nodes(node)))
    if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return read
    own = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}.union(*map(_changed_by, node.body))
    return (read - own) | _globals_read_by(node.args)  # a default may be the global of the parameter's name


def _changed_by(statement: ast.AST) -> set[str]:
    """The global names that a statement binds, or whose attributes and items it sets."""
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, _IMPORTS):
        return {each.asname or each.name.partition(".")[0] for each in statement.names}
    if isinstance(getattr(statement, "ctx", None), ast.Store) and not isinstance(statement, (ast.Tuple, ast.List)):
        return set(list(_names_along(statement))[-1:])
    if isinstance(statement, ast.comprehension):
        return set()
    return {name for each in ast.iter_child_nodes(statement) for name in _changed_by(each)}


def _called_on(statement: ast.stmt) -> set[str]:
    """The name whose method a statement calls, as in `parser.add_argument(...)`."""
    return {_call_of(statement).partition(".")[0]} if "." in _call_of(statement) else set()


def _call_of(statement: ast.stmt) -> str:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return ".".join(reversed(list(_names_along(statement.value.func))))
    return ""


def _names_along(node: ast.AST) -> Iterator[str]:
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Starred)):
        if isinstance(node, ast.Attribute):
            yield node.attr
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__main__" in ast.dump(statement.test)
