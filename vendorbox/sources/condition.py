"""How a box on disk compares with its pin."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

Listing = Callable[[Sequence[str]], str]

_CROWD = 100  # files in one folder, such as a data set


@dataclass(frozen=True)
class Condition:
    missing: bool = False  # the box, or one of its own submodules
    moved: bool = False
    edits: tuple[str, ...] = ()  # files that were changed, added or deleted
    at: str | None = None  # the commit that is checked out

    @property
    def state(self) -> Literal["ok", "missing", "moved", "edited"]:
        if self.moved:
            return "moved"
        if self.missing:
            return "missing"
        return "edited" if self.edits else "ok"


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more


def in_full(names: Sequence[str]) -> str:
    """Every one, except that a crowd in one folder is counted."""
    folders = Counter(name.rpartition("/")[0] for name in names)
    crowded = {folder: count for folder, count in folders.items() if folder and count > _CROWD}
    single = [name for name in names if name.rpartition("/")[0] not in crowded]
    return ", ".join([*single, *(f"{count} files in {folder}/" for folder, count in crowded.items())])
