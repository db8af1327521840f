"""The detector for names that are gone: every mention of one is pointed at a replacement."""

from __future__ import annotations

import re
from typing import Collection, Iterator, Mapping

from vendorbox.runtime.cures.edits import REPLACEMENTS, Edit, point_to
from vendorbox.runtime.cures.source import Import, SourceText

_IS_ASSIGNED = re.compile(r"[ \t]*=[^=]")


class GoneNames:
    """A detector that points each import and mention of some dotted names at their replacements."""

    def __init__(
        self, replacements: Mapping[str, str], doubtful: Collection[str] = (), *, guarded_too: bool = True
    ) -> None:
        """`replacements` leads from each full dotted name to its name in that package.

        Some releases still have the `doubtful`.
        """
        self._replacements = replacements
        self._doubtful = doubtful
        self._guarded_too = guarded_too
        self._last_words = {name.rpartition(".")[2] for name in replacements}
        self._libraries = {name.partition(".")[0] for name in replacements}

    def __call__(self, source: SourceText) -> Iterator[Edit]:
        if source.words.isdisjoint(self._last_words) or not any(map(source.may_use, self._libraries)):
            return
        for statement in source.imports:
            edit = self._edit_import(statement)
            if edit and not source.is_guarded(statement.start):
                yield edit
            elif edit and self._guarded_too:
                yield edit._replace(certain=False)
        for name, start, end, is_bare in source.references(self._replacements, self._last_words):
            # A bare name is bound by an import, which is cured already. An assignment is the authors' own cure.
            if not is_bare and not _IS_ASSIGNED.match(source.code, end):
                certain = name not in self._doubtful and not source.is_guarded(start)
                yield point_to(self._replacements[name], start, end, certain)._replace(name=name)

    def _gone_part(self, name: str) -> str | None:
        while name and name not in self._replacements:
            name = name.rpartition(".")[0]
        return name or None

    def _replacement(self, name: str, gone: str) -> str | None:
        return self._replacements[gone] + name[len(gone) :]

    def _edit_import(self, statement: Import) -> Edit | None:
        module = statement.module
        pieces = []
        all_gone = []
        for name, alias in statement.names:
            full = name if module is None else f"{module}.{name}"
            gone = self._gone_part(full)
            new = gone and self._replacement(full, gone)
            renamed = f" as {alias}" if alias else ""
            if not (gone and new):
                pieces.append(f"import {name}{renamed}" if module is None else f"from {module} import {name}{renamed}")
                continue
            all_gone.append(gone)
            if module is None and alias is None:  # it binds the top, and the rest is cured where it is used
                name = name.partition(".")[0]
                new = self._replacements.get(name)
            if new:
                package, _, last = f"{REPLACEMENTS}.{new}".rpartition(".")
                pieces.append(f"from {package} import {last}" + ("" if name == "*" else f" as {alias or name}"))
            else:
                pieces.append(f"import {name}")
        if not all_gone:
            return None
        certain = any(each not in self._doubtful for each in all_gone)
        return Edit(statement.start, statement.end, "; ".join(pieces), certain, name=" ".join(all_gone))


class GoneNamesInTable(GoneNames):
    """The detector for the rows of `moved_names` that begin with these libraries.

    `replacements.moved` looks each up.
    """

    def __init__(self, *libraries: str, doubtful: Collection[str] = ()) -> None:
        super().__init__({}, doubtful)
        self._libraries = set(libraries)

    def __call__(self, source: SourceText) -> Iterator[Edit]:
        if not self._replacements:  # not before, since each manifest with a cure loads the catalogue
            from vendorbox.runtime.cures.moved_names import MOVED

            names = [name for name in MOVED if name.partition(".")[0] in self._libraries]
            self._last_words = {name.rpartition(".")[2] for name in names}
            self._replacements = {name: _in_moved(name) for name in names}
        return super().__call__(source)

    def _replacement(self, name: str, gone: str) -> str | None:
        return None if name.endswith("*") else _in_moved(name)


def _in_moved(name: str) -> str:
    return "moved." + name.replace(".", "__")
