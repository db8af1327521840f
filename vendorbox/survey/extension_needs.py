"""What a repo's main model asks of extensions: the imports and compiles on its way that have no fallback."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from vendorbox.runtime.native.fallbacks import Handling, called_name, handlings, imported_names
from vendorbox.survey import names
from vendorbox.survey.imports.graph import ImportGraph
from vendorbox.survey.modules import ImportUse, Module

_LOADERS = ("import_module", "__import__", "find_spec", "load_ext", "load_library", "CDLL")
_NEVER_AT_IMPORT = re.compile(r"TYPE_CHECKING|__main__")


class SoughtModule(NamedTuple):
    """An import that no Python module of the repo answers, so that an extension may."""

    written: tuple[str, ...]  # its parts, if it is absolute
    folder: str | None  # where it is looked for, if that is in the repo
    missing: tuple[str, ...]  # the parts that the folder has no file for


class ModelNeeds:
    """The import closure of a model's file, with the imports under `if` and under a `try` that has no fallback."""

    def __init__(self, graph: ImportGraph, path: str) -> None:
        self._tree = cache(self._parse)
        self._files: dict[str, Module] = {}
        self.sought: list[SoughtModule] = []
        starts = [path]
        while starts:
            new = [each for each in graph.closure(starts).files if each not in self._files and each in graph.modules]
            self._files |= {each: graph.modules[each] for each in new}
            uses = [(file, use) for file in new for use in self._binding_uses(file)]
            self.sought += [each for file, use in uses for each in sought_by(graph, file, use)]
            found = filter(None, (graph.locate(file, use.module) for file, use in uses))
            starts = [file for each in found for file in each.files if file not in self._files]

    def loads_by_name(self, name: str) -> bool:
        """Whether a file on the way spells the name in a string, and loads modules by other means than `import`."""
        quoted = re.compile(rf"""['"./]{re.escape(name)}(\.so|\*)?['"]""")
        sources = (each.source for each in self._files.values())
        return any(not each.words.isdisjoint(_LOADERS) and quoted.search(each.text) for each in sources)

    def loads_a_library_below(self, folder: str) -> bool:
        """Whether a file on the way, in that folder, loads operators from a path that it works out."""
        below = (module for path, module in self._files.items() if folder == "." or path.startswith(f"{folder}/"))
        return any("load_library" in each.source.words for each in below)

    def relies_on(self, path: str, line: int, callers: tuple[str, ...] = ()) -> bool:
        """Whether the model may run a line, with no fallback should it fail."""
        if path not in self._files or self._has_fallback(path, line):
            return False
        around = _definitions_around(self._tree(path), line)
        if not around or isinstance(around[0], ast.ClassDef):
            return True
        function = around[0].name
        return function not in callers and any(
            self.relies_on(file, call.lineno, (*callers, function))
            for file, module in self._files.items()
            if function in module.source.words
            for call in ast.walk(self._tree(file))
            if isinstance(call, ast.Call) and called_name(call) == function
        )

    def _binding_uses(self, path: str) -> Iterator[ImportUse]:
        """The imports that may run as a file loads, and whose failure it cannot get past."""
        uses = self._files[path].uses
        yield from (use for use in uses if not use.is_optional)
        if any(use.is_optional for use in uses):
            for statement in _run_at_import(self._tree(path)):
                for level, parts in imported_names(statement):
                    if statement.col_offset and not self._has_fallback(path, statement.lineno):
                        yield ImportUse("." * level + ".".join(parts), statement.lineno, is_optional=False)

    def _has_fallback(self, path: str, line: int) -> bool:
        return bool(handlings(self._tree(path), line, path) - {Handling.COMPILING})

    def _parse(self, path: str) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._files[path].source.text)
        except (SyntaxError, ValueError, RecursionError):
            return ast.Module([], [])


def sought_by(graph: ImportGraph, path: str, use: ImportUse) -> list[SoughtModule]:
    """What an import seeks, unless it is of the standard library or ends in a plain module of the repo."""
    written = () if use.module.startswith(".") else tuple(use.module.split("."))
    found = graph.locate(path, use.module)
    if found is None:
        return [SoughtModule(written, None, ())] if written and not names.is_standard(written[0]) else []
    return [] if f"{found.stem}.py" in found.files else [SoughtModule(written, found.stem, found.rest)]


def _run_at_import(node: ast.AST) -> Iterator[ast.stmt]:
    """The statements that may run as a file is imported. A handler's run only after something else has failed."""
    for each in ast.iter_child_nodes(node):
        if isinstance(each, ast.If) and _NEVER_AT_IMPORT.search(ast.unparse(each.test)):
            yield from _run_at_import(ast.Module(each.orelse, []))
        elif isinstance(each, ast.stmt) and not isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef):
            yield each
            if not (isinstance(each, ast.With) and "suppress(" in ast.unparse(each.items[0])):
                yield from _run_at_import(each)


def _definitions_around(tree: ast.Module, line: int) -> list[ast.FunctionDef | ast.ClassDef]:
    """The outermost first."""
    definitions = (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef | ast.ClassDef))
    return [each for each in definitions if each.lineno <= line <= (each.end_lineno or line)]
