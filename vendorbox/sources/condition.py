"""How a box on disk compares with its pin."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

NameFormatter = Callable[[Sequence[str]], str]

_CROWD = 100


@dataclass(frozen=True)
class Condition:
    """The ways in which a box's files differ from its pin."""

    missing: bool = False  # the box, or one of its own submodules
    moved: bool = False
    edits: tuple[str, ...] = ()  # files that were changed, added or deleted
    at: str | None = None  # the commit that is checked out

    @property
    def state(self) -> Literal["ok", "missing", "moved", "edited"]:
        """The gravest difference, in one word."""
        if self.moved:
            return "moved"
        if self.missing:
            return "missing"
        return "edited" if self.edits else "ok"


def in_full(names: Sequence[str]) -> str:
    """Lists every name for a message, except that a folder with a crowd in it, such as a data set, is counted."""
    counts = dict.fromkeys(names, 1)  # of files, by the file or folder that stands for them
    for depth in range(max((name.count("/") for name in names), default=0), 0, -1):
        by_folder = defaultdict(list)
        for name in counts:
            if name.count("/") >= depth:
                by_folder["/".join(name.split("/")[:depth])].append(name)
        for folder, inside in by_folder.items():
            if len(inside) > _CROWD:
                counts[folder] = sum(counts.pop(name) for name in inside)
    return ", ".join(name if count == 1 else f"{count} files in {name}/" for name, count in counts.items())
