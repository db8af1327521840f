"""The entries of a box's `uncured`: a cure, and the part of the box that it leaves alone."""

from __future__ import annotations

from typing import Iterable, NamedTuple


class Place(NamedTuple):
    """A line that a cure would repair. It has no number, which a patch or an update would move."""

    cure: str
    file: str  # from the top of the box, with `/`
    definition: str  # the dotted name of its function or class; empty at the top of the file
    code: str  # the line, with each run of spaces as one


class Uncured(NamedTuple):
    """One entry: `CURE`, `CURE in PATH`, `CURE in FILE:FUNCTION` or `CURE in FILE:FUNCTION: CODE`."""

    cure: str
    path: str = ""
    definition: str = ""
    code: str = ""

    @classmethod
    def parse(cls, entry: str) -> Uncured:
        """Reads an entry."""
        cure, _, where = entry.partition(" in ")
        path, _, rest = where.partition(":")
        definition, _, code = rest.partition(":")
        steps = (step for step in path.strip().replace("\\", "/").split("/") if step not in ("", "."))
        return cls(cure.strip(), "/".join(steps), definition.strip(), " ".join(code.split()))

    def __str__(self) -> str:
        where = ":".join([self.path, self.definition]).rstrip(":")
        if self.code:
            where = f"{self.path}:{self.definition}: {self.code}"
        return f"{self.cure} in {where}" if where else self.cure

    def covers(self, place: Place) -> bool:
        """Whether a line lies in this part of the box."""
        if place.cure != self.cure or (self.path and not f"{place.file}/".startswith(f"{self.path}/")):
            return False
        if self.code:
            return (place.definition, place.code) == (self.definition, self.code)
        return not self.definition or f"{place.definition}.".startswith(f"{self.definition}.")


def is_covered(place: Place, entries: Iterable[str]) -> bool:
    """Whether one of these entries leaves a line alone."""
    return any(Uncured.parse(entry).covers(place) for entry in entries)
