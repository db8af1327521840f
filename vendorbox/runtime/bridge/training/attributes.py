"""The attributes of an object whose class cannot pass them on: a tensor's, and a standard layer's."""

from __future__ import annotations

from typing import Any, Tuple

Change = Tuple[Tuple[Tuple[str, Any], ...], Tuple[str, ...]]  # those that have been set, and those that are gone
_UNKNOWN = object()


class Attributes:
    """The attributes as the other process has them."""

    def __init__(self) -> None:
        self.sent: dict[str, Any] = {}

    def differ(self, now: dict[str, Any]) -> bool:
        """Whether one has been set or deleted."""
        sent = self.sent
        return len(now) != len(sent) or any(sent.get(name, _UNKNOWN) is not value for name, value in now.items())

    def change(self, now: dict[str, Any]) -> Change | None:
        """What the other process lacks, or None. From now on it counts as sent."""
        if not (now or self.sent) or not self.differ(now):
            return None
        before, self.sent = self.sent, dict(now)
        changed = tuple((name, value) for name, value in now.items() if before.get(name, _UNKNOWN) is not value)
        return changed, tuple(before.keys() - now.keys())

    def forget(self) -> None:
        """Makes the next change hold them all."""
        self.sent = dict.fromkeys(self.sent, _UNKNOWN)

    def apply(self, scope: dict[str, Any], change: Change | None) -> None:
        """Takes on a change, in an object's `__dict__`."""
        changed, deleted = change or ((), ())
        for table in (scope, self.sent):
            for name in deleted:
                table.pop(name, None)
            table.update(changed)
