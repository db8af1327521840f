"""How a box on disk compares with its pin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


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
