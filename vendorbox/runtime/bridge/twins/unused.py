"""Finds the twins that nothing uses any more, those that only such twins hold among them."""

from __future__ import annotations

from typing import Any

from vendorbox.runtime.bridge.twins.twin import Twin, references


def among(twins: list[Twin], by_id: dict[int, Twin]) -> dict[Twin, None]:
    """The twins that are unused and have no edit left to send."""
    unused: dict[Twin, None] = {}
    known: dict[int, int] = {}  # the references that unused values hold, by the id of what they refer to
    waiting = [twin for twin in twins if not twin.has_users()]
    while waiting:
        twin = waiting.pop()
        if twin in unused or twin.has_users(known.get(id(twin.local), 0)) or _has_news(twin):
            continue
        unused[twin] = None
        waiting += _count(twin.items(), 2, known, by_id)
    return unused


def _has_news(twin: Twin) -> bool:
    if twin.block is not None:
        return not twin.is_received or twin.is_marked()
    return twin.is_lost or twin.differs()


def _count(items: Any, each: int, known: dict[int, int], by_id: dict[int, Twin]) -> list[Twin]:
    """Adds references to the items, and to those of the tuples that nothing else holds. Gives the twins among them."""
    found = []
    waiting = [(items, each)]
    while waiting:
        items, each = waiting.pop()
        for place in [place for place, item in enumerate(items) if id(item) in by_id or isinstance(item, tuple)]:
            key = id(items[place])
            known[key] = known.get(key, 0) + each
            if key in by_id:
                found.append(by_id[key])
            elif references([items[place]]) == known[key]:
                waiting.append((items[place], 1))
    return found
