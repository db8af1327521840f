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
    """What comes after the last of the wanted definitions is the script's work, but for more definitions."""
    wanted = {name, *(each.name for each in statements if isinstance(each, ast.ClassDef))}
    end = max((place for place, each in enumerate(statements) if name in _changed_by(each)), default=0)
    usable = [
        each
        for place, each in enumerate(statements)
        if isinstance(each, (*_DEFINITIONS, *_IMPORTS)) or (place <= end and not _is_main_guard(each))
    ]
    modules = {bound for each in usable if isinstance(each, _IMPORTS) for bound in _changed_by(each)}
    kept = {id(each) for each in usable if _changed_by(each) & {"*"} or getattr(each, "module", "") == "__future__"}
    while True:
        more = [
            each
            for each in usable
            if id(each) not in kept and (_changed_by(each) | (_called_on(each) - modules)) & wanted
        ]
        if not more:
            return [
                each for each in statements if id(each) in kept or "sys.path" in _call_of(each) or _imports_sys(each)
            ]
        kept.update(map(id, more))
        wanted.update(node.id for each in more for node in ast.walk(each) if isinstance(node, ast.Name))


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


def _imports_sys(statement: ast.stmt) -> bool:
    """Whether it imports what an edit of `sys.path` is likely to need."""
    return isinstance(statement, _IMPORTS) and bool(_changed_by(statement) & {"sys", "os", "osp", "Path"})


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__main__" in ast.dump(statement.test)
