"""The repair for a name that is gone: every mention of it is pointed at a replacement."""

from __future__ import annotations

from vendorbox.runtime.cures.source import Edit, Import, Source

REPLACEMENTS = "vendorbox.runtime.cures.replacements"
GLOBAL_NAME = "__cured__"  # that package, among the globals of a cured module


class Moves:
    def __init__(self, moves: dict[str, str]) -> None:
        """From each full dotted name to its name within `replacements`."""
        self._moves = moves

    def may_occur_in(self, text: str) -> bool:
        return any(all(part in text for part in old.split(".")[1:]) for old in self._moves)

    def edits(self, source: Source) -> list[Edit]:
        edits = [edit for edit in map(self._edit_import, source.imports) if edit]
        for name, tokens in source.dotted_names():
            for token in tokens[1:]:  # the first is bound by an import, which is cured already
                name = f"{name}.{token.text}"
                if name in self._moves:
                    edits.append(Edit(tokens[0].start, token.end, f"{GLOBAL_NAME}.{self._moves[name]}"))
        return edits

    def _replacement(self, name: str) -> str | None:
        for old, new in self._moves.items():
            if (name + ".").startswith(old + "."):
                return f"{REPLACEMENTS}.{new}{name[len(old) :]}"
        return None

    def _edit_import(self, statement: Import) -> Edit | None:
        module, pieces, changed = statement.module, [], False
        for name, alias in statement.names:
            new = self._replacement(name if module is None else f"{module}.{name}")
            changed = changed or new is not None
            renamed = f" as {alias}" if alias else ""
            if new is None:
                pieces.append(f"import {name}{renamed}" if module is None else f"from {module} import {name}{renamed}")
            elif module is None and alias is None:
                pieces.append(f"import {name.partition('.')[0]}")  # what follows the top is cured where it is used
            else:
                package, _, last = new.rpartition(".")
                pieces.append(f"from {package} import {last}" + ("" if name == "*" else f" as {alias or name}"))
        return Edit(statement.start, statement.end, "; ".join(pieces)) if changed else None
