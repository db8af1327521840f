"""What `compile` gives for a box's file, as pdb, cProfile, coverage, pytest and IPython's `%run` call it."""

from __future__ import annotations

import ast
import builtins
import os
import sys

from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.sandbox import compiling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader


def source_for(loader: BoxLoader, file: str, source: Any, *, is_to_run: bool) -> Any:
    """What to compile in place of a text or a tree that is named after a box's file.

    The whole file gets its cures, and the imports in its functions are bound. A part that has lost a cure raises.
    """
    if not os.path.isfile(file):
        return _out_of_archive(loader, source) if sys._getframe(3).f_globals.get("__name__") == "zipimport" else source
    try:
        as_written = compiling.decode(loader.get_data(file))
        as_it_runs = loader.get_source(loader.name)
    except SyntaxError:  # the caller has mended it, or is about to be told
        return source
    if isinstance(source, ast.AST):
        is_whole = ast.dump(source) == ast.dump(_parse(as_written))
    else:
        is_whole = _words(source) in (as_written.split(), as_it_runs.split())
    if is_whole or is_to_run:
        loader.prepare(vars(builtins))  # the caller brings its own globals
    if is_whole:
        tree = compiling.parse(as_it_runs, loader.path)
        return compiling.with_bound_imports(tree, loader.namespace) if is_to_run else tree
    if is_to_run and as_it_runs != as_written:
        _require_cures(source if isinstance(source, ast.AST) else _parse(source), as_written, as_it_runs, loader)
    if is_to_run and isinstance(source, ast.Module):  # as pytest's, with its asserts rewritten
        import copy

        return compiling.with_bound_imports(copy.deepcopy(source), loader.namespace)
    return source


def is_text_of(file: str, source: Any) -> bool:
    """Whether a text that has been given another name is that of a file."""
    if not (isinstance(source, (str, bytes)) and os.path.isfile(file)):
        return False
    if not len(source) // 4 <= os.path.getsize(file) <= 4 * len(source):
        return False
    with open(file, "rb") as opened:
        return _words(source) == _words(opened.read())


def _out_of_archive(loader: BoxLoader, source: bytes) -> Any:
    """A module from a zip file or an egg that the box has put on its path."""
    text = compiling.decode(source)
    cured, cures = compiling.cure(text, loader.path, loader.namespace)
    tree = compiling.with_bound_imports(compiling.parse(cured, loader.path), loader.namespace)
    loader.provide(vars(builtins), None if cured == text else cured, cures, binds_imports=True)
    return tree


def _require_cures(given: ast.AST, as_written: str, as_it_runs: str, loader: BoxLoader) -> None:
    uncured = _pieces(_parse(as_written)) - _pieces(_parse(as_it_runs))
    if uncured & _pieces(given):
        raise BoxError(
            f"a part of {loader.path} is being compiled without the cures of box `{loader.namespace.box.name}`",
            hint="import or reload the module, or run the file with `runpy.run_path`, in place of this tool",
        )


def _pieces(tree: ast.AST) -> set[str]:
    kinds = (ast.stmt, ast.Attribute, ast.Call, ast.BinOp, ast.Subscript)
    return {ast.dump(node) for node in ast.walk(tree) if isinstance(node, kinds)}


def _parse(source: Any) -> ast.AST:
    try:
        return compiling.parse(source, "<unknown>")
    except (SyntaxError, ValueError):  # the caller's own compile will say so
        return ast.Pass()


def _words(source: Any) -> list[str]:
    """A text's words, since tools change its line ends and form feeds, and add a line end at its close."""
    text = source if isinstance(source, str) else compiling.decode(bytes(source))
    return text.lstrip("\ufeff").split()
