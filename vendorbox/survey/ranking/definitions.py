"""The classes, functions and variables at the top of a repo's files, and which of them each one uses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from vendorbox.runtime.cures.syntax.source import words_of
from vendorbox.survey.import_graph import ImportGraph
from vendorbox.survey.modules import Module

_STATEMENT = re.compile(r"\n(?=[^\s)\]}])(?:(class|def) +(\w+)|(import|from)\b|(\w+) *(?::[^=\n]+)?=(?!=))?")
_NOT_A_USE = re.compile(r"isinstance\([^\n]*")
_MOST_HANDOVERS = 6  # of a name from one `__init__.py` to the next


@dataclass(frozen=True, eq=False)
class Definition:
    """One statement at the top of a file."""

    module: Module
    kind: str  # `class`, `def`, `variable`, or `code` for one that binds no name
    name: str
    start: int
    end: int

    @property
    def code(self) -> str:
        """Its text, with strings and comments blanked out."""
        return self.module.source.code[self.start : self.end]


class _Scope:
    """The names at the top of one file."""

    def __init__(self, module: Module) -> None:
        self._module = module
        starts = list(_STATEMENT.finditer("\n" + module.source.code))
        ends = [*(each.start() for each in starts[1:]), len(module.source.code)]
        self.statements = [
            Definition(
                module, each[1] or ("variable" if each[4] else "code"), each[2] or each[4] or "", each.start(), end
            )
            for each, end in zip(starts, ends, strict=False)
            if not each[3]
        ]
        self.defined = {each.name: each for each in self.statements if each.name}

    @cached_property
    def imported(self) -> dict[str, str]:
        """The dotted name that each imported name stands for."""
        found = {}
        for statement in self._module.source.imports:
            for name, alias in statement.names:
                if statement.module or alias:
                    found[alias or name] = statement.dotted(name)
                else:
                    found[name.partition(".")[0]] = name.partition(".")[0]
        return found

    @cached_property
    def starred(self) -> list[str]:
        """The modules of its `from … import *`."""
        return [use.module for use in self._module.uses if use.module.endswith("*")]


class Definitions:
    """Looks names up across a repo. A file is taken apart only once something asks for it."""

    def __init__(self, graph: ImportGraph) -> None:
        self.graph = graph
        self._scopes: dict[str, _Scope] = {}
        self._used: dict[Definition, list[Definition]] = {}
        self._offered: dict[str, set[str]] = {}

    def in_file(self, path: str) -> list[Definition]:
        """The statements of a file, but for its imports."""
        return self._scope(path).statements

    def imported_as(self, path: str, dotted: str) -> str:
        """A dotted name as a file writes it, with its first part spelled out as it was imported."""
        first, dot, rest = dotted.partition(".")
        return self._scope(path).imported.get(first, first) + dot + rest

    def look_up(self, path: str, parts: Sequence[str], handovers: int = _MOST_HANDOVERS) -> Definition | None:
        """The definition that a dotted name means in a file."""
        scope = self._scope(path)
        own = scope.defined.get(parts[0])
        if own and not (own.kind == "variable" and parts[0] in scope.imported):  # as in `model = model.Net()`
            return own
        if not handovers:
            return None
        if parts[0] in scope.imported:
            return self.at(path, ".".join([scope.imported[parts[0]], *parts[1:]]), handovers - 1)
        for starred in scope.starred:
            if parts[0] in self._offered_by(path, starred):
                return self.at(path, starred[:-1] + ".".join(parts), handovers - 1)
        return None

    def at(self, importer: str, dotted: str, handovers: int = _MOST_HANDOVERS) -> Definition | None:
        """The definition that a file would get by importing a full name."""
        found = self.graph.locate(importer, dotted)
        if found is None or not (file := self.graph.file_of(found.stem)):
            return None
        # `from .net import net` in a package hides the module behind what it defines.
        return self.look_up(file, found.rest or [found.stem.rpartition("/")[2]], handovers)

    def used_by(self, user: Definition) -> list[Definition]:
        """The definitions that one names."""
        if user not in self._used:
            found = (self.look_up(user.module.path, parts) for parts in self._names_in(user))
            self._used[user] = [each for each in dict.fromkeys(found) if each and each is not user]
        return self._used[user]

    def _names_in(self, user: Definition) -> Iterator[list[str]]:
        path = user.module.path
        scope = self._scope(path)
        code = _NOT_A_USE.sub("", user.code)
        words = words_of(code)
        known = words & scope.defined.keys()
        for starred in scope.starred:
            known |= words & self._offered_by(path, starred)
        yield from ([word] for word in sorted(known))
        for word in sorted(words & scope.imported.keys()):
            if found := self.graph.locate(path, scope.imported[word]):
                attributes = [""] if found.rest else re.findall(rf"{re.escape(word)}\b((?:\.\w+)*)", code)
                yield from ((word + each).split(".") for each in dict.fromkeys(attributes))

    def _offered_by(self, importer: str, starred: str) -> set[str]:
        found = self.graph.locate(importer, starred)
        file = found and self.graph.file_of(found.stem)
        if not file:
            return set()
        if file not in self._offered:
            scope = self._scope(file)
            self._offered[file] = {*scope.defined, *scope.imported}  # first, since stars may go in a circle
            for inner in scope.starred:
                self._offered[file] |= self._offered_by(file, inner)
        return self._offered[file]

    def _scope(self, path: str) -> _Scope:
        if path not in self._scopes:
            self._scopes[path] = _Scope(self.graph.modules[path])
        return self._scopes[path]
